"""The counts from files found to shoulders measured, for a paper's flow chart."""

from collections import Counter
from collections.abc import Iterator, Sequence

from node.batch.table import Row
from pipelines.catalogue import CATALOGUE, possible_values
from pipelines.findings import KIND_NAMES, Kind

COLUMNS = ("step", "reason_code", "count", "example")
_WITH_NUMBERS = ("measured", "partial")


def flow(files: int, studies: Sequence[Sequence[Row]], others: Sequence[Row]) -> Iterator[Row]:
    """`studies` has each study's rows. `others` are those of files and folders that belong to no study."""
    rows = [row for study in studies for row in study]
    yield _step("Image files found", files)
    damaged = [row for row in rows if (row["status"], row.get("reason_code")) == ("failed", "unreadable")]
    yield from _by_reason("Files and folders that could not be read", [*others, *damaged])
    yield _step("Studies", len(studies))
    yield _step("Patients with an ID", len({row["patient_id"] for row in rows if "patient_id" in row}))
    examined = [study for study in studies if any("kind" in row for row in study)]
    unexamined = [study[0] for study in studies if not any("kind" in row for row in study)]
    yield from _by_reason("Studies not examined", unexamined)
    yield _step("Studies examined", len(examined))
    with_numbers = sum(any(row["status"] in _WITH_NUMBERS for row in study) for study in examined)
    yield _step("Studies with numbers", with_numbers)
    for kind in CATALOGUE:
        if own := [row for row in rows if row.get("kind") == kind]:
            yield from _findings(kind, own)


def _findings(kind: Kind, rows: Sequence[Row]) -> Iterator[Row]:
    name = KIND_NAMES[kind]
    yield _step(f"{name}: findings", len(rows))
    for status in ("declined", "partial"):
        yield from _by_reason(f"{name}: {status}", [row for row in rows if row["status"] == status])
    measured = [row for row in rows if row["status"] == "measured"]
    yield _step(f"{name}: measured", len(measured))
    absent = [dict(pair.split("=") for pair in row.get("not_measured", "").split()) for row in measured]
    for column in (row.column(muscle) for row, muscle in possible_values(kind) if row.main and muscle):
        withheld = [
            {"reason_code": codes.get(column, "")}
            for row, codes in zip(measured, absent, strict=True)
            if column not in row
        ]
        yield from _by_reason(f"{name}: measured without {column}", withheld)
    # A shoulder has a finding on each of its radiographs.
    yield _step(f"{name}: shoulders measured", sum(row.get("best_view", True) for row in measured))


def _step(step: str, count: int) -> Row:
    return {"step": step, "count": count}


def _by_reason(step: str, rows: Sequence[Row]) -> Iterator[Row]:
    """The total, and then its parts."""
    yield _step(step, len(rows))
    examples = {row.get("reason_code"): row.get("reason") for row in reversed(rows)}
    for code, count in Counter(row.get("reason_code") for row in rows).most_common():
        yield _step(step, count) | {"reason_code": code or "unknown", "example": examples[code]}
