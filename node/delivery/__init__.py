"""Getting results to their destinations."""
