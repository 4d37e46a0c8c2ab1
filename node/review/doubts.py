"""Which findings a reader should see first, and `hold = "doubtful"` keeps from the PACS."""

from collections.abc import Iterator, Sequence

from node.analysis.stored_finding import StoredFinding
from node.text import sentences
from pipelines.findings import Value

# Half-widths of the 90% interval, by the measurement's key.
WIDEST_INTERVALS = {"csa_deg": 5.0, "degeneration": 0.15}


def doubts(entry: StoredFinding, exam: Sequence[StoredFinding]) -> str:
    """In words; empty if there is none. `exam` has all of the study's findings of this modality."""
    return sentences(_doubts(entry, exam)) if entry.shows_shoulder else ""


def _doubts(entry: StoredFinding, exam: Sequence[StoredFinding]) -> Iterator[str]:
    if entry.status != "declined":
        if entry.side_assumed:
            yield "The side is assumed."
        if entry.side_disputed:
            yield "The image looks like the other side."
    if entry.status != "measured":
        # A further view of a shoulder that was measured lacks nothing.
        sides = [each.side for each in exam if each.status == "measured"]
        if not any(entry.side in (side, None) for side in sides):
            yield entry.reason
    for value in entry.values:
        row = value.measurement
        if entry.status == "measured" and row.main and value.number is None:
            yield f"{name_of(value)} is withheld."
        if row.key in WIDEST_INTERVALS and (value.uncertainty or 0) > WIDEST_INTERVALS[row.key]:
            yield f"{name_of(value)} is uncertain: {value.text}."


def name_of(value: Value) -> str:
    return value.measurement.label + (f" of {value.muscle.label}" if value.muscle else "")
