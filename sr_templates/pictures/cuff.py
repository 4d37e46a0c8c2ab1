"""The section with its outlines, the same with its tissues, where it lies, and the table."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pipelines.catalogue.ct import DEGENERATION, GLENOID_VERSION, SECONDARY_BONE, TANGENT_SIGN, Y_VIEW_PLACE
from pipelines.findings import CuffFinding, Muscle, Outline, Plane, Points, Tangent
from sr_templates import palette, wording
from sr_templates.ct.wording import thresholds
from sr_templates.lines import closed
from sr_templates.pictures.canvas import MARGIN, Canvas, text_width
from sr_templates.pictures.table import draw_table, table_values
from sr_templates.pictures.viewport import Viewport
from sr_templates.statements import sentence

_PANEL, _OVERVIEW, _GAP = (452, 600), (288, 256), 12
_BONE_WINDOW_HU = (60, 1200)
_TINT = 0.62
# The blurred edge of normal bone can pass for this much secondary bone.
_LEAST_BONE = 0.015
_TOP_OF_FOSSA_MM = np.array([[0, 0, 25.0]])
_LEGEND = {
    "Premorbid outline": palette.OUTLINE,
    "Muscle": palette.MUSCLE,
    "Atrophy": palette.ATROPHY,
    "Fatty infiltration": palette.FAT,
}


def draw_cuff(page: Canvas, finding: CuffFinding) -> None:
    page.make_room(_PANEL[1] + 60)
    outlines = [each.points_px for each in finding.outlines.values()] or [_corners(finding.section)]
    if Muscle.SUPRASPINATUS not in finding.outlines:
        outlines.append(finding.section.from_patient(finding.frame.to_patient(_TOP_OF_FOSSA_MM)))
    view = Viewport.around(np.concatenate(outlines), _PANEL, fill=0.84)
    plain = view.show(finding.section.hu, palette.SOFT_TISSUE_WINDOW_HU)
    left, right = Canvas(plain), Canvas(plain.copy())

    tint = view.warp(_tissue_colours(finding), cv2.INTER_NEAREST)
    right.image.paste(tint, mask=tint)
    for outline in finding.outlines.values():
        path = view.to_panel(_smooth(outline.points_px))
        left.line(path, palette.OUTLINE, 2)
        right.line(path, palette.OUTLINE, 2)
    for muscle, outline in finding.outlines.items():
        if outline.tissues.premorbid.any():
            at = view.to_panel(_middle(outline))
            left.text(at, wording.SHORT_NAMES[muscle], 22, bold=True, anchor="mm", halo=True)
    left.text((_PANEL[0] / 2, 28), "Superior", 20, anchor="ms", halo=True)
    left.text((12, 28), "Anterior", 20, halo=True)
    left.text((_PANEL[0] - 12, 28), "Posterior", 20, anchor="rs", halo=True)
    left.scale_bar(view.zoom / finding.section.pixel_mm)

    top, side = page.y, MARGIN + 2 * (_PANEL[0] + _GAP)
    page.image.paste(left.image, (MARGIN, top))
    page.image.paste(right.image, (MARGIN + _PANEL[0] + _GAP, top))
    page.image.paste(_overview(finding), (side, top))
    page.text((side, top + _OVERVIEW[1] + 24), "The section, seen from the front", 20, palette.QUIET_TEXT)
    # A reader's correction of supraspinatus withholds the Y view's values, and so its line too.
    if finding.tangent and finding.number(Y_VIEW_PLACE, Muscle.SUPRASPINATUS) is not None:
        page.image.paste(_y_view(finding.tangent), (side, top + _PANEL[1] - _OVERVIEW[1] - 32))
        sign = finding.value(TANGENT_SIGN, Muscle.SUPRASPINATUS)
        caption = f"Tangent sign {'indeterminate' if sign.number is None else sign.text}"
        page.text((side, top + _PANEL[1] - 6), caption, 22, bold=bool(sign.number))
    _legend(page, top + _PANEL[1] + 36, finding)
    page.y = top + _PANEL[1] + 60
    draw_table(page, finding)
    absences = wording.absences(each for muscle in Muscle for each in table_values(finding, muscle))
    if not finding.glenoid and (why := finding.value(GLENOID_VERSION).reason):
        absences.append(("glenoid not measured", why))  # it has no picture of its own to say so
    for what, reason in absences:
        page.paragraph(sentence(f"{what}: {reason}"), 21, palette.CAUTION)
    for muscle in Muscle:
        if _has_bone(finding, muscle):
            page.paragraph(
                f"Secondary bone in {muscle.label}: {finding.value(SECONDARY_BONE, muscle).text}", 23
            )
    page.paragraph(thresholds(finding.thresholds), 19, palette.QUIET_TEXT)
    page.y += 8


def _corners(plane: Plane) -> Points:
    return np.array([(0, 0), plane.hu.shape[::-1]]) - 0.5


def _smooth(outline_px: Points) -> Points:
    """Averaged over five pixels of its length, which takes out the steps between pixels."""
    path = closed(outline_px)
    along = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))])
    stops = (np.arange(0, along[-1], 2)[:, None] + np.arange(-2, 3)) % along[-1]
    return closed(np.column_stack([np.interp(stops, along, axis).mean(axis=1) for axis in path.T]))


def _middle(outline: Outline) -> Points:
    """Within the outline even where that is a crescent: the middle of its median row."""
    rows, columns = np.nonzero(outline.tissues.premorbid)
    row = rows[len(rows) // 2]
    return np.array([np.median(columns[rows == row]), row])


def _tissue_colours(finding: CuffFinding) -> NDArray[np.uint8]:
    rgba = np.zeros((*finding.section.hu.shape, 4), np.uint8)
    for muscle, outline in finding.outlines.items():
        if finding.number(DEGENERATION, muscle) is not None:
            rgba[outline.tissues.counted] = (*palette.ATROPHY, 235)
            rgba[outline.tissues.remaining] = (*palette.MUSCLE, round(255 * _TINT))
            rgba[outline.tissues.fat] = (*palette.FAT, 255)
            rgba[outline.tissues.bone] = (*palette.BONE, 255)
    return rgba


def _overview(finding: CuffFinding) -> Image.Image:
    plane = finding.overview
    view = Viewport.of_whole(plane.hu.shape, _OVERVIEW)
    panel = Canvas(view.show(plane.hu, _BONE_WINDOW_HU))
    x, _ = view.to_panel(plane.from_patient(finding.frame.notch_mm))
    panel.line([(x, 0), (x, _OVERVIEW[1])], palette.INDEX, 3)
    names = ["Medial", "Lateral"] if plane.rightward @ finding.frame.lateral > 0 else ["Lateral", "Medial"]
    panel.text((8, _OVERVIEW[1] - 10), names[0], 18, halo=True)
    panel.text((_OVERVIEW[0] - 8, _OVERVIEW[1] - 10), names[1], 18, anchor="rs", halo=True)
    return panel.image


def _y_view(tangent: Tangent) -> Image.Image:
    ends_px = tangent.ends_px.mean(axis=0) + 1.3 * (tangent.ends_px - tangent.ends_px.mean(axis=0))
    view = Viewport.around(np.vstack([ends_px, np.argwhere(tangent.muscle)[:, ::-1]]), _OVERVIEW, fill=0.9)
    panel = Canvas(view.show(tangent.view.hu, palette.SOFT_TISSUE_WINDOW_HU))
    tint = view.warp(tangent.muscle * np.uint8(255 * _TINT))
    panel.image.paste(palette.MUSCLE, mask=tint)
    panel.line(view.to_panel(ends_px), palette.GAP, 3)
    return panel.image


def _has_bone(finding: CuffFinding, muscle: Muscle) -> bool:
    return (finding.number(SECONDARY_BONE, muscle) or 0) >= _LEAST_BONE


def _legend(page: Canvas, baseline: int, finding: CuffFinding) -> None:
    left = float(MARGIN)
    has_bone = any(_has_bone(finding, muscle) for muscle in Muscle)
    for name, colour in (_LEGEND | ({SECONDARY_BONE.label: palette.BONE} if has_bone else {})).items():
        page.box(left, baseline - 20, 24, 24, colour)
        if colour == palette.OUTLINE:
            page.box(left + 2, baseline - 18, 20, 20, palette.BACKGROUND)
        page.text((left + 34, baseline), name, 22)
        left += text_width(name, 22) + 66
