"""What the review page needs from each modality."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pipelines.errors import InputError
from pipelines.findings import Finding, Points, Value

if TYPE_CHECKING:
    from node.review.marks import Marks
    from node.review.proposal import Proposal


@dataclass(frozen=True)
class Tool:
    """A mark that the reader can set. The page asks for those that are `needed`, one after the other."""

    key: str
    label: str
    outline: bool = False
    needed: bool = True


@dataclass(frozen=True, eq=False)
class Backdrop:
    """The image under the marks. `values` are NaN where there is no data, and `window` is level and width."""

    values: NDArray[np.float32]
    window: tuple[float, float]
    pixel_aspect: float = 1.0
    caption: str = ""


class Editor(Protocol):
    can_change_side: bool

    def tools(self, finding: Finding) -> list[Tool]:
        """Empty where the finding has no image to mark."""

    def shapes(self, finding: Finding) -> dict[str, Points]:
        """The finding's own marks, by the keys of their tools."""

    def shapes_in(self, entry: Mapping[str, Any], finding: Finding) -> dict[str, Points]:
        """The marks that an entry of findings.json gives for this finding."""

    def backdrop(self, proposal: "Proposal") -> Backdrop: ...

    def giving_way(self, finding: Finding, marks: "Marks", before: "Marks") -> dict[str, Points]:
        """The shapes that have to make room for those that have moved since `before`."""

    def corrected(self, proposal: "Proposal", marks: "Marks", moved: Mapping[str, Points]) -> Finding:
        """Measured again from `marks`. A shape in `moved` that has no points was removed."""

    def is_read_from_marks(self, value: Value) -> bool: ...

    def graphics(self, finding: Finding, marked: Sequence[Value]) -> dict[str, Any]:
        """What the page draws besides the marks: `lines`, or `tissues`."""


def points_of(value: object, name: str, dimensions: int) -> Points:
    """A list of points from a file."""
    try:
        points = np.array(value, float)
    except (TypeError, ValueError, OverflowError):
        points = np.empty(0)
    if points.shape[1:] != (dimensions,) or not np.isfinite(points).all():
        raise InputError(f"{name} must be a list of points, each with {dimensions} numbers.")
    return points
