"""Numbers that a rater states in the list of labels, in columns that are named as in the cohort table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pipelines.catalogue import possible_values
from pipelines.catalogue.measurement import PERCENT, SIGN, Measurement
from pipelines.errors import InputError
from pipelines.findings import KIND_NAMES, Kind
from training.sets.lists import LabelRow

_SIGNS = {"true": 1.0, "positive": 1.0, "1": 1.0, "false": 0.0, "negative": 0.0, "0": 0.0}


def stated_values(entries: Sequence[LabelRow], kind: Kind) -> dict[str, dict[str, float]]:
    """By rater and column."""
    values: dict[str, dict[str, float]] = defaultdict(dict)
    for entry in entries:
        for column, number in _numbers(entry, kind):
            if values[entry.rater].setdefault(column, number) != number:
                raise InputError(f"There are two values of {column} by {entry.rater}. Name each row’s rater.")
    return dict(values)


def _numbers(entry: LabelRow, kind: Kind) -> Iterator[tuple[str, float]]:
    own = {row.column(muscle) for row, muscle in possible_values(kind)}
    for row, muscle in possible_values():
        column = row.column(muscle)
        if entry.text(column) and (number := _number(entry, row, column)) is not None:
            if column not in own:
                raise InputError(f"{column} is not measured on this image, which is {KIND_NAMES[kind]}.")
            yield column, number


def _number(entry: LabelRow, row: Measurement, column: str) -> float | None:
    text = entry.text(column)
    if row.unit == SIGN and text.casefold() in _SIGNS:
        return _SIGNS[text.casefold()]
    number = entry.number(column)
    if number is not None and row.unit == SIGN:
        raise InputError(f"{column} = {text!r} is neither positive nor negative.")
    if number is not None and row.unit == PERCENT and not 0 <= number <= 1:
        raise InputError(f"{column} = {text!r} is not a share from 0 to 1.")
    return number
