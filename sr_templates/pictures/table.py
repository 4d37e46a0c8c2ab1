"""The numbers of the four muscles: a column for each measurement that has a heading."""

import numpy as np

from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.ct import ATROPHY, DEGENERATION, FAT_FRACTION, FATTY_INFILTRATION, SECONDARY_BONE
from pipelines.findings import CuffFinding, Muscle, Value
from sr_templates import palette
from sr_templates.pictures.canvas import MARGIN, WIDTH, Canvas
from sr_templates.wording import SHORT_NAMES

_BAR_LEFT, _BAR_WIDTH = 272, 110
_FIRST_COLUMN_RIGHT = 540
_ROW = 42
_BAR_PARTS = {ATROPHY: palette.ATROPHY, FATTY_INFILTRATION: palette.FAT, SECONDARY_BONE: palette.BONE}


def draw_table(page: Canvas, finding: CuffFinding) -> None:
    page.make_room(7 * _ROW)
    rows = [row for row in CATALOGUE["ct"] if row.heading]
    rights = np.linspace(_FIRST_COLUMN_RIGHT, WIDTH - MARGIN, len(rows)).tolist()
    for row, right in zip(rows, rights, strict=True):
        for line, down in zip(reversed((row.heading or "").split(" ", 1)), (44, 20), strict=False):
            page.text((right, page.y + down), line, 21, palette.QUIET_TEXT, anchor="rs")
    page.text((_BAR_LEFT, page.y + 44), "0", 17, palette.QUIET_TEXT)
    page.text((_BAR_LEFT + _BAR_WIDTH, page.y + 44), "100%", 17, palette.QUIET_TEXT, anchor="rs")
    page.y += 56
    page.rule()
    for muscle in Muscle:
        baseline = page.y + 28
        page.text((MARGIN, baseline), SHORT_NAMES[muscle], 20, palette.QUIET_TEXT)
        page.text((MARGIN + 52, baseline), muscle.label.capitalize(), 26)
        for row, right in zip(rows, rights, strict=True):
            _cell(page, (right, baseline), finding.value(row, muscle))
        if finding.number(DEGENERATION, muscle) is not None:
            _bar(page, baseline - 19, finding, muscle)
        page.y += _ROW
    page.y += 4
    page.rule()


def _cell(page: Canvas, at: tuple[float, float], value: Value) -> None:
    """Only degeneration and the fat fraction have room for an interval, and only the first for words."""
    row = value.measurement
    if row.main:
        colour = palette.CAUTION if value.number is None else palette.TEXT
        page.text(at, value.text, 26, colour, bold=value.number is not None, anchor="rs")
    elif row is FAT_FRACTION and value.number is not None:
        page.text(at, value.text, 26, bold=True, anchor="rs")
    else:
        page.text(at, "–" if value.number is None else row.text(value.number), 26, anchor="rs")


def _bar(page: Canvas, top: int, finding: CuffFinding, muscle: Muscle) -> None:
    left = float(_BAR_LEFT)
    page.box(left, top, _BAR_WIDTH, 20, palette.MUSCLE)
    for row, colour in _BAR_PARTS.items():
        width = (finding.number(row, muscle) or 0) * _BAR_WIDTH
        page.box(left, top, width, 20, colour)
        left += width
