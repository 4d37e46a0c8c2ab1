"""The radiograph with its lines, the numbers, and CSA on a scale with the group means."""

import math

import numpy as np
from PIL import Image

from pipelines.findings import AngleFinding, Distance, Points, UnmeasuredDistance
from sr_templates import palette, wording
from sr_templates.lines import Lines
from sr_templates.pictures.canvas import MARGIN, WIDTH, Canvas, grey
from sr_templates.pictures.viewport import Viewport

_PANEL = 740
_LEFT = MARGIN + _PANEL + 36
_SCALE_DEG = (20, 45)
_SHADOW = (0, 0, 0)


def draw_angle(page: Canvas, finding: AngleFinding) -> None:
    page.make_room(_PANEL + 200)
    top = page.y
    page.image.paste(_radiograph(finding), (MARGIN, top))
    page.paragraph("Critical shoulder angle", 26, left=_LEFT)
    page.paragraph(wording.csa(finding), 64, palette.ANGLE, bold=True, left=_LEFT)
    _scale(page, finding)
    page.paragraph(wording.GROUP_MEANS_NOTE, 20, palette.QUIET_TEXT, left=_LEFT)
    page.y += 30
    page.paragraph("Acromion index", 26, left=_LEFT)
    if finding.acromion_index is None:
        page.paragraph(f"Not measured. {finding.reason or ''}", 24, palette.CAUTION, left=_LEFT)
    else:
        page.paragraph(wording.acromion_index(finding), 52, palette.INDEX, bold=True, left=_LEFT)
        page.paragraph("Distance a over distance b.", 20, palette.QUIET_TEXT, left=_LEFT)
    if gap := finding.acromiohumeral:
        _distance(page, gap)
    if wording.has_margins(finding):
        page.paragraph(wording.MARGINS, 20, palette.QUIET_TEXT, left=_LEFT)
    page.y = max(page.y, top + _PANEL) + 20


def _distance(page: Canvas, gap: Distance | UnmeasuredDistance) -> None:
    page.y += 16
    page.paragraph("Acromiohumeral distance", 26, left=_LEFT)
    if isinstance(gap, UnmeasuredDistance):
        page.paragraph(f"Not measured. {gap.reason}", 21, palette.CAUTION, left=_LEFT)
    else:
        page.paragraph(wording.distance(gap), 40, palette.GAP, bold=True, left=_LEFT)
        scale = (
            f"{wording.SCALES[gap.calibrated].capitalize()}. {'' if gap.calibrated else wording.MAGNIFIED}"
        )
        page.paragraph(scale, 20, palette.QUIET_TEXT, left=_LEFT)


def _radiograph(finding: AngleFinding) -> Image.Image:
    view = Viewport.around(finding.landmarks_px, (_PANEL, _PANEL), fill=0.5, turn=_upright(finding))
    corners = view.to_image(np.array([[0.0, 0.0], [_PANEL, _PANEL]]))
    low = np.maximum(corners.min(axis=0) - 2, 0).astype(int)
    high = (corners.max(axis=0) + 3).astype(int)
    part = finding.picture[low[1] : high[1], low[0] : high[0]]
    step = 1 + max(part.shape) // 128
    dark, bright = np.percentile(part[::step, ::step], [0.5, 99.8]).tolist()
    panel = Canvas(view.show(grey(part, dark, max(bright, dark + 1e-3)), low).convert("RGB"))

    lines = Lines.of(finding)
    if finding.acromion_index is not None:
        panel.line(view.to_panel(lines.glenoid), palette.INDEX, 2.5, dashed=True)
        for name, line in [("a", lines.to_acromion), ("b", lines.to_tuberosity)]:
            foot, end = view.to_panel(line)
            panel.line([foot, end], palette.INDEX, 2.5, dashed=True)
            at = foot + (0.5 if name == "a" else 0.8) * (end - foot) - (0, 22)
            panel.text(at, name, 28, palette.INDEX, bold=True, anchor="mm", halo=True)
    if isinstance(finding.acromiohumeral, Distance):
        ends = view.to_panel(finding.acromiohumeral.ends_px)
        panel.line(ends, _SHADOW, 6)
        panel.line(ends, palette.GAP, 3.5)
    angle = view.to_panel(lines.angle)
    panel.line(angle, _SHADOW, 5)
    panel.line(angle, palette.ANGLE, 3)
    panel.line(_arc(angle, 90), palette.ANGLE, 2.5)
    for number, point in enumerate(view.to_panel(finding.landmarks_px)):
        if number < 3 or finding.acromion_index is not None:
            panel.line(point, _SHADOW, 13)
            panel.line(point, palette.ANGLE if number < 3 else palette.INDEX, 9)
    below = angle[1] + (0, 40)
    panel.text(below, f"{finding.csa_deg:.1f}°", 32, palette.ANGLE, bold=True, anchor="mm", halo=True)
    lateral_right = view.to_panel(lines.to_acromion[1])[0] > view.to_panel(lines.to_acromion[0])[0]
    left, right = ("Medial", "Lateral") if lateral_right else ("Lateral", "Medial")
    panel.text((12, 28), left, 20, halo=True)
    panel.text((_PANEL / 2, 28), "Superior", 20, anchor="ms", halo=True)
    panel.text((_PANEL - 12, 28), right, 20, anchor="rs", halo=True)
    return panel.image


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


def _scale(page: Canvas, finding: AngleFinding) -> None:
    margin = finding.csa_uncertainty_deg or 0
    low = min(_SCALE_DEG[0], 5 * math.floor((finding.csa_deg - margin) / 5))
    high = max(_SCALE_DEG[1], 5 * math.ceil((finding.csa_deg + margin) / 5))
    left, right, y = _LEFT + 14, WIDTH - MARGIN - 14, page.y + 44

    def x(degrees: float) -> float:
        return left + (right - left) * (degrees - low) / (high - low)

    page.box(left, y - 1, right - left, 2, palette.QUIET_TEXT)
    for tick in range(low, high + 1, 5):
        page.box(x(tick) - 1, y - 6, 2, 6, palette.QUIET_TEXT)
        page.text((x(tick), y - 22), f"{tick}°", 18, palette.QUIET_TEXT, anchor="ms")
    for (group, mean), shift in zip(wording.GROUP_MEANS_DEG.items(), (-108, 0, 92), strict=True):
        page.box(x(mean) - 1, y, 2, 26, palette.QUIET_TEXT)
        page.text((x(mean), y + 48), f"{mean}°", 19, palette.QUIET_TEXT, anchor="ms")
        page.text(
            (x(wording.GROUP_MEANS_DEG["healthy"]) + shift, y + 70),
            group,
            19,
            palette.QUIET_TEXT,
            anchor="ms",
        )
    page.text(((left + right) / 2, y + 100), "Means of three groups (Moor et al.)", 20, anchor="ms")
    page.line([(x(finding.csa_deg - margin), y), (x(finding.csa_deg + margin), y)], palette.ANGLE, 7)
    page.line((x(finding.csa_deg), y), _SHADOW, 26)
    page.line((x(finding.csa_deg), y), palette.ANGLE, 20)
    page.y = y + 118
