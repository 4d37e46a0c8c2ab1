"""Images and results on disk: how they get there, and when they go."""
