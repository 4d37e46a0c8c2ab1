"""One place where whatever a decoder raises on a damaged file becomes an InputError."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pipelines.errors import InputError


@contextmanager
def reading(what: str) -> Iterator[None]:
    """The libraries' own messages and warnings are dropped: they quote paths and the values of tags."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{what} does not fit in memory.") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or "it is damaged, cut short or in an unknown format"
        raise InputError(f"{what} cannot be read: {cause}.") from error
