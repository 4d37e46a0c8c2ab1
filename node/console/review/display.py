"""A proposal as the page's script wants it: the image, the marks and the numbers as text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from io import BytesIO
from itertools import accumulate
from typing import Any

import cv2
import numpy as np
from PIL import Image

from node.review import glenoid
from node.review.ct import step_of
from node.review.doubts import name_of
from node.review.marks import Marks, Section
from node.review.proposal import Proposal, chosen_together
from pipelines.catalogue import in_order
from pipelines.ct.glenoid_correction import views_of
from pipelines.errors import InputError
from pipelines.findings import KIND_NAMES, CuffFinding, Declined, Finding, Muscle, Value, injuries_of
from sr_templates import wording
from sr_templates.ct.wording import rule
from sr_templates.modalities import MODALITIES
from sr_templates.palette import BACKGROUND
from sr_templates.pictures.figure import render_all
from sr_templates.summary import sentences

_LONGEST_SIDE_PX = 2560
_JOINT_MM = 90.0
_WHITE = 2**16 - 1
# How much is shown round the marks at first, as a share of their extent.
_SURROUND = {"ct": 0.15, "radiograph": 0.6}


def finding_json(proposal: Proposal) -> dict[str, Any]:
    """The page holds the reader's `marks` as changes to the `automatic` ones of the `base`."""
    finding, blind = proposal.finding, proposal.blind
    base = base_json(proposal, proposal.changes)
    return {
        "id": proposal.id,
        "kind": finding.kind,
        "title": KIND_NAMES[finding.kind] if blind and finding.kind != "ct" else _title(finding),
        "state": "" if blind else finding.status,
        "must_see": bool(base["tools"])
        if blind
        else not isinstance(finding, Declined) or proposal.changes.touched,
        "blind": blind,
        "can_change_side": proposal.editor.can_change_side,
        "can_measure_again": proposal.can_measure_again,
        "marks": proposal.changes.model_dump(),
        "base": base,
        "measured": numbers_json(proposal, proposal.marks),
    }


def base_json(proposal: Proposal, marks: Marks) -> dict[str, Any]:
    """All that changes when a CT is measured again with the guidance in `marks`."""
    base, blind = proposal.base(marks), proposal.blind
    choices = [
        asdict(replace(each, proposed=None) if blind else each)
        for each in proposal.editor.choices(proposal, marks)
    ]
    tools = [
        asdict(each) | {"needed": each.needed or (blind and each.outline and not each.step)}
        for each in proposal.editor.tools(base)
    ]
    shown = {"choices": choices, "tools": tools, "automatic": proposal.proposed(marks).model_dump()}
    if isinstance(base, CuffFinding):
        return shown | {
            "section": Section.of(base.frame).model_dump(),
            "corner": base.frame.from_patient(base.section.first_pixel_mm).tolist(),
            "pixel_mm": base.section.pixel_mm,
            "views": len(views_of(base)),
            "has_glenoid": blind or base.glenoid is not None,
        }
    return (
        shown if base is proposal.finding else shown | {"fault": f"The shoulder is declined. {base.reason}"}
    )


def _title(finding: Finding) -> str:
    if finding.kind == "ct":
        return wording.shoulder_name(finding)
    name = wording.VIEWS.get(finding.view, "radiograph")
    return name[0].upper() + name[1:]


