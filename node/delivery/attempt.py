"""What a sender reports of each result. A destination that cannot be used at all raises InputError."""

from dataclasses import dataclass
from typing import Self

from pydicom import Dataset


@dataclass(frozen=True)
class Stored:
    sop_class_uid: str
    sop_instance_uid: str

    @classmethod
    def of(cls, result: Dataset) -> Self:
        return cls(str(result.SOPClassUID), str(result.SOPInstanceUID))


@dataclass(frozen=True)
class NotNow:
    """The destination may take this result later."""

    reason: str


@dataclass(frozen=True)
class Refused:
    """The destination objects to this result."""

    reason: str


Attempt = Stored | NotNow | Refused
