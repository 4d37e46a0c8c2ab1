"""What a reader can change about a finding."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from node.text import printable
from pipelines.errors import InputError

LONGEST_REASON = 200
MOST_POINTS = 5000
# Rounding in a file or a browser moves a point by less.
_SAME_PX = 0.01

Shape = Annotated[list[tuple[float, float]], Field(max_length=MOST_POINTS)]


def reason_for_rejection(text: str) -> str:
    """A blank reason is refused, because no reason means that nothing is rejected."""
    reason = " ".join(text.split())
    if len(reason) > LONGEST_REASON or not any(each.isprintable() and each != " " for each in reason):
        raise InputError(f"A rejection needs a reason of 1 to {LONGEST_REASON} characters.")
    return printable(reason)


Rejection = Annotated[
    str, Field(max_length=LONGEST_REASON), AfterValidator(lambda text: text and reason_for_rejection(text))
]


class Marks(BaseModel):
    """A shape is an outline or a single point, in the image's pixels. `rejected` is the reader's reason.

    The same type holds the changes to a proposal. There, a shape without points has been removed, and `side`
    is None if it stays.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    side: Literal["L", "R"] | None = None
    shapes: dict[str, Shape] = {}
    rejected: Rejection = ""

    @property
    def touched(self) -> bool:
        """Of changes: whether they move a mark or the side."""
        return bool(self.shapes or self.side)

    def changes_from(self, proposed: Self) -> "Marks":
        own = {key: self.shapes.get(key, []) for key in proposed.shapes} | self.shapes
        moved = {
            key: points for key, points in own.items() if not _same(points, proposed.shapes.get(key, []))
        }
        return Marks(
            side=None if self.side == proposed.side else self.side, shapes=moved, rejected=self.rejected
        )

    def changed(self, changes: Self) -> "Marks":
        shapes = {key: points for key, points in (self.shapes | changes.shapes).items() if points}
        return Marks(side=changes.side or self.side, shapes=shapes, rejected=changes.rejected)


def _same(one: Shape, other: Shape) -> bool:
    return len(one) == len(other) and np.allclose(one, other, rtol=0, atol=_SAME_PX)
