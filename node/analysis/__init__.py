"""From files to findings and results, for every interface."""
