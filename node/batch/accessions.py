"""A list of accession numbers, as a spreadsheet saves it."""

import re
from datetime import date
from pathlib import Path

from node.network.pull import Query
from pipelines.errors import InputError
from pipelines.tables import read_column

_HEADINGS = [
    f"{word}{ending}"
    for word in ("accession", "acc", "acc.")
    for ending in (" number", "number", " numbers", " no", " no.", " nr", " nr.", " num", " #", "#", "s", "")
]
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+|\d+[.,]0+|\d{1,3}(,\d{3})+", re.IGNORECASE)
# How a spreadsheet is told to keep leading zeros.
_AS_TEXT = re.compile(r"=\"(.*)\"|'(.*)")


def listed_queries(path: Path, since: date | None, until: date | None) -> dict[Query, int]:
    """A query for each number, with the first row that lists it. One bad row refuses the whole list."""
    queries: dict[Query, int] = {}
    for row, text in read_column(path, _HEADINGS):
        try:
            queries.setdefault(Query(_number(text), since, until), row)
        except InputError as error:
            raise InputError(f"{path}, row {row}: {error}") from error
    if not queries:
        raise InputError(f"{path} lists no accession number.")
    return queries


def _number(cell: str) -> str:
    if _ROUNDED.fullmatch(cell):
        raise InputError(
            f"A spreadsheet has formatted {cell} as a number."
            " Format the column as text, and enter the accession numbers again."
        )
    quoted = _AS_TEXT.fullmatch(cell)
    return (quoted[1] or quoted[2] or "") if quoted else cell
