"""What a reader can change about a finding."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from node.text import printable
from pipelines.ct.guidance import scapular_frame
from pipelines.errors import InputError
from pipelines.findings import Frame, Points, Side

LONGEST_REASON = 200
MOST_POINTS = 5000
# Rounding in a file or a browser moves a point by less, in pixels or in millimetres.
_SAME = 0.01
# Landmarks that lie closer than this give no direction.
_APART_MM = 15.0

Millimetres = Annotated[float, Field(gt=-1e5, lt=1e5)]
Vector = tuple[Millimetres, Millimetres, Millimetres]
Shape = Annotated[list[tuple[float, float]] | list[Vector], Field(max_length=MOST_POINTS)]


def reason_for_rejection(text: str) -> str:
    """A blank reason is refused, because no reason means that nothing is rejected."""
    reason = " ".join(text.split())
    if len(reason) > LONGEST_REASON or not any(each.isprintable() and each != " " for each in reason):
        raise InputError(f"A rejection needs a reason of 1 to {LONGEST_REASON} characters.")
    return printable(reason)


Rejection = Annotated[
    str, Field(max_length=LONGEST_REASON), AfterValidator(lambda text: text and reason_for_rejection(text))
]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Section(_Strict):
    """The scapular frame, as findings.json gives it."""

    notch_mm: Vector
    lateral: Vector
    anterior: Vector
    superior: Vector

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        axes = np.array([self.lateral, self.anterior, self.superior])
        if not np.allclose(axes @ axes.T, np.eye(3), atol=0.03):
            raise ValueError("lateral, anterior and superior must be perpendicular unit vectors")
        return self

    @staticmethod
    def of(frame: Frame) -> "Section":
        return Section(**{name: each.tolist() for name, each in asdict(frame).items()})

    @property
    def frame(self) -> Frame:
        """Without the skew that rounding leaves in the axes."""
        left, _, right = np.linalg.svd([self.lateral, self.anterior, self.superior])
        return Frame(np.array(self.notch_mm), *left @ right)


class Landmarks(_Strict):
    """The points from which the CT paper builds the frame."""

    notch: Vector
    groove_lateral: Vector
    groove_medial: Vector
    trigonum: Vector
    inferior_angle: Vector

    @property
    def section(self) -> Section:
        notch, *groove, trigonum, inferior_angle = np.array([point for _, point in self])
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            frame = scapular_frame(notch, inferior_angle, trigonum, np.array(groove))
            lateral_mm, _, superior_mm = frame.from_patient(np.array([*groove, trigonum, inferior_angle])).T
            is_in_order = 0 > lateral_mm[0] - _APART_MM > lateral_mm[1] and lateral_mm[2] < -2 * _APART_MM
            if is_in_order and superior_mm[3] < -2 * _APART_MM:
                return Section.of(frame)
        raise InputError(
            "These points do not form a scapula. Check their order, and their places in all views."
        )


class Marks(_Strict):
    """A shape is an outline or a single point, in the image's pixels, or else one point in the patient.

    The same type holds the changes to a proposal. There, a shape without points has been removed, and `side`
    is None if it stays. The other fields are set only by a reader: `rejected` and `glenoid_rejected` are
    reasons, and `overruled` has the codes of the node's reasons that do not hold.
    """

    side: Literal["L", "R"] | None = None
    shapes: dict[str, Shape] = {}
    rejected: Rejection = ""
    glenoid_rejected: Rejection = ""
    section: Section | None = None
    arm: Literal["down", "raised", "unknown"] | None = None
    view: Literal["ap", "axillary", "y"] | None = None
    overruled: Annotated[list[Literal["dislocated", "fracture", "oblique"]], Field(max_length=3)] = []

    @staticmethod
    def of(shapes: Mapping[str, Points], side: Side | None = None) -> "Marks":
        return Marks(side=side, shapes={key: each.tolist() for key, each in shapes.items()})

    @property
    def touched(self) -> bool:
        """Of changes: whether they are more than a rejection."""
        return any(value for name, value in self if name != "rejected")

    @property
    def guidance(self) -> "Marks":
        """The part for which the networks have to measure a CT again."""
        return Marks(section=self.section, arm=self.arm, overruled=sorted(set(self.overruled)))

    def but(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def changes_from(self, proposed: Self) -> Self:
        own = {key: self.shapes.get(key, []) for key in proposed.shapes} | self.shapes
        moved = {
            key: points for key, points in own.items() if not same_shape(points, proposed.shapes.get(key, []))
        }
        return self.but(side=None if self.side == proposed.side else self.side, shapes=moved)

    def changed(self, changes: Self) -> Self:
        shapes = {key: points for key, points in (self.shapes | changes.shapes).items() if points}
        given = {name: value for name, value in changes if value}
        return self.but(**given | {"shapes": shapes, "rejected": changes.rejected})


def same_shape(one: ArrayLike, other: ArrayLike) -> bool:
    return np.shape(one) == np.shape(other) and np.allclose(one, other, rtol=0, atol=_SAME)
