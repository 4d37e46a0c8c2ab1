"""The glenoid's values in words."""

from collections.abc import Iterator

from pipelines.catalogue import reported
from pipelines.catalogue.ct import GLENOID_INCLINATION, GLENOID_VERSION
from pipelines.findings import Measured, Value
from sr_templates.statements import Rank, Statement
from sr_templates.wording import phrase


def statements(finding: Measured) -> Iterator[Statement]:
    if values := [value for value in bone_values(finding) if not value.reason]:
        yield from (Statement(Rank.OTHER, bone_phrase(value), "") for value in values)
    elif finding.value(GLENOID_VERSION).reason:
        yield Statement(Rank.OTHER, "glenoid not measured")


def bone_values(finding: Measured) -> list[Value]:
    return [value for value in reported(finding.values) if value.measurement.group.read_on == "bone"]


def bone_phrase(value: Value) -> str:
    """A direction is put in words, since authors differ over its sign."""
    row, number = value.measurement, value.number or 0
    degrees, size = round(number), row.text(abs(number), value.uncertainty)
    if row == GLENOID_VERSION:
        return f"glenoid {'ante' if degrees > 0 else 'retro' if degrees < 0 else ''}version {size}"
    if row == GLENOID_INCLINATION:
        return f"{'superior ' if degrees > 0 else 'inferior ' if degrees < 0 else ''}inclination {size}"
    return f"{phrase(row.label)} {value.text}"
