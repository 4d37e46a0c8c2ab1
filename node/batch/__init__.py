"""Measuring files on disk, with no PACS: what `analyze` and `cohort` do."""
