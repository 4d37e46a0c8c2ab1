"""The service and its command."""
