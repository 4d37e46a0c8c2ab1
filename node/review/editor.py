"""What the review page needs from each modality."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from node.review.marks import Marks
from pipelines.errors import InputError
from pipelines.findings import Finding, Plane, Points, Value
from pipelines.images import Radiograph

OVERRULINGS = {"oblique": "True AP", "fracture": "No fracture", "dislocated": "Not dislocated"}


@dataclass(frozen=True)
class Tool:
    """A mark that the reader can set. The page asks for those that are `needed`, one after the other.

    A mark of a further `step` shows on these of that step's `views`. If it is a point, it lies in the
    patient, and may carry another along.
    """

    key: str
    label: str
    outline: bool = False
    needed: bool = True
    step: str = ""
    views: tuple[int, ...] = ()
    carries: str = ""


@dataclass(frozen=True)
class Choice:
    """A row of buttons for one field of `Marks`. `options` are their labels by value, and `proposed` is the
    node's own."""

    field: str
    label: str
    options: Mapping[str, str]
    proposed: str | None = None


@dataclass(frozen=True, eq=False)
class Backdrop:
    """The image under the marks. `values` are NaN where there is no data, and `window` is level and width.
    A `plane` says where it lies in the patient."""

    values: NDArray[np.float32]
    window: tuple[float, float]
    pixel_aspect: float = 1.0
    caption: str = ""
    plane: Plane | None = None


class Proposed(Protocol):
    """What an editor needs of a `Proposal`."""

    @property
    def finding(self) -> Finding: ...

    @property
    def blind(self) -> bool: ...

    @property
    def radiograph(self) -> Radiograph: ...

    @property
    def can_measure_again(self) -> bool: ...

    def base(self, marks: Marks) -> Finding: ...


class Editor(Protocol):
    can_change_side: bool

    def tools(self, finding: Finding) -> list[Tool]:
        """Empty where the finding has no image to mark."""

    def shapes(self, finding: Finding) -> dict[str, Points]:
        """The finding's own marks, by the keys of their tools."""

    def choices(self, proposal: Proposed, marks: Marks) -> list[Choice]:
        """A blind reader gets all that there can be."""

    def choices_in(self, entry: Mapping[str, Any], finding: Finding) -> dict[str, Any]:
        """The fields of `Marks` that an entry of findings.json gives. None stands for the node's own."""

    def shapes_in(self, entry: Mapping[str, Any], finding: Finding, automatic: Finding) -> dict[str, Points]:
        """The marks that an entry of findings.json gives for this finding, which is `automatic` unless that
        has been measured again."""

    def backdrop(self, proposal: Proposed, finding: Finding, view: int | None) -> Backdrop:
        """The main image, or a view of a further step."""

    def giving_way(self, finding: Finding, marks: Marks, before: Marks) -> dict[str, Points]:
        """The shapes that have to make room for those that have moved since `before`."""

    def corrected(self, proposal: Proposed, marks: Marks, moved: Mapping[str, Points]) -> Finding:
        """Measured again from `marks`. A shape in `moved` that has no points was removed."""

    def is_read_from_marks(self, value: Value) -> bool: ...

    def graphics(self, finding: Finding, marked: Sequence[Value]) -> dict[str, Any]:
        """What the page draws besides the marks: `lines`, or `tissues`."""


def overruling(codes: Collection[str]) -> list[Choice]:
    options = {code: label for code, label in OVERRULINGS.items() if code in codes}
    return [Choice("overruled", "Overrule", options)] if options else []


def hex_colour(colour: Sequence[int]) -> str:
    return "#" + bytes(colour).hex()


def points_of(value: object, name: str, dimensions: int) -> Points:
    """A list of points from a file."""
    try:
        points = np.array(value, float)
    except (TypeError, ValueError, OverflowError):
        points = np.empty(0)
    if points.shape[1:] != (dimensions,) or not np.isfinite(points).all():
        raise InputError(f"{name} must be a list of points, each with {dimensions} numbers.")
    return points
