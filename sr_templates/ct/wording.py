"""The sentences of a CT's report and picture."""

from collections.abc import Iterator, Sequence

from pipelines.catalogue import reported
from pipelines.catalogue.ct import (
    DETECTION_LIMITS,
    GLENOID_INCLINATION,
    GLENOID_VERSION,
    OCCUPATION_RATIO,
    TANGENT_SIGN,
)
from pipelines.findings import CuffFinding, Finding, Measured, Muscle, Thresholds, Value
from sr_templates.wording import phrase, shoulder_name

DEFINITIONS = (
    "Ratios are shares of the premorbid outline, the space that the muscle filled when healthy, on the "
    "sagittal-oblique section through the spinoglenoid notch. Degeneration is the sum of atrophy, fatty "
    "infiltration and secondary bone."
)


def comments(findings: Sequence[Finding], limits: Thresholds | None) -> Iterator[str]:
    """`limits` are for the report of a CT that was declined."""
    measured = [finding for finding in findings if isinstance(finding, CuffFinding)]
    if measured:
        yield f"{DEFINITIONS} {thresholds(measured[0].thresholds)}"
        yield detection_limits()
    elif limits:
        yield thresholds(limits)
    for finding in measured:
        for words in y_view_sentences(finding):
            yield f"{shoulder_name(finding)}: {words}"
    values = (value for finding in measured for value in bone_values(finding))
    if rows := dict.fromkeys(value.measurement for value in values if not value.reason):
        yield " ".join(f"{row.label}: {phrase(row.definition)}" for row in rows)


def detection_limits() -> str:
    limits = [f"{phrase(row.label)} is under {row.text(limit)}" for row, limit in DETECTION_LIMITS.items()]
    return f'"None detected" means that {listed(limits)}, which healthy muscles can read too.'


def y_view_sentences(finding: Measured) -> Iterator[str]:
    occupation, sign = (finding.value(row, Muscle.SUPRASPINATUS) for row in (OCCUPATION_RATIO, TANGENT_SIGN))
    if occupation.number is not None:
        yield (
            f"On the Y view, the occupation ratio of supraspinatus is {occupation.text} "
            f"and the tangent sign is {'indeterminate' if sign.number is None else sign.text}."
        )


def bone_sentences(finding: Measured) -> Iterator[str]:
    if values := [value for value in bone_values(finding) if not value.reason]:
        yield f"{sentence(', '.join(map(bone_phrase, values)))}."
    elif finding.value(GLENOID_VERSION).reason:
        yield "Glenoid not measured."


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


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(words: str) -> str:
    return words[:1].upper() + words[1:]


def thresholds(limits: Thresholds) -> str:
    return f"Fat is below {limits.fat_below_hu:g} HU, and bone is above {limits.bone_above_hu:g} HU."
