"""Images in, findings out."""

__version__ = "0.4.0"
