"""Measuring studies, in a process of its own."""
