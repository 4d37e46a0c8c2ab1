"""Rotator cuff measurements on CT."""
