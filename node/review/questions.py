"""What a reader asks of the worker about a CT."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from node.review.marks import Marks


class Question(BaseModel):
    """About the stored finding `proposal`. The answer is that finding, measured again with the `guidance`.
    Without any, it is the scan's voxels for the page."""

    proposal: Path
    images: tuple[Path, ...]
    guidance: Marks | None


Ask = Callable[[Question], bytes]
