"""Reviewing a shoulder on CT: its section, each muscle's premorbid outline on that, and the glenoid."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from node.review import glenoid
from node.review.editor import Backdrop, Choice, Proposed, Tool, hex_colour, overruling, points_of
from node.review.marks import Marks, same_shape
from pipelines.catalogue.ct import DEGENERATION, PREMORBID_AREA, SECTION
from pipelines.ct.correction import giving_way, with_outlines
from pipelines.errors import InputError
from pipelines.findings import (
    INJURY_CODES,
    Caution,
    CuffFinding,
    Finding,
    Frame,
    Muscle,
    Points,
    Value,
    injuries_of,
)
from sr_templates.palette import ANGLE, SOFT_TISSUE_WINDOW_HU

_OFF_SECTION_MM = 2.0
_NOTABLE_BONE_SHARE = 0.01
# Of the area that the node outlined.
_LEAST_SHARE = 0.25
_NO_REASON = "No reason was given."


class CtEditor:
    # The scan's own geometry says which shoulder it is.
    can_change_side = False

    def tools(self, finding: Finding) -> list[Tool]:
        if not isinstance(finding, CuffFinding):
            return []
        muscles = [Tool(muscle, muscle.label.capitalize(), outline=True, needed=False) for muscle in Muscle]
        return [*muscles, *glenoid.tools(finding)]

    def shapes(self, finding: Finding) -> dict[str, Points]:
        if not isinstance(finding, CuffFinding):
            return {}
        return {muscle: each.points_px for muscle, each in finding.outlines.items()} | glenoid.shapes(finding)

    def choices(self, proposal: Proposed, marks: Marks) -> list[Choice]:
        if not proposal.can_measure_again:
            return []
        automatic, finding = proposal.finding, proposal.base(marks)
        suspected = [*marks.overruled, *_injuries(automatic), *_injuries(finding)]
        choices = overruling(INJURY_CODES if proposal.blind else suspected)
        if isinstance(finding, CuffFinding):
            # Where the shoulder was declined, the posture is known only as long as the reader leaves it.
            known = automatic if isinstance(automatic, CuffFinding) else None if marks.arm else finding
            choices.insert(
                0, Choice("arm", "Arm", {"down": "Down", "raised": "Raised"}, known.arm if known else None)
            )
        return choices

    def choices_in(self, entry: Mapping[str, Any], finding: Finding) -> dict[str, Any]:
        given = {key: entry[key] for key in ("section", "arm", "overruled") if key in entry}
        if "glenoid" in entry:
            given["glenoid_rejected"] = _NO_REASON if entry["glenoid"] is None else ""
        if isinstance(kept := entry.get("injuries"), list):
            codes = [each.get("code") for each in kept if isinstance(each, dict)]
            given.setdefault("overruled", [code for code in _injuries(finding) if code not in codes])
        marks = Marks.model_validate(given)
        if isinstance(finding, CuffFinding):
            is_same = marks.section and same_shape(*map(_corners_mm, (marks.section.frame, finding.frame)))
            marks = marks.but(
                section=None if is_same else marks.section,
                arm=None if marks.arm == finding.arm else marks.arm,
            )
        return {key: getattr(marks, key) for key in given}

    def shapes_in(self, entry: Mapping[str, Any], finding: Finding, automatic: Finding) -> dict[str, Points]:
        if not isinstance(finding, CuffFinding):
            raise InputError(f"The shoulder is declined. {finding.reason} To measure it, give its section.")
        muscles, bones = entry.get("muscles", {}), entry.get("glenoid") or {}
        if not isinstance(muscles, dict) or not all(isinstance(each, dict) for each in muscles.values()):
            raise InputError("muscles must name each muscle, and give its outline_mm.")
        if not isinstance(bones, dict):
            raise InputError("glenoid must be null, or an object that holds its marks.")
        shapes = glenoid.shapes_in(bones, finding)
        for name, muscle in muscles.items():
            if name not in list(Muscle):
                raise InputError(f"{name!r} is none of the muscles {', '.join(Muscle)}.")
            if "outline_mm" in muscle:
                shapes[name] = points_of(muscle["outline_mm"], f"The outline_mm of {name}", 3)
        if finding is not automatic and isinstance(automatic, CuffFinding):
            # A whole entry whose section was edited still has the node's marks from before.
            earlier = glenoid.shapes(automatic) | {
                muscle: automatic.section.to_patient(each.points_px)
                for muscle, each in automatic.outlines.items()
            }
            shapes = {key: each for key, each in shapes.items() if not same_shape(each, earlier.get(key, ()))}
        return shapes | {name: _on_section(finding, name, each) for name, each in _outlines(shapes).items()}

    def backdrop(self, proposal: Proposed, finding: Finding, view: int | None) -> Backdrop:
        assert isinstance(finding, CuffFinding)
        if view is not None:
            return glenoid.backdrop(finding, view)
        low, high = SOFT_TISSUE_WINDOW_HU
        caption = "Anterior is to the left. Orange: atrophy. Yellow: fat. Pink: secondary bone."
        return Backdrop(finding.section.hu, ((low + high) / 2, high - low), caption=caption)

    def giving_way(self, finding: Finding, marks: Marks, before: Marks) -> dict[str, Points]:
        if not isinstance(finding, CuffFinding):
            return {}
        shrunk = giving_way(finding.section, _outlines(marks.shapes), _outlines(before.shapes))
        return {str(muscle): points for muscle, points in shrunk.items()}

    def corrected(self, proposal: Proposed, marks: Marks, moved: Mapping[str, Points]) -> Finding:
        base = proposal.base(marks)
        if not isinstance(base, CuffFinding):
            raise InputError(f"The shoulder is declined. {base.reason}")
        if marks.side != base.side:
            raise InputError(
                "On CT the scan's geometry gives the side. If that is wrong, reject the finding."
            )
        if not marks.shapes:
            raise InputError("Draw at least one outline, or reject the finding.")
        outlines = _outlines(moved)
        finding = glenoid.corrected(with_outlines(base, outlines) if outlines else base, marks, moved)
        if not proposal.blind:
            _check_areas(finding, base, outlines)
        return replace(finding, cautions=(*finding.cautions, *_bone_cautions(finding, outlines)))

    def is_read_from_marks(self, value: Value) -> bool:
        return value.measurement.group is SECTION or step_of(value) == glenoid.STEP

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
            "tissues": np.column_stack([labels.flat[starts], np.diff(starts, append=labels.size)]).tolist(),
            "lines": [
                {"view": view, "points": finding.frame.to_patient(line).tolist(), "colour": hex_colour(ANGLE)}
                for view, line in glenoid.lines(finding)
            ],
        }


def step_of(value: Value) -> str:
    return glenoid.STEP if value.measurement.group.read_on == "bone" else ""


def _injuries(finding: Finding) -> list[str]:
    return [each.code for each in injuries_of(finding)]


def _corners_mm(frame: Frame) -> Points:
    return frame.to_patient(50 * np.eye(4, 3))


def _on_section(finding: CuffFinding, muscle: Muscle, points_mm: Points) -> Points:
    points_px = finding.section.from_patient(points_mm)
    apart_mm = np.linalg.norm(finding.section.to_patient(points_px) - points_mm, axis=1).max()
    if apart_mm > _OFF_SECTION_MM:
        raise InputError(f"The outline of {muscle} lies {apart_mm:.0f} mm off this shoulder's section.")
    return points_px


def _outlines(shapes: Mapping[str, ArrayLike]) -> dict[Muscle, Points]:
    return {Muscle(name): np.array(points) for name, points in shapes.items() if name in list(Muscle)}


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
