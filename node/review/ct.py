"""Reviewing a shoulder on CT: each muscle's premorbid outline on the section."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from node.review.editor import Backdrop, Tool, points_of
from node.review.marks import Marks
from pipelines.catalogue.ct import DEGENERATION, PREMORBID_AREA, SECTION
from pipelines.ct.correction import giving_way, with_outlines
from pipelines.errors import InputError
from pipelines.findings import Caution, CuffFinding, Finding, Muscle, Points, Value
from sr_templates.palette import SOFT_TISSUE_WINDOW_HU

if TYPE_CHECKING:
    from node.review.proposal import Proposal

_OFF_SECTION_MM = 2.0
_NOTABLE_BONE_SHARE = 0.01
# Of the area that the node outlined.
_LEAST_SHARE = 0.25


class CtEditor:
    # The scan's own geometry says which shoulder it is.
    can_change_side = False

    def tools(self, finding: Finding) -> list[Tool]:
        muscles = Muscle if isinstance(finding, CuffFinding) else ()
        return [Tool(muscle, muscle.label.capitalize(), outline=True, needed=False) for muscle in muscles]

    def shapes(self, finding: Finding) -> dict[str, Points]:
        outlines = finding.outlines if isinstance(finding, CuffFinding) else {}
        return {muscle: outline.points_px for muscle, outline in outlines.items()}

    def shapes_in(self, entry: Mapping[str, Any], finding: Finding) -> dict[str, Points]:
        if not isinstance(finding, CuffFinding):
            raise InputError("The shoulder was declined, so it has no section on which to draw outlines.")
        muscles = entry.get("muscles", {})
        if not isinstance(muscles, dict) or not all(isinstance(each, dict) for each in muscles.values()):
            raise InputError("muscles must name each muscle, and give its outline_mm.")
        shapes = {}
        for name, muscle in muscles.items():
            if name not in list(Muscle):
                raise InputError(f"{name!r} is none of the muscles {', '.join(Muscle)}.")
            if "outline_mm" in muscle:
                points_mm = points_of(muscle["outline_mm"], f"The outline_mm of {name}", 3)
                shapes[name] = finding.section.from_patient(points_mm)
                apart_mm = np.linalg.norm(finding.section.to_patient(shapes[name]) - points_mm, axis=1).max()
                if apart_mm > _OFF_SECTION_MM:
                    raise InputError(
                        f"The outline of {name} lies {apart_mm:.0f} mm off this shoulder's section."
                    )
        return shapes

    def backdrop(self, proposal: "Proposal") -> Backdrop:
        assert isinstance(proposal.finding, CuffFinding)
        low, high = SOFT_TISSUE_WINDOW_HU
        caption = "Anterior is to the left. Orange: atrophy. Yellow: fat. Pink: secondary bone."
        return Backdrop(proposal.finding.section.hu, ((low + high) / 2, high - low), caption=caption)

    def giving_way(self, finding: Finding, marks: Marks, before: Marks) -> dict[str, Points]:
        if not isinstance(finding, CuffFinding):
            return {}
        return {**giving_way(finding.section, _outlines(marks.shapes), _outlines(before.shapes))}

    def corrected(self, proposal: "Proposal", marks: Marks, moved: Mapping[str, Points]) -> Finding:
        if marks.side != proposal.finding.side:
            raise InputError(
                "On CT the scan's geometry gives the side. If that is wrong, reject the finding."
            )
        if not marks.shapes:
            raise InputError("Draw at least one outline, or reject the finding.")
        assert isinstance(proposal.finding, CuffFinding)
        outlines = _outlines(moved)
        finding = with_outlines(proposal.finding, outlines)
        if not proposal.blind:
            _check_areas(finding, proposal.finding, outlines)
        return replace(finding, cautions=(*finding.cautions, *_bone_cautions(finding, outlines)))

    def is_read_from_marks(self, value: Value) -> bool:
        return value.measurement.group is SECTION

    def graphics(self, finding: Finding, marked: Sequence[Value]) -> dict[str, Any]:
        """The tissues as runs: 1 is atrophy, 2 fat and 3 bone. Muscle keeps its grey."""
        if not isinstance(finding, CuffFinding):
            return {}
        labels = np.zeros(finding.section.hu.shape, np.uint8)
        for muscle, outline in finding.outlines.items():
            if finding.number(DEGENERATION, muscle) is not None:
                each = outline.tissues
                for label, mask in ((1, each.counted & ~each.remaining), (2, each.fat), (3, each.bone)):
                    labels[mask] = label
        starts = np.flatnonzero(np.diff(labels.ravel(), prepend=-1))
        return {
            "tissues": np.column_stack([labels.flat[starts], np.diff(starts, append=labels.size)]).tolist()
        }


def _outlines(shapes: Mapping[str, ArrayLike]) -> dict[Muscle, Points]:
    return {Muscle(name): np.array(points) for name, points in shapes.items()}


def _check_areas(finding: CuffFinding, automatic: CuffFinding, muscles: Iterable[Muscle]) -> None:
    """A stretch that was taken for a whole outline holds mostly the fat at the muscle's edge."""
    for muscle in muscles:
        area, proposed = (each.number(PREMORBID_AREA, muscle) for each in (finding, automatic))
        if area and proposed and area < _LEAST_SHARE * proposed:
            raise InputError(
                f"The outline of {muscle.label} has only {area / proposed:.0%} of the area that the node"
                " found. Draw round the whole muscle, or remove its outline."
            )


def _bone_cautions(finding: CuffFinding, muscles: Iterable[Muscle]) -> Iterator[Caution]:
    """An outline that is pulled across the fat onto the scapula would pass for more atrophy."""
    is_dense = finding.section.hu > finding.thresholds.bone_above_hu
    for muscle in (each for each in muscles if finding.number(DEGENERATION, each) is not None):
        tissues = finding.outlines[muscle].tissues
        share = (is_dense & ~tissues.remaining)[tissues.counted].mean()
        if share >= _NOTABLE_BONE_SHARE:
            yield Caution(
                "outline_on_bone",
                f"{share:.0%} of the outline of {muscle.label} lies on bone, and counts as atrophy.",
                muscle,
            )
