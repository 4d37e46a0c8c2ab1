"""The table: a row for each shoulder, with the same columns whatever the studies hold."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from node.analysis.stored_finding import StoredEntry, StoredFinding, entry_from
from node.batch.columns import COLUMNS, REVIEW_COLUMNS
from node.batch.outputs import dictionary_of
from node.review.files import latest_review
from node.storage.private import write_whole
from node.text import printable
from pipelines.catalogue.entries import look_up
from pipelines.reading import reading
from pipelines.tables import table_text

Row = dict[str, Any]


def rows_of(out: Path, found: Iterable[StoredEntry]) -> list[Row]:
    """Each with its latest review in the output folder."""
    return [
        row_of(entry, latest_review(out, entry) if isinstance(entry, StoredFinding) else None)
        for entry in found
    ]


def read_entries(out: Path, stored: Iterable[dict[str, Any]]) -> list[StoredEntry]:
    with reading(f"A finding in {out}"):
        return [entry_from(each) for each in stored]


def row_of(entry: StoredEntry, reviewed: StoredFinding | None = None) -> Row:
    """Without the cells that are empty. `reviewed` is the same finding after its latest review."""
    stored = entry.as_json()
    cells = {column.name: look_up(stored, column.path) for column in COLUMNS}
    if reviewed and reviewed.review:
        kept = (
            {"review": reviewed.review.as_json()}
            if reviewed.review.verdict == "rejected"
            else reviewed.as_json()
        )
        cells |= {column.name: look_up(kept, column.path) for column in REVIEW_COLUMNS}
    absent = stored.get("not_measured", {})
    cells["cautions"] = " ".join(stored.get("cautions", ()))
    for name in ("caution_codes", "injuries"):
        cells[name] = " ".join(dict.fromkeys(each["code"] for each in stored.get(name, ())))
    cells["not_measured"] = " ".join(
        f"{column}={why['code']}" for column, why in absent.items() if why["code"]
    )
    if entry.status == "measured" and (why := absent.get("acromion_index")):
        cells["reason"], cells["reason_code"] = why["reason"], why["code"]
    return {
        name: printable(cell) if isinstance(cell, str) else cell
        for name, cell in cells.items()
        if cell not in (None, "")
    }


def write_table(path: Path, rows: Sequence[Row]) -> None:
    """With its data dictionary beside it. The review's columns are there once a row has been reviewed."""
    columns = COLUMNS + REVIEW_COLUMNS if any("review_verdict" in row for row in rows) else COLUMNS
    write_csv(path, [column.name for column in columns], rows)
    dictionary = [
        {"column": name, "type": kind, "unit": unit, "description": description}
        for name, _, kind, unit, description in columns
    ]
    write_csv(dictionary_of(path), list(dictionary[0]), dictionary)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    write_whole(path, "\ufeff" + table_text(columns, rows))
