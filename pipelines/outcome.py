"""What a modality's pipeline is given, and what it gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pipelines.ct.guidance import UNGUIDED, Guidance
from pipelines.dicom.instance import Instance
from pipelines.findings import Declined, Finding, Points, Thresholds
from pipelines.images import Radiograph, Volume
from pipelines.routing import Choice


class Measurer(Protocol):
    """The networks, as `pipelines.models.Models` offers them."""

    def find_notches(self, volume: Volume) -> Points: ...

    def measure_ct(
        self, volume: Volume, thresholds: Thresholds, guidance: Guidance = UNGUIDED
    ) -> list[Finding]: ...

    def measure_radiographs(self, images: Iterable[Radiograph]) -> list[Finding]: ...


class SlicesMissingError(Exception):
    """The series next in line lacks slices, and the caller would rather wait for them."""


@dataclass
class Outcome:
    """`sources` has the images behind each finding's source. `unreadable` has each damaged file's fault."""

    findings: list[Finding] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    sources: dict[str, list[Instance]] = field(default_factory=dict)
    unreadable: dict[Path, str] = field(default_factory=dict)


def verdict(findings: Sequence[Finding] | None, used: bool) -> str:
    """What became of a series or an image, for its `Choice`."""
    if findings is None:
        return "Not examined: a better series has been measured."
    reasons = dict.fromkeys(each.reason for each in findings if isinstance(each, Declined))
    if all(isinstance(each, Declined) for each in findings):
        return " ".join(reasons)
    return " ".join(["Measured." if used else "It adds nothing to another series.", *reasons])
