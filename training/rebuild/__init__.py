"""What it takes to rebuild the shipped weights: the training data, and a record of each run."""
