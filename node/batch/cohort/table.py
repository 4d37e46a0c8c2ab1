"""The cohort's CSV: a row for each shoulder, with the same columns whatever the studies hold."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO
from typing import Any

from node.admin.text import printable
from pipelines.catalogue import possible_values
from pipelines.catalogue.entries import Entry, look_up

Row = dict[str, Any]

_COPIED = (
    "path", "patient_id", "study_uid", "study_date", "source", "kind", "side", "side_assumed", "status",
    "reason", "cautions", "picture", "view",
)  # fmt: skip


def _columns() -> Iterator[tuple[str, str]]:
    """Each column, and the path to its value in an entry of findings.json."""
    yield from ((name, name) for name in _COPIED)
    for row, muscle in possible_values():
        group = row.group
        yield row.column(muscle), row.fill(group.path, muscle)
        if row.interval_code:
            yield row.fill(group.uncertainty_column, muscle), row.fill(group.uncertainty_path, muscle)
        if row.reason_path:
            yield group.column.format(muscle=muscle, key="reason"), row.fill(row.reason_path, muscle)
    yield "acromiohumeral_calibrated", "acromiohumeral.calibrated"


_COLUMNS = dict(_columns())


def row_of(entry: Entry) -> Row:
    values = {column: look_up(entry, path) for column, path in _COLUMNS.items()}
    return {
        column: " ".join(value) if isinstance(value, list) else value
        for column, value in values.items()
        if value not in (None, [])
    }


def table(rows: Iterable[Row]) -> str:
    text = StringIO()
    text.write("\ufeff")  # Excel reads UTF-8 only after this mark
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for row in rows:
        writer.writerow({name: _cell(value) for name, value in row.items()})
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe stands before it."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
