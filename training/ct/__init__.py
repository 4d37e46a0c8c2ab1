"""Training and evaluation of the CT networks."""
