"""What a sender reports of each result. A destination that cannot be used at all raises InputError."""

from collections.abc import Callable
from dataclasses import dataclass

from pydicom import Dataset

# A duplicate instance, and the same as Azure's DICOM service says it.
_ALREADY_THERE = (0x0111, 0xB00E)
# Processing failure, not authorised, resource limitation, and Azure's "being stored by another request".
_TRANSIENT = (0x0110, 0x0124, 0x0213, 0xB00F)
# PS3.4 table B.2-1 and PS3.7 annex C. A shorter key stands for every code that starts with it.
_MEANINGS = {
    "0110": "processing failure",
    "0117": "the instance UID is invalid",
    "0122": "the SOP class is not supported",
    "0124": "not authorised",
    "0213": "resource limitation",
    "A7": "out of resources",
    "A9": "the data set does not match its SOP class",
    "B00F": "another request is storing it",
    "C122": "the transfer syntax is not supported",
    "C": "it cannot understand the object",
}


@dataclass(frozen=True)
class Stored:
    """The destination has this result."""


@dataclass(frozen=True)
class NotNow:
    """The destination may take this result later. If it went `unanswered`, it may have been stored."""

    reason: str
    unanswered: bool = False


@dataclass(frozen=True)
class Refused:
    """The destination objects to this result. If that is `final`, sending it again cannot help."""

    reason: str
    final: bool = False


Attempt = Stored | NotNow | Refused
Store = Callable[[Dataset], Attempt]


def after_failure(code: int, answered: str) -> Attempt:
    """What a C-STORE's failure status, or the Failure Reason of STOW-RS, means."""
    if code in _ALREADY_THERE:
        return Stored()
    meaning = next(
        (f" ({words})" for start, words in _MEANINGS.items() if f"{code:04X}".startswith(start)), ""
    )
    reason = f"{answered} 0x{code:04X}{meaning}."
    return NotNow(reason) if code >> 8 == 0xA7 or code in _TRANSIENT else Refused(reason)
