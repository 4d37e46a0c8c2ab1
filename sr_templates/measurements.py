"""A finding's values as the content items of a report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pydicom import Dataset

from pipelines.catalogue import reported
from pipelines.catalogue.measurement import RATIO, SIGN, Unit
from pipelines.findings import Finding, Value
from sr_templates import codes, wording
from sr_templates.codes import Code
from sr_templates.encoding import encoded
from sr_templates.items import CONTAINS, CONTEXT, MODIFIES, coded, container, content_item, text


@dataclass
class Content:
    """What findings add to a result set: derived objects, and the report's groups and further containers."""

    objects: list[Dataset] = field(default_factory=list)
    groups: list[bytes] = field(default_factory=list)
    containers: list[bytes] = field(default_factory=list)


def group(template: str, name: str, uid: str, children: Sequence[bytes]) -> bytes:
    """A measurement group that tracks something by this name and UID."""
    tracking = [
        text(codes.TRACKING_ID, name, CONTEXT),
        content_item(CONTEXT, "UIDREF", codes.TRACKING_UID, UID=uid),
    ]
    return container(codes.MEASUREMENT_GROUP, [*tracking, *children], template)


def numbers(values: Iterable[Value], *children: bytes) -> list[bytes]:
    """Each value, followed by its interval."""
    return [
        item for each in numeric(values) for item in (number(each, *children), *interval(each, *children))
    ]


def number(value: Value, *children: bytes) -> bytes:
    return _measured(codes.name_of(value), value.number or 0, value.measurement.unit, children)


def interval(value: Value, *children: bytes) -> list[bytes]:
    if value.uncertainty is None:
        return []
    return [_measured(codes.interval_of(value), value.uncertainty, value.measurement.unit, children)]


def numeric(values: Iterable[Value]) -> list[Value]:
    return [each for each in reported(values) if each.number is not None and each.measurement.unit != SIGN]


def signs(values: Iterable[Value]) -> list[bytes]:
    return [
        coded(codes.name_of(each), codes.SIGNS[None if each.reason else bool(each.number)])
        for each in reported(values)
        if each.measurement.unit == SIGN and (not each.reason or each.reason.code == "indeterminate")
    ]


def _measured(name: Code, size: float, unit: Unit, children: Sequence[bytes]) -> bytes:
    rounded = round(float(size), 3) if unit.ucum == RATIO.ucum else round(float(unit.scale * size), 1)
    units = [Code(unit.ucum, "UCUM", unit.name).encoded()]
    value = encoded(MeasurementUnitsCodeSequence=units, FloatingPointValue=rounded, NumericValue=rounded)
    return content_item(CONTAINS, "NUM", name, children, MeasuredValueSequence=[value])


def finding_site(place: Code, finding: Finding | None = None) -> bytes:
    side = finding and wording.known_side(finding)
    laterality = [coded(codes.LATERALITY, codes.LATERALITIES[side], MODIFIES)] if side else []
    return coded(codes.FINDING_SITE, place, MODIFIES, *laterality)
