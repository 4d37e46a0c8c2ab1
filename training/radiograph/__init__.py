"""Projections, data sets, fitting and evaluation for the radiograph models."""
