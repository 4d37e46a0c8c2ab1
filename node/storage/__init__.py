"""The data folder, and writing to it so that a power cut loses nothing."""
