"""Images in, findings out."""

__version__ = "0.3.0"
