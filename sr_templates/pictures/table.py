"""The numbers of the four muscles: a column for each measurement that has a heading."""

import numpy as np

from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.ct import (
    ATROPHY,
    DEGENERATION,
    FAT_FRACTION,
    FATTY_INFILTRATION,
    SECONDARY_BONE,
    VOLUME,
)
from pipelines.findings import CuffFinding, Muscle, Value
from sr_templates import palette
from sr_templates.pictures.canvas import MARGIN, WIDTH, Canvas, text_width
from sr_templates.wording import SHORT_NAMES

_BAR_LEFT, _BAR_WIDTH = 262, 90
_HEADING, _NUMBER = 19, 24
_ROW = 42
_BOLD = (DEGENERATION, FAT_FRACTION)
_WITH_INTERVAL = (*_BOLD, VOLUME)
_BAR_PARTS = {ATROPHY: palette.ATROPHY, FATTY_INFILTRATION: palette.FAT, SECONDARY_BONE: palette.BONE}


def draw_table(page: Canvas, finding: CuffFinding) -> None:
    page.make_room(7 * _ROW)
    rows = [row for row in CATALOGUE["ct"] if row.heading]
    headings = [(row.heading or "").rsplit(" ", 1) for row in rows]
    widths = [
        max(
            *(text_width(line, _HEADING) for line in heading),
            *(text_width(_cell(finding.value(row, muscle)), _NUMBER, bold=True) for muscle in Muscle),
        )
        for row, heading in zip(rows, headings, strict=True)
    ]
    gap = (WIDTH - MARGIN - _BAR_LEFT - _BAR_WIDTH - sum(widths)) / len(rows)
    rights = (_BAR_LEFT + _BAR_WIDTH + np.cumsum(np.add(widths, gap))).tolist()
    for heading, right in zip(headings, rights, strict=True):
        for line, down in zip(reversed(heading), (44, 20), strict=False):
            page.text((right, page.y + down), line, _HEADING, palette.QUIET_TEXT, anchor="rs")
    page.text((_BAR_LEFT, page.y + 44), "0", 17, palette.QUIET_TEXT)
    page.text((_BAR_LEFT + _BAR_WIDTH, page.y + 44), "100%", 17, palette.QUIET_TEXT, anchor="rs")
    page.y += 56
    page.rule()
    for muscle in Muscle:
        baseline = page.y + 28
        page.text((MARGIN, baseline), SHORT_NAMES[muscle], 20, palette.QUIET_TEXT)
        page.text((MARGIN + 52, baseline), muscle.label.capitalize(), 26)
        for row, right in zip(rows, rights, strict=True):
            value = finding.value(row, muscle)
            colour = palette.CAUTION if row.main and value.number is None else palette.TEXT
            bold = row in _BOLD and value.number is not None
            page.text((right, baseline), _cell(value), _NUMBER, colour, bold, anchor="rs")
        if finding.number(DEGENERATION, muscle) is not None:
            _bar(page, baseline - 19, finding, muscle)
        page.y += _ROW
    page.y += 4
    page.rule()


def _cell(value: Value) -> str:
    row = value.measurement
    if value.number is None:
        return value.text if row.main else "–"
    return value.text if row in _WITH_INTERVAL else row.text(value.number)


def _bar(page: Canvas, top: int, finding: CuffFinding, muscle: Muscle) -> None:
    left = float(_BAR_LEFT)
    page.box(left, top, _BAR_WIDTH, 20, palette.MUSCLE)
    for row, colour in _BAR_PARTS.items():
        width = (finding.number(row, muscle) or 0) * _BAR_WIDTH
        page.box(left, top, width, 20, colour)
        left += width
