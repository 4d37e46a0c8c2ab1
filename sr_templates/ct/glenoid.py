"""The glenoid's values in words."""

from collections.abc import Iterator

from pipelines.catalogue import reported
from pipelines.catalogue.ct import CSA_ON_CT, GLENOID_INCLINATION, GLENOID_VERSION, HUMERAL_SUBLUXATION
from pipelines.findings import Measured, Value
from sr_templates.statements import Rank, Statement

# About two standard deviations round our healthy shoulders' means. They order a summary, and are not shown.
_USUAL = {
    GLENOID_VERSION: (-10, 10),
    GLENOID_INCLINATION: (-4, 21),
    HUMERAL_SUBLUXATION: (0.35, 0.62),
    CSA_ON_CT: (26, 37),
}


def statements(finding: Measured) -> Iterator[Statement]:
    for row, (low, high) in _USUAL.items():
        value = finding.value(row)
        if value.number is None:
            if value.reason and row == GLENOID_VERSION:
                yield Statement(Rank.OTHER, "glenoid not measured")
        elif low <= value.number < high:
            yield Statement(Rank.OTHER, bone_phrase(value), "")
        else:
            yield Statement(Rank.ABNORMAL, bone_phrase(value), bone_phrase(Value(row, value.number)))


def bone_values(finding: Measured) -> list[Value]:
    return [value for value in reported(finding.values) if value.measurement.group.read_on == "bone"]


def bone_phrase(value: Value) -> str:
    row, number = value.measurement, value.number or 0
    size, direction = row.size(number, value.uncertainty), row.direction(number)
    return {
        GLENOID_VERSION: f"glenoid {direction or 'version'} {size}",
        GLENOID_INCLINATION: f"{direction or 'glenoid'} inclination {size}",
        HUMERAL_SUBLUXATION: f"{size} of the head lies behind the scapular plane",
        CSA_ON_CT: f"critical shoulder angle {size}",
    }[row]
