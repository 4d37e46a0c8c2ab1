"""The sentences of a CT's report and picture."""

from collections.abc import Iterator, Sequence

from pipelines.catalogue import reported
from pipelines.catalogue.ct import (
    DEGENERATION,
    GLENOID_INCLINATION,
    GLENOID_VERSION,
    OCCUPATION_RATIO,
    RATIOS,
    TANGENT_SIGN,
)
from pipelines.findings import CuffFinding, Finding, Measured, Muscle, Thresholds, Value
from sr_templates.wording import phrase, shoulder_name

DEFINITIONS = (
    "Ratios are shares of the premorbid outline, the space that the muscle filled when healthy, on the "
    "sagittal-oblique section through the spinoglenoid notch. Degeneration is the sum of atrophy, fatty "
    "infiltration and secondary bone."
)


def summary(finding: Measured, alone: bool) -> list[str]:
    """`alone` means that no other shoulder is summarised, which leaves room for a second sentence."""
    numbers = {muscle: finding.number(DEGENERATION, muscle) for muscle in Muscle}
    values = [
        f"{m.label} {'not measured' if n is None else DEGENERATION.text(n)}" for m, n in numbers.items()
    ]
    sentences = [
        f"{shoulder_name(finding)}, rotator cuff degeneration as a share of premorbid muscle area: "
        f"{', '.join(values)}."
    ]
    if alone and (measured := {muscle: n for muscle, n in numbers.items() if n is not None}):
        worst = max(measured, key=measured.__getitem__)
        *first, last = (
            f"{phrase(row.label)} {row.text(finding.number(row, worst) or 0)}" for row in RATIOS[:-1]
        )
        sentences.append(f"The highest value, in {worst.label}, comprises {', '.join(first)} and {last}.")
    return sentences


def comments(findings: Sequence[Finding], limits: Thresholds | None) -> Iterator[str]:
    """`limits` are for the report of a CT that was declined."""
    measured = [finding for finding in findings if isinstance(finding, CuffFinding)]
    if measured:
        yield f"{DEFINITIONS} {thresholds(measured[0].thresholds)}"
    elif limits:
        yield thresholds(limits)
    for finding in measured:
        if sentences := further_values(finding):
            yield f"{shoulder_name(finding)}: {' '.join(sentences)}"


def further_values(finding: CuffFinding) -> list[str]:
    """A sentence on the Y view and one on the bones, where they were measured."""
    sentences = []
    occupation, sign = (finding.value(row, Muscle.SUPRASPINATUS) for row in (OCCUPATION_RATIO, TANGENT_SIGN))
    if occupation.number is not None:
        sentences.append(
            f"On the Y view, the occupation ratio of supraspinatus is {occupation.text} "
            f"and the tangent sign is {'indeterminate' if sign.number is None else sign.text}."
        )
    bones = (each for each in reported(finding.values) if each.measurement.group.read_on == "bone")
    if phrases := [_bone_value(each, each.number) for each in bones if each.number is not None]:
        sentences.append(f"The scapula shows {', '.join(phrases)}.")
    return sentences


def _bone_value(value: Value, number: float) -> str:
    """A direction is put in words, since authors differ over its sign."""
    row, degrees = value.measurement, round(number)
    size = row.text(abs(number), value.uncertainty)
    if row is GLENOID_VERSION:
        return f"glenoid {'ante' if degrees > 0 else 'retro' if degrees < 0 else ''}version {size}"
    if row is GLENOID_INCLINATION:
        return f"{'inferior' if degrees < 0 else 'superior'} glenoid inclination {size}"
    return f"{phrase(row.label)} {value.text}"


def thresholds(limits: Thresholds) -> str:
    return f"Fat is below {limits.fat_below_hu:g} HU, and bone is above {limits.bone_above_hu:g} HU."
