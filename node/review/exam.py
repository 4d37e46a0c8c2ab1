"""What the review pages show, whether it comes from a node or from a researcher's folder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, Protocol

from node.analysis.stored_finding import StoredVerdict
from node.text import local_time, person_name
from pipelines.errors import InputError

if TYPE_CHECKING:
    from node.review.marks import Marks
    from node.review.proposal import Proposal


class OvertakenError(InputError):
    """Another reader or a new measurement has changed the exam since it was opened."""


@dataclass(frozen=True)
class Heading:
    name: str
    facts: Sequence[str] = ()


@dataclass(frozen=True)
class WorklistItem:
    key: str
    heading: Heading
    modality: str
    remark: str = ""
    held_since: float | None = None


@dataclass(frozen=True)
class Worklist:
    """The first of those that wait, doubtful ones first; how many wait in all; and the latest verdicts."""

    waiting: Sequence[WorklistItem]
    count: int
    reviewed: Sequence[WorklistItem]


@dataclass(frozen=True)
class Exam:
    """One study's findings of one modality. They share a report, so a reader signs them together.

    `version` changes with every verdict and every new proposal.
    """

    key: str
    heading: Heading
    proposals: Sequence["Proposal"]
    version: str
    notices: Sequence[str] = ()

    def check_version(self, version: str) -> None:
        if version != self.version:
            raise OvertakenError(
                "Nothing was saved, because the study was reviewed or measured again in the meantime."
                " Look at it once more."
            )


class Exams(Protocol):
    """Where the review pages get their exams from, for one reader."""

    WORKLIST_ROWS: ClassVar[int] = 100
    REVIEWED_ROWS: ClassVar[int] = 10
    reader: str

    def worklist(self) -> Worklist: ...

    def open(self, key: str) -> Exam: ...

    def note_view(self, summary: str, key: str | None = None) -> None:
        """Log that the reader saw patients' data."""

    def sign(self, exam: Exam, marks: Mapping[str, "Marks"]) -> str:
        """Record a verdict on every proposal, by its id, and say in a sentence what came of it."""


def reader_name(text: str) -> str:
    """A name that fits a DICOM report."""
    name = " ".join(text.split())
    if not (name.isprintable() and re.fullmatch(r"[^\\=]*\w[^\\=]*", name) and len(name.encode()) <= 64):
        raise InputError("A reader's name has 1 to 64 printable characters, without \\ or =.")
    return name


def verdict_of(verdicts: Sequence[str]) -> str:
    """One word for several findings."""
    if "rejected" in verdicts and set(verdicts) != {"rejected"}:
        return "rejected in part"
    return next(each for each in ("rejected", "corrected", "accepted") if each in verdicts)


def described(reviews: Sequence[StoredVerdict]) -> str:
    """Who gave these verdicts together, and when."""
    first = reviews[0]
    verdict = "read blind" if first.blind else verdict_of([each.verdict for each in reviews])
    at = local_time(datetime.fromisoformat(first.at).timestamp())
    return f"{verdict.capitalize()} by {person_name(first.by)} at {at}."
