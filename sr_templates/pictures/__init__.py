"""A finding as a figure."""
