"""The table: a row for each shoulder, with the same columns whatever the studies hold."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from node.batch.columns import COLUMNS, REVIEW_COLUMNS
from node.batch.outputs import dictionary_of
from node.storage.private import write_whole
from node.text import printable
from pipelines.catalogue.entries import Entry, look_up
from pipelines.tables import table_text

Row = dict[str, Any]


def row_of(entry: Entry, reviewed: Entry | None = None) -> Row:
    """Without the cells that are empty. `reviewed` is the same finding after its latest review."""
    codes = {column: absent["code"] for column, absent in entry.get("not_measured", {}).items()}
    cells = {column.name: look_up(entry, column.path) for column in COLUMNS}
    if reviewed:
        kept = {"review": reviewed["review"]} if reviewed["review"]["verdict"] == "rejected" else reviewed
        cells |= {column.name: look_up(kept, column.path) for column in REVIEW_COLUMNS}
    cells["cautions"] = " ".join(entry.get("cautions", ()))
    cells["not_measured"] = " ".join(f"{column}={code}" for column, code in codes.items())
    if entry["status"] == "measured" and cells["reason"]:
        cells["reason_code"] = codes.get("acromion_index")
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
