"""The glenoid's values in words."""

from collections.abc import Iterator

from pipelines.catalogue.ct import (
    BONE_LOSS,
    BONE_LOSS_LIMIT,
    CSA_ON_CT,
    GLENOID_HEIGHT,
    GLENOID_INCLINATION,
    GLENOID_VERSION,
    GLENOID_WIDTH,
    HUMERAL_SUBLUXATION,
)
from pipelines.findings import Measured, Value
from sr_templates.statements import Rank, Statement

# About two standard deviations round our healthy shoulders' means. They order a summary, and are not shown.
_USUAL = {
    BONE_LOSS: (0, BONE_LOSS_LIMIT),
    GLENOID_VERSION: (-10, 10),
    GLENOID_INCLINATION: (-4, 21),
    HUMERAL_SUBLUXATION: (0.35, 0.62),
    CSA_ON_CT: (26, 37),
}
# Each in full, and for a summary that would be too long.
_PHRASES = {
    GLENOID_VERSION: ("glenoid {direction} {size}", "{direction} {size}"),
    GLENOID_INCLINATION: ("{direction} inclination {size}",) * 2,
    HUMERAL_SUBLUXATION: (
        "{size} of the head lies behind the scapular plane",
        "head {size} behind scapular plane",
    ),
    CSA_ON_CT: ("critical shoulder angle {size}", "CSA {size}"),
    GLENOID_HEIGHT: ("height {size}",) * 2,
    GLENOID_WIDTH: ("width {size}",) * 2,
    BONE_LOSS: ("anterior glenoid bone loss {size}", "glenoid bone loss {size}"),
}


def statements(finding: Measured) -> Iterator[Statement]:
    if finding.value(GLENOID_VERSION).reason:
        has_others = any(finding.number(row) is not None for row in _PHRASES)
        yield Statement(Rank.OTHER, f"glenoid{' version' * has_others} not measured")
    for row, (low, high) in _USUAL.items():
        value = finding.value(row)
        if value.number is not None and low <= value.number < high:
            yield Statement(Rank.OTHER, bone_phrase(value), "")
        elif value.number is not None:
            yield Statement(Rank.ABNORMAL, bone_phrase(value), bone_phrase(value, brief=True))


def bone_phrase(value: Value, brief: bool = False) -> str:
    row, number = value.measurement, value.number or 0
    if row.detection_limit and number < row.detection_limit:
        return f"{_PHRASES[row][brief].format(size='').rstrip()}: {value.text}"
    direction = row.direction(number) or ("version" if row == GLENOID_VERSION else "glenoid")
    return _PHRASES[row][brief].format(size=row.size(number, value.uncertainty), direction=direction)
