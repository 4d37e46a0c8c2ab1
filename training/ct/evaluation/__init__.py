"""Measures the CT pipeline against labels, simulated disease and rescans of the same shoulder."""
