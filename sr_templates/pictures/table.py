"""The numbers of the four muscles."""

from pipelines.findings import CuffFinding, MeasuredMuscle, Muscle, Ratios
from sr_templates import palette
from sr_templates.pictures.canvas import MARGIN, WIDTH, Canvas
from sr_templates.wording import SHORT_NAMES

# The right edge of each column.
_AREA, _ATROPHY, _FAT, _BONE, _SUM, _VOLUME, _WHOLE_FAT = 395, 500, 618, 738, 895, 1160, WIDTH - MARGIN
_BAR_LEFT, _BAR_WIDTH = 915, 135
_ROW = 42
_TITLES = {
    _AREA: ("Premorbid", "area"),
    _ATROPHY: ("", "Atrophy"),
    _FAT: ("Fatty", "infiltration"),
    _BONE: ("Secondary", "bone"),
    _SUM: ("", "Degeneration"),
}
_WHOLE_TITLES = {_VOLUME: ("Volume", "in 3D"), _WHOLE_FAT: ("Fat", "in 3D")}


def draw_table(page: Canvas, finding: CuffFinding) -> None:
    page.make_room(7 * _ROW)
    for right, lines in (_TITLES | _WHOLE_TITLES if finding.whole_muscles else _TITLES).items():
        for line, down in zip(lines, (20, 44), strict=True):
            if line:
                page.text((right, page.y + down), line, 21, palette.QUIET_TEXT, anchor="rs")
    page.text((_BAR_LEFT, page.y + 44), "0", 17, palette.QUIET_TEXT)
    page.text((_BAR_LEFT + _BAR_WIDTH, page.y + 44), "100%", 17, palette.QUIET_TEXT, anchor="rs")
    page.y += 56
    page.rule()
    for muscle in Muscle:
        result, baseline = finding.muscles.get(muscle), page.y + 28
        page.text((MARGIN, baseline), SHORT_NAMES[muscle], 20, palette.QUIET_TEXT)
        page.text((MARGIN + 52, baseline), muscle.label.capitalize(), 26)
        for right, value in _cells(finding, muscle).items():
            page.text((right, baseline), value, 26, bold=right == _SUM, anchor="rs")
        if isinstance(result, MeasuredMuscle) and result.ratios:
            _bar(page, baseline - 19, result.ratios)
        else:
            page.text((_SUM, baseline), "not measured", 26, palette.CAUTION, anchor="rs")
        page.y += _ROW
    page.y += 4
    page.rule()


def _cells(finding: CuffFinding, muscle: Muscle) -> dict[int, str]:
    cells = {}
    result = finding.muscles.get(muscle)
    if isinstance(result, MeasuredMuscle):
        cells[_AREA] = f"{result.premorbid_area_mm2:.0f} mm²"
        if ratios := result.ratios:
            margin = f" ± {100 * result.margins.degeneration:.0f}" if result.margins else ""
            cells[_ATROPHY] = f"{ratios.atrophy:.0%}"
            cells[_FAT] = f"{ratios.fatty_infiltration:.0%}"
            cells[_BONE] = f"{ratios.secondary_bone:.0%}"
            cells[_SUM] = f"{100 * ratios.degeneration:.0f}{margin}%"
    if whole := finding.whole_muscles.get(muscle):
        cells[_VOLUME] = "–" if whole.volume_ml is None else f"{whole.volume_ml:.0f} ml"
        cells[_WHOLE_FAT] = f"{whole.fat_share:.0%}"
    return cells


def _bar(page: Canvas, top: int, ratios: Ratios) -> None:
    left = float(_BAR_LEFT)
    page.box(left, top, _BAR_WIDTH, 20, palette.MUSCLE)
    for share, colour in [
        (ratios.atrophy, palette.ATROPHY),
        (ratios.fatty_infiltration, palette.FAT),
        (ratios.secondary_bone, palette.BONE),
    ]:
        page.box(left, top, share * _BAR_WIDTH, 20, colour)
        left += share * _BAR_WIDTH
