"""Reviewing a radiograph: four landmarks, the ends of the acromiohumeral distance, and the side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from node.review.editor import (
    OVERRULINGS,
    Backdrop,
    Choice,
    Proposed,
    Tool,
    hex_colour,
    overruling,
    points_of,
)
from node.review.marks import Marks
from pipelines.catalogue.entries import look_up
from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE
from pipelines.errors import InputError
from pipelines.findings import AngleFinding, Caution, Declined, Finding, Points, Side, Value
from pipelines.radiograph.correction import overrulable, with_marks, with_view
from sr_templates import palette
from sr_templates.wording import SIDES

_LANDMARKS = {
    "inferior_rim": "Inferior glenoid rim",
    "superior_rim": "Superior glenoid rim",
    "acromion": "Lateral acromion",
    "tuberosity": "Greater tuberosity",
}
_ENDS = {"undersurface": "Acromial undersurface", "head": "Humeral head"}
_VIEWS = {"ap": "AP", "axillary": "Axillary", "y": "Y"}
# By the number of a line's points: a distance, an angle, and the index's bracket.
_COLOURS = {2: palette.GAP, 3: palette.ANGLE}


class RadiographEditor:
    can_change_side = True

    def tools(self, finding: Finding) -> list[Tool]:
        has_no_scale = isinstance(finding, AngleFinding) and finding.column_mm is None
        return [
            *(Tool(key, label) for key, label in _LANDMARKS.items()),
            *(Tool(key, label, needed=False) for key, label in _ENDS.items() if not has_no_scale),
        ]

    def shapes(self, finding: Finding) -> dict[str, Points]:
        if not isinstance(finding, AngleFinding):
            return {}
        ends = finding.value(ACROMIOHUMERAL_DISTANCE).graphic_px
        return _named(_LANDMARKS, finding.landmarks_px) | ({} if ends is None else _named(_ENDS, ends))

    def choices(self, proposal: Proposed, marks: Marks) -> list[Choice]:
        codes = OVERRULINGS if proposal.blind else [each.code for each in overrulable(proposal.finding)]
        return [Choice("view", "View", _VIEWS, proposal.finding.view), *overruling(codes)]

    def choices_in(self, entry: Mapping[str, Any], finding: Finding) -> dict[str, Any]:
        given = {key: entry[key] for key in ("view", "overruled") if key in entry}
        return given | {"view": None} if given.get("view", "") == finding.view else given

    def shapes_in(self, entry: Mapping[str, Any], finding: Finding, automatic: Finding) -> dict[str, Points]:
        if not isinstance(entry.get("acromiohumeral", {}), dict):
            raise InputError("acromiohumeral must be an object that holds ends_px.")
        shapes: dict[str, Points] = {}
        for path, keys in (("landmarks_px", _LANDMARKS), ("acromiohumeral.ends_px", _ENDS)):
            if (given := look_up(dict(entry), path)) is not None:
                if len(points := points_of(given, path, 2)) != len(keys):
                    raise InputError(f"{path} needs {len(keys)} points: {', '.join(keys.values()).lower()}.")
                shapes |= _named(keys, points)
        return shapes

    def backdrop(self, proposal: Proposed, finding: Finding, view: int | None) -> Backdrop:
        return Backdrop(1000 * proposal.radiograph.pixels, (500, 1000), proposal.radiograph.pixel_aspect)

    def giving_way(self, finding: Finding, marks: Marks, before: Marks) -> dict[str, Points]:
        return {}

    def corrected(self, proposal: Proposed, marks: Marks, moved: Mapping[str, Points]) -> Finding:
        finding = with_view(proposal.finding, marks.view) if marks.view else proposal.finding
        is_another_view = marks.view in ("axillary", "y")
        if is_another_view and any(map(len, moved.values())):
            raise InputError("The landmarks belong on an AP view. Name that view, or reset them.")
        if isinstance(finding, Declined) and (is_another_view or not (marks.shapes or marks.overruled)):
            return replace(finding, side=marks.side, side_assumed=False)
        if missing := [label for key, label in _LANDMARKS.items() if key not in marks.shapes]:
            raise InputError(f"Place the {missing[0].lower()}.")
        if not marks.side:
            raise InputError("Choose the side.")
        if moved or marks.overruled:
            ends = [marks.shapes[key][0] for key in _ENDS if key in marks.shapes]
            if len(ends) == 1:
                raise InputError("Place both ends of the acromiohumeral distance, or neither.")
            landmarks = np.array([marks.shapes[key][0] for key in _LANDMARKS])
            finding = with_marks(
                finding, proposal.radiograph, marks.side, landmarks, np.array(ends), marks.overruled
            )
        assert isinstance(finding, AngleFinding)
        return with_verified_side(finding, proposal.finding, marks.side)

    def is_read_from_marks(self, value: Value) -> bool:
        return value.graphic_px is not None

    def graphics(self, finding: Finding, marked: Sequence[Value]) -> dict[str, Any]:
        lines = [value.graphic_px.tolist() for value in marked if value.graphic_px is not None]
        return {
            "lines": [
                {"points": line, "colour": hex_colour(_COLOURS.get(len(line), palette.INDEX))}
                for line in lines
            ]
        }


def with_verified_side(finding: AngleFinding, automatic: Finding, side: Side) -> AngleFinding:
    """A dispute between the tag and the anatomy stays open only if the reader leaves the tagged side."""
    tagged = None if automatic.side_assumed else automatic.side
    if finding.side_disputed and side != tagged:
        # A finding that release 0.3.0 stored has the sentence without its code.
        kept = (
            c for c in finding.cautions if c.code != "side_disputed" and not c.startswith("Check the side")
        )
        finding = replace(finding, side_disputed=False, cautions=tuple(kept))
        # The side is assumed only where the node overruled the tag.
        tagged = tagged or ("L" if automatic.side == "R" else "R")
    cautions = finding.cautions
    if tagged and tagged != side:
        was, now = SIDES[tagged], SIDES[side]
        cautions += (
            Caution(
                "side_corrected",
                f"The image is tagged {was}, but the reader has verified it as a {now} shoulder.",
            ),
        )
    return replace(finding, side=side, side_assumed=False, cautions=cautions)


def _named(keys: Mapping[str, str], points: Points) -> dict[str, Points]:
    return dict(zip(keys, points[:, None], strict=True))
