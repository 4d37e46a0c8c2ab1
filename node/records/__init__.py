"""The database: the state of every study and delivery, and the audit log."""
