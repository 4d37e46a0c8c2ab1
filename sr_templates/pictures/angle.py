"""The radiograph with its lines, the numbers, and CSA on a scale with the group means."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pipelines.catalogue import in_order, reported
from pipelines.catalogue.radiograph import (
    ACROMION_INDEX,
    CSA,
    PROJECTED_ACROMION_INDEX,
    PROJECTED_CSA,
)
from pipelines.catalogue.views import abnormality, injury
from pipelines.findings import AngleFinding, Points, Value
from sr_templates import palette, wording
from sr_templates.pictures.canvas import MARGIN, WIDTH, Canvas
from sr_templates.pictures.viewport import Viewport
from sr_templates.radiograph.wording import GROUP_MEANS_DEG, GROUP_MEANS_NOTE, MAGNIFIED, NARROW, is_narrow

_PANEL = 740
_LEFT = MARGIN + _PANEL + 36
_SCALE_DEG = (20, 45)
_ANGLES, _INDICES = (CSA, PROJECTED_CSA), (ACROMION_INDEX, PROJECTED_ACROMION_INDEX)
_COLOURS = dict.fromkeys(_ANGLES, palette.ANGLE) | dict.fromkeys(_INDICES, palette.INDEX)
_ON_OTHER_VIEWS = (PROJECTED_CSA, PROJECTED_ACROMION_INDEX)


def draw_angle(page: Canvas, finding: AngleFinding) -> None:
    page.make_room(_PANEL + 200)
    top, values = page.y, _shown(finding)
    page.image.paste(_radiograph(finding, values), (MARGIN, top))
    if (closed := abnormality(finding)) and not injury(finding):
        page.paragraph(closed, 30, palette.CAUTION, bold=True, left=_LEFT)
        page.y += 16
    for value in values:
        _value(page, value)
        page.y += 16
    for what, reason in wording.absences(finding.values):
        page.paragraph(f"Not measured: {what}. {reason}", 21, palette.CAUTION, left=_LEFT)
        page.y += 16
    page.y = max(page.y, top + _PANEL) + 20
    if finding.other_views:
        page.paragraph(finding.other_views, 22, palette.QUIET_TEXT)


def _shown(finding: AngleFinding) -> list[Value]:
    """A finding that goes to the PACS has only its reported values left."""
    others = [] if finding.status == "measured" else [finding.value(row) for row in _ON_OTHER_VIEWS]
    return in_order(value for value in {*reported(finding.values), *others} if value.number is not None)


def _value(page: Canvas, value: Value) -> None:
    row, number, margin = value.measurement, value.number or 0, value.uncertainty or 0
    page.paragraph(row.label, 26, left=_LEFT)
    page.paragraph(value.text, 64 if row.main else 44, _COLOURS.get(row, palette.GAP), bold=True, left=_LEFT)
    if row == CSA:
        _scale(page, number, margin)
        page.paragraph(GROUP_MEANS_NOTE, 20, palette.QUIET_TEXT, left=_LEFT)
    if row in _INDICES:
        page.paragraph("Distance a over distance b.", 20, palette.QUIET_TEXT, left=_LEFT)
    if is_narrow(value):
        page.paragraph(NARROW, 22, palette.CAUTION, bold=True, left=_LEFT)
    if value.calibrated is not None:
        scale = f"{wording.SCALES[value.calibrated].capitalize()}. {'' if value.calibrated else MAGNIFIED}"
        page.paragraph(scale, 20, palette.QUIET_TEXT, left=_LEFT)


def _radiograph(finding: AngleFinding, values: list[Value]) -> Image.Image:
    picture = finding.picture
    if picture.shape != finding.shape:
        picture = np.asarray(Image.fromarray(picture).resize((finding.shape[1], finding.shape[0])))
    view = Viewport.around(finding.landmarks_px, (_PANEL, _PANEL), fill=0.5, turn=_upright(finding))
    corners = view.to_image(np.array([[0.0, 0.0], [_PANEL, _PANEL]]))
    low = np.maximum(corners.min(axis=0) - 2, 0).astype(int)
    high = (corners.max(axis=0) + 3).astype(int)
    part = picture[low[1] : high[1], low[0] : high[0]]
    window, gamma = _joint_window(picture, finding.landmarks_px)
    panel = Canvas(view.show(part, window, low).point(lambda grey: round(255 * (grey / 255) ** gamma)))

    for value in reversed(values):
        if value.graphic_px is not None:
            _graphic(panel, value, view.to_panel(value.graphic_px))
    inferior, _, acromion, _ = view.to_panel(finding.landmarks_px)
    lateral_right = acromion[0] > inferior[0]
    left, right = ("Medial", "Lateral") if lateral_right else ("Lateral", "Medial")
    panel.text((12, 28), left, 20, halo=True)
    panel.text((_PANEL / 2, 28), "Superior", 20, anchor="ms", halo=True)
    panel.text((_PANEL - 12, 28), right, 20, anchor="rs", halo=True)
    return panel.image


def _joint_window(picture: NDArray[np.float32], landmarks_px: Points) -> tuple[tuple[float, float], float]:
    """A window and a gamma from the greys round the landmarks. Air or the chest would wash the joint out."""
    inferior, superior, acromion, tuberosity = landmarks_px
    steps = np.linspace(-0.15, 1.15, 64)
    sides = (inferior, superior), (tuberosity, acromion)
    medial, lateral = (low + steps[:, None] * (high - low) for low, high in sides)
    grid = (medial + steps[:, None, None] * (lateral - medial)).round().astype(int)
    columns, rows = grid.clip(0, np.array(picture.shape[::-1]) - 1).T
    dark, median, bright = np.percentile(picture[rows, columns], [2, 50, 99.5]).tolist()
    margin = max(0.12 * (bright - dark), 1e-3)
    low, high = dark - margin, bright + margin
    # It brings the median down towards mid-grey. More would lose the acromion's thin edge.
    return (low, high), min(max(math.log(0.5, (median - low) / (high - low)), 1), 1.7)


def _graphic(panel: Canvas, value: Value, line: Points) -> None:
    colour = _COLOURS.get(value.measurement, palette.GAP)
    if value.measurement in _INDICES:
        panel.line(line, colour, 2.5, dashed=True)
        for name, foot, end, along in [("a", line[1], line[0], 0.5), ("b", line[2], line[3], 0.8)]:
            at = foot + along * (end - foot) - (0, 22)
            panel.text(at, name, 28, colour, bold=True, anchor="mm", halo=True)
        _dots(panel, line[-1:], colour)
        return
    panel.line(line, palette.SHADOW, 5)
    panel.line(line, colour, 3)
    if value.measurement in _ANGLES:
        panel.line(_arc(line, 90), colour, 2.5)
        _dots(panel, line, colour)
        text = value.text + ("" if value.measurement == CSA else " as projected")
        panel.text(line[1] + (0, 40), text, 32, colour, bold=True, anchor="mm", halo=True)


def _dots(panel: Canvas, points: Points, colour: palette.Colour) -> None:
    for point in points:
        panel.line(point, palette.SHADOW, 13)
        panel.line(point, colour, 9)


def _upright(finding: AngleFinding) -> Points:
    """True aspect, and the quarter turn that brings the top of the glenoid up. It never mirrors."""
    aspect = np.diag([1.0, finding.pixel_aspect])
    up = aspect @ (finding.landmarks_px[1] - finding.landmarks_px[0])
    turns = [np.linalg.matrix_power([[0, -1], [1, 0]], n) for n in range(4)]
    return min(turns, key=lambda turn: (turn @ up)[1]) @ aspect


def _arc(angle: Points, radius: float) -> Points:
    arms = angle[[0, 2]] - angle[1]
    first, last = arms / np.linalg.norm(arms, axis=1, keepdims=True)
    steps = np.linspace(first, last, 16)
    return angle[1] + radius * steps / np.linalg.norm(steps, axis=1, keepdims=True)


def _scale(page: Canvas, csa_deg: float, margin: float) -> None:
    low = min(_SCALE_DEG[0], 5 * math.floor((csa_deg - margin) / 5))
    high = max(_SCALE_DEG[1], 5 * math.ceil((csa_deg + margin) / 5))
    left, right, y = _LEFT + 14, WIDTH - MARGIN - 14, page.y + 44

    def x(degrees: float) -> float:
        return left + (right - left) * (degrees - low) / (high - low)

    page.box(left, y - 1, right - left, 2, palette.QUIET_TEXT)
    for tick in range(low, high + 1, 5):
        page.box(x(tick) - 1, y - 6, 2, 6, palette.QUIET_TEXT)
        page.text((x(tick), y - 22), f"{tick}°", 18, palette.QUIET_TEXT, anchor="ms")
    for (group, mean), shift in zip(GROUP_MEANS_DEG.items(), (-108, 0, 92), strict=True):
        page.box(x(mean) - 1, y, 2, 26, palette.QUIET_TEXT)
        page.text((x(mean), y + 48), f"{mean}°", 19, palette.QUIET_TEXT, anchor="ms")
        page.text((x(GROUP_MEANS_DEG["healthy"]) + shift, y + 70), group, 19, palette.QUIET_TEXT, anchor="ms")
    page.text(((left + right) / 2, y + 100), "Means of three groups (Moor et al.)", 20, anchor="ms")
    page.line([(x(csa_deg - margin), y), (x(csa_deg + margin), y)], palette.ANGLE, 7)
    page.line((x(csa_deg), y), palette.SHADOW, 26)
    page.line((x(csa_deg), y), palette.ANGLE, 20)
    page.y = y + 118