def image_bytes(proposal: Proposal, marks: Marks, view: int | None) -> tuple[dict[str, Any], bytes]:
    """How to show the image, and its pixels as 16 bits each. 0 stands for no data."""
    backdrop = proposal.editor.backdrop(proposal, proposal.base(marks), view)
    values, size = backdrop.values, backdrop.values.shape[::-1]
    if (shrink := _LONGEST_SIDE_PX / max(size)) < 1:
        values = cv2.resize(values, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    low, high = float(np.nanmin(values)) - 1, float(np.nanmax(values))
    pixels = np.nan_to_num(np.ceil((values - low) * (_WHITE / (high - low))), copy=False).clip(0, _WHITE)
    description = {
        "size": size,
        "sent_size": values.shape[::-1],
        "aspect": backdrop.pixel_aspect,
        "range": (low, high),
        "window": backdrop.window,
        "caption": backdrop.caption,
    }
    keys = [tool.key for tool in proposal.editor.tools(proposal.base(marks)) if not tool.step]
    if plane := backdrop.plane:
        steps = (plane.first_pixel_mm, plane.pixel_mm * plane.rightward, plane.pixel_mm * plane.downward)
        description["plane"] = np.array(steps).tolist()
        # The wider views have room to spare above and below the joint.
        spare = max(0.0, (size[1] - _JOINT_MM / plane.pixel_mm) / 2)
        description["focus"] = [[0, spare], [size[0], size[1] - spare]]
    elif points := [point for key in keys for point in marks.shapes.get(key, ())]:
        first, last = np.min(points, axis=0), np.max(points, axis=0)
        surround = max(_SURROUND[proposal.finding.kind] * (last - first).max(), 10)
        description["focus"] = [(first - surround).tolist(), (last + surround).tolist()]
    return description, pixels.astype("<u2").tobytes()


def key_images_png(proposal: Proposal, marks: Marks, reader: str) -> bytes:
    """Side by side, as they would be with these marks. They also show the marks that cannot be changed."""
    pictures = render_all(proposal.with_picture(proposal.reviewed(marks, reader, datetime.now()))).values()
    sheet = Image.new(
        "RGB", (sum(each.width for each in pictures), max(each.height for each in pictures)), BACKGROUND
    )
    for each, right in zip(pictures, accumulate(each.width for each in pictures), strict=True):
        sheet.paste(each, (right - each.width, 0))
    sheet.save(encoded := BytesIO(), "PNG", compress_level=1)
    return encoded.getvalue()


def report_json(proposals: Sequence[Proposal], marks: Mapping[str, Marks], reader: str) -> dict[str, Any]:
    """What would be signed: the report's sentences, by the finding that they come from."""
    if any(each.blind for each in proposals):
        return {}
    try:
        chosen = chosen_together(proposals, marks, reader, datetime.now())
    except InputError as error:
        return {"fault": str(error)}
    sent = {each.id: finding for each, (finding, is_sent) in zip(proposals, chosen, strict=True) if is_sent}
    is_rejected = any(each.rejected for each in marks.values())
    if is_rejected and all(isinstance(each, Declined) for each in sent.values()):
        return {"withdrawn": bool(sent)}
    shown = {id: MODALITIES[each.kind].for_pacs([each])[0][0] for id, each in sent.items()}
    return {"sentences": [[id, " ".join(sentences(each))] for id, each in shown.items()]}


def numbers_json(proposal: Proposal, marks: Marks, moved: str | None = None) -> dict[str, Any]:
    """`tables` follow the marks, and `further` has the finding's other numbers. `shapes` are those that have
    given way, to the mark that was `moved` last. The glenoid's step has the same under its own name."""
    others = Marks(shapes={key: points for key, points in marks.shapes.items() if key != moved})
    earlier = proposal.marks if marks.section == proposal.changes.section else marks
    try:
        with_room = proposal.with_room(marks, others if moved else earlier)
        finding = proposal.measured(with_room)
    except InputError as error:
        return {"fault": str(error)}
    before = {} if proposal.blind else {value.column: value for value in proposal.finding.values}
    values = [each for each in in_order(finding.values) if each.number is not None]
    # On a true AP view, the values as projected repeat the main ones.
    values = [
        each for n, each in enumerate(values) if not any(_is_drawn_alike(each, own) for own in values[:n])
    ]
    marked = [each for each in values if proposal.editor.is_read_from_marks(each)]

    def of_step(step: str) -> dict[str, Any]:
        own = [each for each in values if step_of(each) == step]
        remarks, notes = ([], []) if proposal.blind else _remarks_and_notes(finding, step)
        return {
            "tables": _tables([each for each in own if each in marked], before),
            "further": _tables([each for each in own if each not in marked], before),
            "remarks": remarks,
            "notes": notes,
        }

    return {
        **of_step(""),
        glenoid.STEP: of_step(glenoid.STEP),
        "shapes": with_room.changes_from(marks).shapes,
        **proposal.editor.graphics(finding, marked),
    }


def _is_drawn_alike(one: Value, other: Value) -> bool:
    return one.graphic_px is not None and np.array_equal(one.graphic_px, other.graphic_px)  # type: ignore[arg-type]


def _tables(values: Sequence[Value], before: Mapping[str, Value]) -> list[dict[str, Any]]:
    """One with a column for each muscle, whose units stand in the labels, and one of single values."""

    def cell(value: Value | None, unit: str = "") -> dict[str, str]:
        if not value:
            return {"text": "–"}
        earlier = _plain(before.get(value.column))
        was = "" if earlier == _plain(value) else earlier
        return {"text": value.text.removesuffix(unit), "was": was.removesuffix(unit)}

    by_muscle = {(each.measurement, each.muscle): each for each in values if each.muscle}
    of_muscles = [
        {
            "label": ", ".join(filter(None, [row.label, row.unit.symbol.strip()])),
            "cells": [cell(by_muscle.get((row, muscle)), row.unit.symbol) for muscle in Muscle],
        }
        for row in dict.fromkeys(row for row, _ in by_muscle)
    ]
    others = [{"label": _label(each), "cells": [cell(each)]} for each in values if not each.muscle]
    tables: list[dict[str, Any]] = [
        {"heads": ["", *wording.SHORT_NAMES.values()], "rows": of_muscles},
        {"heads": [], "rows": others},
    ]
    return [table for table in tables if table["rows"]]


def _label(value: Value) -> str:
    return name_of(value) + ("" if value.calibrated is None else f", {wording.SCALES[value.calibrated]}")


def _plain(value: Value | None) -> str:
    return "" if value is None or value.number is None else value.measurement.text(value.number)


def _remarks_and_notes(finding: Finding, step: str) -> tuple[list[str], list[str]]:
    """Remarks are the cautions, and why a value that the reader expects is absent. Notes explain the rest."""
    if isinstance(finding, Declined):
        return [f"Declined. {finding.reason}"], []
    absent = [each for each in finding.values if each.number is None and step_of(each) == step]
    expected = [each for each in absent if step or each.measurement.main or finding.kind == "radiograph"]
    given = {each.reason for each in expected}
    others = [each for each in absent if each.reason not in given]
    notes = _absences(others)
    if isinstance(finding, CuffFinding) and not step:
        notes.append(rule(finding.thresholds.remaining_muscle))
    cautions = wording.cautions(finding, "glenoid" if step else "muscles")
    injuries = [each for each in injuries_of(finding) if each not in {*given, *cautions}]
    return [*injuries, *cautions, *_absences(expected)], notes


def _absences(values: Sequence[Value]) -> list[str]:
    return [f"No value for {what}. {reason}" for what, reason in wording.absences(values)]


def numbers_in_words(proposal: Proposal, marks: Marks) -> Iterator[str]:
    """A line for each earlier correction that the marks replace, and for each number that they change."""
    replaced = marks.changes_from(proposal.marks).shapes.keys() & proposal.changes.shapes.keys()
    for tool in proposal.editor.tools(proposal.base(marks)):
        if tool.key in replaced:
            yield f"{tool.label}: this replaces an earlier correction."
    before = {value.column: _plain(value) for value in proposal.finding.values}
    for value in in_order(proposal.measured(marks).values):
        if _plain(value) != (earlier := before.get(value.column, "")):
            yield f"{_label(value)}: {value.text} (automatic: {earlier or 'not measured'})"
