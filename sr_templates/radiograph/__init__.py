"""The result objects and words of a radiograph."""
