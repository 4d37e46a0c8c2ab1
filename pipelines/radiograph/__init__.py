"""Radiographs in, the critical shoulder angle and the acromion index out."""
