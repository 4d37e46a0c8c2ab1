"""Many studies at once: a table, a gallery, and a record of each study so that a run can resume."""
