"""What follows from seeing a study's views together: their sides, and which pictures are kept whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2

from pipelines.catalogue.views import rank
from pipelines.findings import AngleFinding, Caution, Finding, Side
from pipelines.radiograph.best_view import choose_views

_SIDE_WORDS = {"L": "left", "R": "right"}
_OTHER_VIEW_PX, _THUMBNAIL_PX = 768, 128
_VIEWS_BEFORE_THUMBNAILS = 10


@dataclass(frozen=True, eq=False)
class Candidate:
    """A finding, with the side that its anatomy shows if it has numbers."""

    finding: Finding
    seen_side: Side | None = None


def combine_views(candidates: Iterable[Candidate]) -> list[Finding]:
    """The findings in their order, with one side each, and one true AP's values for each side."""
    kept: list[Candidate] = []
    for candidate in candidates:
        kept = _with_small_pictures([*kept, candidate])
    return [finding for finding, _ in choose_views(_with_side_checked(each, kept) for each in kept)]


def _with_side_checked(candidate: Candidate, study: Sequence[Candidate]) -> Finding:
    """A tag stands against the picture, unless another image with that tag shows the tagged shoulder."""
    finding, seen = candidate.finding, candidate.seen_side
    if not isinstance(finding, AngleFinding) or seen in (None, finding.side):
        return finding
    caution = (
        f"Check the side: the image is tagged {_SIDE_WORDS[finding.side]}, but as displayed it looks like a "
        f"{_SIDE_WORDS[seen]} shoulder."
    )
    if any(o.finding.side == o.seen_side == finding.side and not o.finding.side_assumed for o in study):
        caution += " Another image with that tag shows the other shoulder, so this side is assumed."
        finding = replace(finding, side=seen, side_assumed=True)
    return replace(
        finding, side_disputed=True, cautions=(Caution("side_disputed", caution), *finding.cautions)
    )


def _with_small_pictures(candidates: list[Candidate]) -> list[Candidate]:
    """Only a view that may yet be a shoulder's best keeps its whole picture, which takes up to 40 MB."""
    ranked = sorted(candidates, key=lambda candidate: rank(candidate.finding), reverse=True)
    best = {(candidate.finding.side, candidate.seen_side): candidate for candidate in ranked}.values()
    leading = ranked[-_VIEWS_BEFORE_THUMBNAILS:]
    return [
        each
        if each in best
        else replace(
            each, finding=_shrunk(each.finding, _OTHER_VIEW_PX if each in leading else _THUMBNAIL_PX)
        )
        for each in candidates
    ]


def _shrunk(finding: Finding, longest_px: int) -> Finding:
    if not isinstance(finding, AngleFinding) or max(finding.picture.shape) <= longest_px:
        return finding
    rows, columns = finding.shape
    size = [max(1, side * longest_px // max(rows, columns)) for side in (columns, rows)]
    picture = cv2.resize(finding.picture, size, interpolation=cv2.INTER_AREA)
    return replace(finding, picture=picture, stored_shape=(rows, columns))
