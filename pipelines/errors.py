"""The error that commands show as one line."""


class InputError(Exception):
    """A file, folder or setting cannot be used. The message names the cause, and no patient."""
