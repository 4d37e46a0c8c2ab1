"""A reader accepts, corrects or rejects what the node has measured."""
