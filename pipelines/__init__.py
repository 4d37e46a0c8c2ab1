"""Images in, findings out."""

__version__ = "0.1.0"
