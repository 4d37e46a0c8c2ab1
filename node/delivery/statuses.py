"""What a C-STORE's failure status, or the Failure Reason of STOW-RS, means."""

from collections.abc import Callable

from pydicom import Dataset

from node.lifecycle.outbox import STORED, Attempt
from node.records.tables import Fault

# A sender gives one. If the destination cannot be used at all, it raises InputError.
Store = Callable[[Dataset], Attempt]

# A duplicate instance, and the same as Azure's DICOM service and dcm4chee say it.
_ALREADY_THERE = (0x0111, 0xB00E, 0xA770)
# PS3.4 table B.2-1, PS3.7 annex C, and dcm4chee's own. A key stands for every code that starts with it.
_FAILURES = {
    "0110": (Fault.BUSY, "processing failure"),
    "0117": (Fault.REFUSED, "the instance UID is invalid"),
    "0122": (Fault.REFUSED, "the SOP class is not supported"),
    "0124": (Fault.BUSY, "not authorised"),
    "0213": (Fault.BUSY, "resource limitation"),
    "A771": (Fault.REFUSED_FINALLY, "the archive has rejected it earlier"),
    "A772": (Fault.NOTHING_TO_REJECT, "the note lists an object that the archive lacks"),
    "A774": (Fault.NOTHING_TO_REJECT, "the note lists an object that is rejected already"),
    "A778": (Fault.REFUSED_FINALLY, "the study belongs to another patient"),
    **{f"A77{digit}": (Fault.REFUSED_FINALLY, "the archive's rules forbid it") for digit in "35679AB"},
    "A7": (Fault.BUSY, "out of resources"),
    "A9": (Fault.REFUSED, "the data set does not match its SOP class"),
    "B00F": (Fault.BUSY, "another request is storing it"),
    "C122": (Fault.REFUSED, "the transfer syntax is not supported"),
    "C": (Fault.REFUSED, "it cannot understand the object"),
    "": (Fault.REFUSED, "unknown"),
}


def after_failure(code: int, answered: str) -> Attempt:
    if code in _ALREADY_THERE:
        return STORED
    fault, meaning = next(each for start, each in _FAILURES.items() if f"{code:04X}".startswith(start))
    return Attempt(fault, f"{answered} 0x{code:04X} ({meaning}).")
