"""Models against a set's labels, and measurements against each other."""
