"""Images in, findings out."""

__version__ = "0.2.0"
