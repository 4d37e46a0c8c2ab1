"""The error that commands show as one line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A file, folder or setting cannot be used. The message names the cause, and no patient."""


class UnsuitableError(InputError):
    """An image that is intact, but of a kind that cannot be measured."""


def warn(message: str) -> None:
    print(" ".join(message.splitlines()), file=sys.stderr)


@contextmanager
def errors_as_one_line() -> Iterator[None]:
    """Round a whole command: bad input, or a file that cannot be used, ends it with status 2."""
    try:
        yield
    except (InputError, OSError) as error:
        warn(
            f"{error.filename}: {error.strerror}."
            if isinstance(error, OSError) and error.filename
            else str(error)
        )
        raise SystemExit(2) from None
