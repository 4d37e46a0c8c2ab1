"""Text files and tables, as editors and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from pipelines.errors import InputError
from pipelines.reading import reading

MAX_BYTES = 2**26
_HEADER_ROWS = 30
_FORMULA = r"\s*[=+\-@]"
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}
_NUMBER = re.compile(r"[+-]?(\d{1,30}([.,]\d*)?|[.,]\d+)(e[+-]?\d{1,2})?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    """`number` is the row's number in a spreadsheet. A column that the table lacks reads as empty."""

    number: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column_key(column), "")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: Sequence[str]
    rows: Sequence[Row]
    separator: str

    def numbers(self, column: str) -> list[float | None]:
        """None for an empty cell. The decimal mark is a point or a comma, the same in the whole column."""
        texts = [row[column].casefold().replace("−", "-") for row in self.rows]
        given = [(row, text) for row, text in zip(self.rows, texts, strict=True) if text not in _MISSING]
        for row, text in given:
            if not _NUMBER.fullmatch(text):
                raise self._fault(row, column, "is not a plain number")
        points, commas = ([(row, text) for row, text in given if mark in text] for mark in ".,")
        if points and commas:
            raise self._fault(
                commas[0][0], column, "has a comma, and other rows have a point; use one decimal mark"
            )
        doubtful = commas or (points if self.separator == ";" else [])
        if doubtful and all(_GROUPED.fullmatch(text) for _, text in doubtful):
            raise self._fault(
                doubtful[0][0],
                column,
                "may be decimals or thousands; write it without grouping, or with four decimals",
            )
        return [None if text in _MISSING else float(text.replace(",", ".")) for text in texts]

    def _fault(self, row: Row, column: str, what: str) -> InputError:
        return InputError(f"{self.path}, row {row.number}: {column} = {row[column][:40]!r} {what}.")


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("#").strip().casefold())


def _read_bytes(path: Path) -> bytes:
    with reading(str(path)):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_BYTES // 2**20} MiB.")
        return path.read_bytes()


def read_text(path: Path) -> str:
    text = from_bytes(_read_bytes(path), threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{path} is not text. Save it as UTF-8.")
    return str(text)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from error


def _cell_text(cell: Any) -> str:
    """A whole number that is formatted as an identifier, such as 00001234 or A-1234, reads as it is shown."""
    value = cell.value
    if type(value) not in (int, float) or value < 0 or value % 1:
        return "" if value is None else str(value)
    if value >= 1e15 and not value % 10:
        # A spreadsheet keeps 15 digits, and fills up with zeros.
        return f"{value:.14E}"
    digits, pattern = str(int(value)), re.sub(r"\[.*?]|[_*].", "", cell.number_format).partition(";")[0]
    parts = re.findall(r'"[^"]*"|\\.|.', pattern)
    places = [index for index, part in enumerate(parts) if part in ("0", "#")]
    if not places or {*parts} & {*".,%?"} or (parts.count("0") < 2 and not places[0]):
        return digits
    for index in reversed(places):
        taken = digits if index == places[0] else digits[-1:]
        parts[index], digits = taken or parts[index].strip("#"), digits[:-1]
    return "".join(part.strip('"').removeprefix("\\") for part in parts)


def _grids(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Each way to see the file as cells: its sheets, or its text split at each separator."""
    if path.suffix.lower() == ".xlsx":
        import openpyxl

        with reading(str(path)):
            book = openpyxl.load_workbook(io.BytesIO(_read_bytes(path)), read_only=True, data_only=True)
            for sheet in book:
                # Some programs misstate a sheet's size, and openpyxl would stop there.
                sheet.reset_dimensions()
            sheets = [[list(map(_cell_text, row)) for row in sheet.rows] for sheet in book]
        yield from (("", sheet) for sheet in sheets)
    else:
        text = read_text(path)
        for separator in ",;\t|":
            with reading(str(path)):
                grid = list(
                    csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
                )
            yield separator, grid


def read_table(path: Path, *headers: Sequence[str]) -> Table:
    """The table under the first row that has all the columns of one of the `headers`."""
    widest: list[str] = []
    for separator, grid in _grids(path):
        for index, cells in enumerate(grid[:_HEADER_ROWS]):
            columns = list(map(column_key, cells))
            if any(set(map(column_key, header)) <= set(columns) for header in headers):
                return Table(path, columns, list(_rows(path, columns, grid, index + 1, separator)), separator)
            widest = max(widest, [cell.strip() for cell in cells if cell.strip()], key=len)
    absent = [name for name in headers[0] if column_key(name) not in map(column_key, widest)] or headers[0]
    found = f"Its columns seem to be {', '.join(widest)[:400]}." if widest else "It is empty."
    raise InputError(f"{path} has no column {' and no column '.join(absent)}. {found}")


def read_column(path: Path, names: Sequence[str]) -> list[tuple[int, str]]:
    """The filled cells, with their rows' numbers, of the first of these columns that the table has.

    A table of one column needs no heading. A first cell without a digit is taken for the heading of another.
    """
    grids = [grid for _, grid in _grids(path)]
    headings = {column_key(cell) for grid in grids for cells in grid[:_HEADER_ROWS] for cell in cells}
    name = next((name for name in names if column_key(name) in headings), names[0])
    readings = [
        [(number, cell.strip()) for number, cells in enumerate(grid, 1) for cell in cells if cell.strip()]
        for grid in grids
    ]
    if column_key(name) not in headings and all(len(dict(cells)) == len(cells) for cells in readings):
        # Of the ways to split the text, the one that leaves no separator standing in a cell.
        lone = min(filter(None, readings), key=lambda cells: sum(len(text) for _, text in cells), default=[])
        if not lone or re.search(r"\d", lone[0][1]):
            return lone
    return [(row.number, row[name]) for row in read_table(path, [name]).rows if row[name]]


def _rows(path: Path, columns: list[str], grid: list[list[str]], first: int, separator: str) -> Iterator[Row]:
    if twice := [name for name in columns if name and columns.count(name) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]}.")
    for number, cells in enumerate(grid[first:], first + 1):
        cells = [re.sub(f"^'(?={_FORMULA})", "", cell.strip()) for cell in cells]
        if separator and any(cells[len(columns) :]):
            raise InputError(
                f"{path}, row {number}: There are more cells than columns. Quote text with a separator."
            )
        if any(cells) and [column_key(cell) for cell in cells if cell] != [*filter(None, columns)]:
            yield Row(number, dict(zip(columns, cells, strict=False)))


def table_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """CSV in which no text can pass for a spreadsheet's formula."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {
                key: f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell
                for key, cell in row.items()
            }
        )
    return text.getvalue()
