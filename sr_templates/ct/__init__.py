"""The result objects and words of a CT."""
