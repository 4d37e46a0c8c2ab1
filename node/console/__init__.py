"""The administrator's web console."""
