"""Learns the mean shoulder that the demo study shows."""
