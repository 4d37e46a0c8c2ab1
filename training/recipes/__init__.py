"""Ways to train on a set. A recipe is a settings file, and all of them run on the one loop."""
