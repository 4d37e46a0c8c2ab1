"""Network architectures, and the folders that hold their weights."""
