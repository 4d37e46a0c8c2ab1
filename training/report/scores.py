"""The one kind of row that every report is made from: a reader's number beside the reference.

A reader is a rater or a candidate. The candidates are the shipped and the trained models.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pipelines.catalogue.measurement import Measurement
from pipelines.findings import Declined, Finding, Measured, Muscle, Points, Reason, Side, Value
from pipelines.models import Models
from training.sets.cases import Case

SHIPPED, TRAINED, RATERS, REFERENCE = "Shipped", "Trained", "Between raters", "Reference"
CT, RADIOGRAPHS, STATED = LABELLED = ("CT", "Radiographs", "Stated values")
NOT_FOUND = Reason("not_found", "The labelled shoulder was not found.")
_WHICH = Reason("which_shoulder", "The image shows two shoulders, and the list gives no side.")
# The quantities that each model is judged on, by their `read_on`.
DECIDES = {
    "ct_locator": "frame",
    "ct_aligner": "frame",
    "ct_segmenter": "volume",
    "ct_outliner": "section",
    "ct_glenoid": "bone",
    "radiograph_finder": "view",
    "radiograph_landmarks": "radiograph",
    "radiograph_rim": "radiograph",
}

Truth = dict[tuple[Measurement, Muscle | None], float]
Key = TypeVar("Key", bound=Hashable)


def as_served(candidate: str) -> str:
    return f"{candidate} as served"


CANDIDATES = (SHIPPED, TRAINED, as_served(SHIPPED), as_served(TRAINED))


@dataclass(frozen=True)
class Quantity:
    """A `measurement` of the catalogue, or else an overlap or a distance, which is perfect at `ideal`.

    `column` names it in the table of cases, and may hold `{muscle}`. A `main` one counts in the verdict.
    """

    label: str
    decimals: int
    read_on: str
    column: str = ""
    ideal: float = math.nan
    main: bool = True
    measurement: Measurement | None = None

    @staticmethod
    def of(row: Measurement) -> "Quantity":
        """Shares stay between 0 and 1, and all get a digit more than in a patient's report."""
        unit, read_on = row.unit.symbol.strip() if row.unit.scale == 1 else "", row.group.read_on
        label, decimals = f"{row.label} ({unit})" if unit else row.label, row.decimals + (1 if unit else 3)
        column = row.group.column.replace("{key}", row.key)
        return Quantity(
            label, min(decimals, 4), read_on, column, math.nan, row.main or read_on == "bone", row
        )

    @property
    def error_label(self) -> str:
        return f"{self.label}, absolute error" if self.measurement else self.label


@dataclass(frozen=True, eq=False)
class Reading:
    """Who read which case, for which chapter of the report. `condition` is the case's group, or what a
    simulation did to its image."""

    chapter: str
    case: Case
    reader: str
    condition: str = ""

    def score(self, quantity: Quantity, number: float | None, **more: Any) -> "Score":
        more = {"true": quantity.ideal} | more
        return Score(**vars(self), quantity=quantity, number=number, **more)

    def numbers(self, found: Truth, truth: Truth) -> Iterator["Score"]:
        for (row, muscle), true in truth.items():
            yield self.score(Quantity.of(row), found.get((row, muscle)), true=true, muscle=muscle)

    def values(self, finding: Measured | Reason, truth: Truth) -> Iterator["Score"]:
        """What the node would report. A truth that is NaN asks only whether there is a number."""
        for (row, muscle), true in truth.items():
            value = Value(row, reason=finding) if isinstance(finding, Reason) else finding.value(row, muscle)
            number = None if value.number is None else float(value.number)
            yield self.score(
                Quantity.of(row),
                number,
                true=true,
                muscle=muscle,
                margin=value.uncertainty,
                reason=value.reason,
            )

    def classes(self, quantity: Quantity, true: str, found: str) -> "Score":
        return self.score(quantity, float(true == found), named=(true, found))


@dataclass(frozen=True, eq=False, kw_only=True)
class Score(Reading):
    """Where there is no `number`, `reason` says why. `margin` is half the width of its interval. A class
    scores 1 or 0, and is `named` as (true, found)."""

    quantity: Quantity
    number: float | None
    true: float
    muscle: Muscle | None = None
    margin: float | None = None
    reason: Reason | None = None
    named: tuple[str, str] | None = None

    @property
    def error(self) -> float:
        """NaN without a number or a reference."""
        return math.nan if self.number is None else abs(self.number - self.true)

    @property
    def shown(self) -> float:
        """A measurement's error, or the overlap or distance itself."""
        return self.error if self.quantity.measurement or self.number is None else self.number


@dataclass(frozen=True, eq=False)
class Overlay:
    """`lines` are each reader's polylines, in the picture's pixels. The picture runs from 0 to 1."""

    badness: float
    caption: str
    picture: np.ndarray
    lines: Mapping[str, Sequence[Points]]
    pixel_aspect: float = 1.0


@dataclass(frozen=True)
class Bench:
    """What a simulation is given. It changes the development images in `data`, so that the truth is known.

    `name` is the simulation's, and `reader` that of the `models`. `cases` are all those of `data`.
    """

    name: str
    reader: str
    models: Models
    cases: Sequence[Case]
    data: Path
    repeats: int
    rng: np.random.Generator

    def reading(self, case: Case, condition: str = "") -> Reading:
        return Reading(self.name, case, self.reader, condition)


# Its docstring heads its chapter of the report.
Simulation = Callable[[Bench], Iterator[Score]]


def numbers_of(values: Iterable[Value]) -> Truth:
    known = (each for each in values if each.number is not None and np.isfinite(each.number))
    return {(each.measurement, each.muscle): each.number or 0.0 for each in known}


def shoulder_in(findings: Sequence[Finding], side: Side | None) -> Measured | Reason:
    """The one on that side, or on any if it is None; or why it has no numbers."""
    findings = [each for each in findings if not side or each.side in (None, side)]
    if len(findings) != 1:
        return _WHICH if findings else NOT_FOUND
    return findings[0].reason if isinstance(findings[0], Declined) else findings[0]


def grouped(scores: Iterable[Score], key: Callable[[Score], Key]) -> dict[Key, list[Score]]:
    groups = defaultdict(list)
    for score in scores:
        groups[key(score)].append(score)
    return dict(groups)


def paired(
    scores: Sequence[Score], reader: str, other: str, value: Callable[[Score], float]
) -> tuple[Points, Points, list[str]]:
    """Two readers' values wherever both have one, and the patients. Several pairs of raters count as one."""

    def by_item(name: str) -> dict[tuple[Case, Quantity, Muscle | None], float]:
        own = (each for each in scores if each.reader == name and np.isfinite(value(each)))
        groups = grouped(own, lambda each: (each.case, each.quantity, each.muscle))
        return {item: float(np.mean([value(each) for each in group])) for item, group in groups.items()}

    ours, theirs = by_item(reader), by_item(other)
    items = [item for item in ours if item in theirs]
    first, second = (np.array([side[item] for item in items]) for side in (ours, theirs))
    return first, second, [case.patient for case, *_ in items]


def against_reference(scores: Iterable[Score]) -> tuple[Points, Points, list[str]]:
    """The numbers that have a reference, those references, and the patients."""
    known = [each for each in scores if np.isfinite(each.error)]
    found, true = np.array([(each.number, each.true) for each in known]).reshape(-1, 2).T
    return found, true, [each.case.patient for each in known]
