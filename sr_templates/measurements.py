"""A finding's values as the content items of a report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from pipelines.catalogue import reported
from pipelines.catalogue.measurement import RATIO, SIGN, Unit
from pipelines.findings import Finding, Value
from sr_templates import codes, wording
from sr_templates.datasets import put
from sr_templates.references import Reference


@dataclass
class Content:
    """What findings add to a result set: derived objects, and the report's groups and further containers."""

    objects: list[Dataset] = field(default_factory=list)
    groups: list[Dataset] = field(default_factory=list)
    containers: list[Dataset] = field(default_factory=list)


def numbers(values: Iterable[Value], *at: sr.CoordinatesForMeasurement) -> list[sr.Measurement]:
    """Each value, followed by its interval."""
    items = []
    for value in numeric(values):
        items.append(_number(codes.name_of(value), value.number or 0, value.measurement.unit, at))
        if value.uncertainty is not None:
            items.append(_number(codes.interval_of(value), value.uncertainty, value.measurement.unit))
    return items


def numeric(values: Iterable[Value]) -> list[Value]:
    return [each for each in reported(values) if each.number is not None and each.measurement.unit != SIGN]


def signs(values: Iterable[Value]) -> list[sr.QualitativeEvaluation]:
    return [
        sr.QualitativeEvaluation(codes.name_of(each), codes.SIGNS[None if each.reason else bool(each.number)])
        for each in reported(values)
        if each.measurement.unit == SIGN and (not each.reason or each.reason.code == "indeterminate")
    ]


def _number(
    name: Code, number: float, unit: Unit, at: Sequence[sr.CoordinatesForMeasurement] = ()
) -> sr.Measurement:
    rounded = round(float(number), 3) if unit.ucum == RATIO.ucum else round(float(unit.scale * number), 1)
    return sr.Measurement(name, rounded, Code(unit.ucum, "UCUM", unit.name), referenced_coordinates=at)


def container(name: Code, children: Sequence[Dataset]) -> Dataset:
    item = sr.ContainerContentItem(name, is_content_continuous=False, relationship_type="CONTAINS")
    return put(item, ContentSequence=children)


def source_image(instance: Reference) -> sr.SourceImageForRegion:
    return sr.SourceImageForRegion(instance.sop_class_uid, instance.sop_instance_uid)


def finding_site(place: Code, finding: Finding) -> sr.FindingSite:
    side = wording.known_side(finding)
    return sr.FindingSite(place, codes.LATERALITIES[side] if side else None)
