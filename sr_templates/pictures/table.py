"""The four muscles at a glance: degeneration with a bar of its parts, the fat fraction and the volume."""

from pipelines.catalogue.ct import (
    ATROPHY,
    DEGENERATION,
    DETECTION_LIMITS,
    FAT_FRACTION,
    FAT_FRACTION_3D,
    FATTY_INFILTRATION,
    SECONDARY_BONE,
    VOLUME,
)
from pipelines.findings import CuffFinding, Muscle, Value
from sr_templates import palette
from sr_templates.pictures.canvas import MARGIN, WIDTH, Canvas
from sr_templates.wording import SHORT_NAMES

_BAR_LEFT, _BAR_WIDTH = 300, 300
_COLUMNS = {"Degeneration": 760, "Fat fraction": 1040, "Volume": WIDTH - MARGIN}
_ROW = 46
_BAR_PARTS = {ATROPHY: palette.ATROPHY, FATTY_INFILTRATION: palette.FAT, SECONDARY_BONE: palette.BONE}


def draw_table(page: Canvas, finding: CuffFinding) -> None:
    page.make_room(6 * _ROW)
    for heading, right in _COLUMNS.items():
        page.text((right, page.y + 20), heading, 22, palette.QUIET_TEXT, anchor="rs")
    page.text((_BAR_LEFT, page.y + 20), "0", 18, palette.QUIET_TEXT)
    page.text((_BAR_LEFT + _BAR_WIDTH, page.y + 20), "100%", 18, palette.QUIET_TEXT, anchor="rs")
    page.y += 32
    page.rule()
    for muscle in Muscle:
        _row(page, page.y + 30, finding, muscle)
        page.y += _ROW
    page.y += 4
    page.rule()


def table_values(finding: CuffFinding, muscle: Muscle) -> list[Value]:
    """The fat fraction in 3D stands in for one that the section does not give."""
    fractions = [finding.value(row, muscle) for row in (FAT_FRACTION, FAT_FRACTION_3D)]
    fraction = next((each for each in fractions if each.number is not None), fractions[0])
    volume = [finding.value(VOLUME, muscle)] if muscle in VOLUME.group.muscles else []
    return [finding.value(DEGENERATION, muscle), fraction, *volume]


def _row(page: Canvas, baseline: int, finding: CuffFinding, muscle: Muscle) -> None:
    page.text((MARGIN, baseline), SHORT_NAMES[muscle], 20, palette.QUIET_TEXT)
    page.text((MARGIN + 52, baseline), muscle.label.capitalize(), 28)
    values = table_values(finding, muscle)
    if all(value.number is None for value in values):
        page.text((_BAR_LEFT, baseline), "not measured", 28, palette.CAUTION)
        return
    for value, right in zip(values, _COLUMNS.values(), strict=False):
        if value.number is None:
            page.text((right, baseline), "–", 28, palette.CAUTION, anchor="rs")
        else:
            words = f"in 3D: {value.text}" if value.measurement is FAT_FRACTION_3D else value.text
            is_detected = value.number >= DETECTION_LIMITS.get(value.measurement, float("inf"))
            colour = palette.TEXT if is_detected else palette.QUIET_TEXT
            page.text((right, baseline), words, 28, colour, bold=is_detected, anchor="rs")
    if values[0].number is not None:
        _bar(page, baseline - 22, finding, muscle)


def _bar(page: Canvas, top: int, finding: CuffFinding, muscle: Muscle) -> None:
    left = float(_BAR_LEFT)
    page.box(left, top, _BAR_WIDTH, 24, palette.MUSCLE)
    for row, colour in _BAR_PARTS.items():
        width = (finding.number(row, muscle) or 0) * _BAR_WIDTH
        page.box(left, top, width, 24, colour)
        left += width
