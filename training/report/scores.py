"""What the report is made from: each reader's answers beside the reference."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pipelines.findings import Points
from training.sets.cases import Case

SHIPPED, TRAINED, RATERS, REFERENCE = "Shipped", "Trained", "Between raters", "Reference"
WORST = 8


def as_served(arm: str) -> str:
    return f"{arm} as served"


@dataclass(frozen=True)
class Quantity:
    label: str
    decimals: int


@dataclass(frozen=True, eq=False)
class Score:
    """One reader on one muscle or radiograph. What was not measured is left out, and `reason` says why."""

    case: Case
    part: str
    reader: str
    values: Mapping[Quantity, float] = field(default_factory=dict)
    reference: Mapping[Quantity, float] = field(default_factory=dict)
    reason: str | None = None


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
    rows: list[Score] = field(default_factory=list)
    worst: list[Overlay] = field(default_factory=list)
    views: list[tuple[str, str | None, str | None]] = field(default_factory=list)

    def show(self, overlay: Overlay) -> None:
        self.worst = sorted([*self.worst, overlay], key=lambda each: -each.badness)[:WORST]

    def readers(self, wanted: Callable[[str], bool] = bool) -> list[str]:
        order = [SHIPPED, TRAINED, as_served(SHIPPED), as_served(TRAINED), RATERS]
        names = dict.fromkeys([*order, *(row.reader for row in self.rows)])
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
