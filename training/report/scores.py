"""What the report is made from: each reader's answers beside the reference.

A reader is a rater or a candidate. The candidates are the shipped and the trained models.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pipelines.catalogue.measurement import PERCENT, Measurement
from pipelines.findings import Muscle, Points, Reason, Value, View
from training.sets.cases import Case

SHIPPED, TRAINED, RATERS = "Shipped", "Trained", "Between raters"
REFERENCE, STATED = "Reference", "Stated"
WORST = 8


def as_served(candidate: str) -> str:
    return f"{candidate} as served"


CANDIDATES = (SHIPPED, TRAINED, as_served(SHIPPED), as_served(TRAINED))


@dataclass(frozen=True)
class Quantity:
    """`column` names it in the table of cases, if it belongs there, and may hold `{muscle}`."""

    label: str
    decimals: int
    column: str = ""


def quantity_of(row: Measurement) -> Quantity:
    """Shares stay between 0 and 1, and all get a digit more than in a patient's report."""
    unit = "" if row.unit == PERCENT else row.unit.symbol.strip()
    label, decimals = f"{row.label} ({unit})" if unit else row.label, row.decimals + (3 if not unit else 1)
    return Quantity(label, min(decimals, 4), row.group.column.replace("{key}", row.key))


def error_of(quantity: Quantity) -> Quantity:
    return Quantity(f"{quantity.label}, absolute error", quantity.decimals)


def numbers_of(values: Iterable[Value]) -> dict[Quantity, float]:
    known = (each for each in values if each.number is not None and np.isfinite(each.number))
    return {quantity_of(each.measurement): each.number or 0.0 for each in known}


def paired(found: Mapping[Quantity, float], true: Mapping[Quantity, float]) -> dict[Quantity, float]:
    """Those of `found` that have a reference."""
    return {quantity: number for quantity, number in found.items() if quantity in true}


def compared(found: Mapping[Quantity, float], true: Mapping[Quantity, float]) -> dict[Quantity, float]:
    """The same, and their errors."""
    both = paired(found, true)
    return both | {error_of(quantity): abs(number - true[quantity]) for quantity, number in both.items()}


@dataclass(frozen=True, eq=False)
class Score:
    """One reader on one muscle, or on the whole shoulder. `reason` says why a value is left out."""

    case: Case
    muscle: Muscle | None
    reader: str
    values: Mapping[Quantity, float] = field(default_factory=dict)
    reference: Mapping[Quantity, float] = field(default_factory=dict)
    reason: Reason | None = None

    @property
    def part(self) -> str:
        return self.muscle.label if self.muscle else "shoulder"


@dataclass(frozen=True, eq=False)
class Overlay:
    """`lines` are each reader's polylines, in the picture's pixels. The picture runs from 0 to 1."""

    badness: float
    caption: str
    picture: np.ndarray
    lines: Mapping[str, Sequence[Points]]
    pixel_aspect: float = 1.0


@dataclass
class Scores:
    """`errors` say how far a reader is from the reference, and `measures` are what it reports."""

    title: str
    method: str
    errors: Sequence[Quantity]
    measures: Sequence[Quantity]
    reference: str = REFERENCE
    rows: list[Score] = field(default_factory=list)
    worst: list[Overlay] = field(default_factory=list)
    views: list[tuple[Case, str, View | None]] = field(default_factory=list)

    def scored(
        self, quantities: Sequence[Quantity], readers: Sequence[str] = (*CANDIDATES, RATERS)
    ) -> list[Quantity]:
        """Those for which one of these readers has a number."""
        found = {quantity for row in self.rows if row.reader in readers for quantity in row.values}
        return [quantity for quantity in quantities if quantity in found]

    def show(self, overlay: Overlay) -> None:
        self.worst = sorted([*self.worst, overlay], key=lambda each: -each.badness)[:WORST]

    def readers(self, wanted: Callable[[str], bool] = bool) -> list[str]:
        names = dict.fromkeys([*CANDIDATES, RATERS, *(row.reader for row in self.rows)])
        return [name for name in names if wanted(name) and any(row.reader == name for row in self.rows)]

    def of(self, reader: str, quantity: Quantity) -> list[Score]:
        return [row for row in self.rows if row.reader == reader and quantity in row.values]

    def by_item(self, reader: str, quantity: Quantity) -> dict[tuple[Case, str], float]:
        """Where several pairs of raters scored an item, their mean."""
        values = defaultdict(list)
        for row in self.of(reader, quantity):
            values[row.case, row.part].append(row.values[quantity])
        return {item: float(np.mean(own)) for item, own in values.items()}

    def pairs(self, reader: str, quantity: Quantity) -> tuple[Points, Points, list[str]]:
        """A reader's values, the reference's, and the patients."""
        rows = self.of(reader, quantity)
        found, true = (
            np.array([(row.values[quantity], row.reference[quantity]) for row in rows]).reshape(-1, 2).T
        )
        return found, true, [row.case.patient for row in rows]
