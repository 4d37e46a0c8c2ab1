"""Offline work: labels, synthesis, fitting and evaluation."""
