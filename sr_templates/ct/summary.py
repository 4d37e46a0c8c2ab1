"""A shoulder on CT as a radiologist would dictate it: the muscles, the tangent sign, the glenoid."""

from collections.abc import Iterator

from pipelines.catalogue.ct import (
    ATROPHY,
    DEGENERATION,
    DETECTION_LIMITS,
    FAT_FRACTION,
    FAT_FRACTION_3D,
    FATTY_INFILTRATION,
    SECONDARY_BONE,
    TANGENT_SIGN,
)
from pipelines.catalogue.measurement import Measurement
from pipelines.findings import CuffFinding, Muscle
from sr_templates.ct import glenoid
from sr_templates.statements import Rank, Statement, listed
from sr_templates.wording import phrase

# A part of a muscle's degeneration is named from this share of it.
NAMED_PART = 0.33
# A fat fraction this far above the degeneration shows fat that is too fine to see.
FINE_FAT = 0.1


def statements(finding: CuffFinding) -> Iterator[Statement]:
    """The most affected muscle comes first. What was not measured is never among what was not detected."""
    yield from (Statement(Rank.INJURY, phrase(injury)) for injury in finding.injuries)
    affected = [muscle for muscle in Muscle if _detected(finding, muscle)]
    affected.sort(key=lambda muscle: -max(finding.number(row, muscle) or 0 for row in DETECTION_LIMITS))
    yield from (_affected(finding, muscle) for muscle in affected)
    if affected and finding.thresholds.remaining_muscle == "largest_island":
        yield Statement(Rank.ABNORMAL, "atrophy by the largest island rule")
    yield from _not_detected(finding, [muscle for muscle in Muscle if muscle not in affected])
    yield from _not_measured(finding)
    yield from _tangent_sign(finding)
    yield from glenoid.statements(finding)


def _detected(finding: CuffFinding, muscle: Muscle) -> list[Measurement]:
    return [row for row, limit in DETECTION_LIMITS.items() if (finding.number(row, muscle) or 0) >= limit]


def _affected(finding: CuffFinding, muscle: Muscle) -> Statement:
    def number(row: Measurement) -> float:
        return finding.number(row, muscle) or 0

    def named(row: Measurement) -> str:
        return f"{phrase(row.label)} {finding.value(row, muscle).text}"

    first, *others = _detected(finding, muscle)
    text = brief = f"{muscle.label} {named(first)}"
    if first is DEGENERATION:
        parts = sorted((ATROPHY, FATTY_INFILTRATION, SECONDARY_BONE), key=number, reverse=True)
        large = [phrase(row.label) for row in parts if number(row) >= NAMED_PART * number(first)]
        text += f", {'mostly' if len(large) == 1 else 'from'} {listed(large)}"
        if fatter := [row for row in others if number(row) > number(first) + FINE_FAT]:
            text += f"; {named(fatter[0])}"
    return Statement(Rank.ABNORMAL, text, brief)


def _has_fat_fraction(finding: CuffFinding, muscle: Muscle) -> bool:
    return any(finding.number(row, muscle) is not None for row in (FAT_FRACTION, FAT_FRACTION_3D))


def _not_detected(finding: CuffFinding, muscles: list[Muscle]) -> Iterator[Statement]:
    both = [muscle for muscle in muscles if finding.number(DEGENERATION, muscle) is not None]
    fat_only = [muscle for muscle in muscles if muscle not in both and _has_fat_fraction(finding, muscle)]
    for what, some in (("atrophy or fat", both), ("fat", fat_only)):
        if some:
            yield Statement(Rank.OTHER, f"{what}: none detected in {_names(some)}", "")


def _not_measured(finding: CuffFinding) -> Iterator[Statement]:
    lacking = [muscle for muscle in Muscle if finding.number(DEGENERATION, muscle) is None]
    if fat_only := [muscle for muscle in lacking if _has_fat_fraction(finding, muscle)]:
        yield Statement(Rank.OTHER, f"atrophy not measured in {_names(fat_only)}")
    if wholly := [muscle for muscle in lacking if muscle not in fat_only]:
        yield Statement(Rank.OTHER, f"{_names(wholly)} not measured")


def _tangent_sign(finding: CuffFinding) -> Iterator[Statement]:
    sign = finding.value(TANGENT_SIGN, Muscle.SUPRASPINATUS)
    if sign.number:
        yield Statement(Rank.ABNORMAL, "tangent sign positive")
    elif sign.number is not None:
        yield Statement(Rank.OTHER, "tangent sign negative", "")
    elif sign.reason and sign.reason.code == "indeterminate":
        yield Statement(Rank.OTHER, "tangent sign indeterminate", "")


def _names(muscles: list[Muscle]) -> str:
    return "the rotator cuff" if len(muscles) == len(Muscle) else listed([muscle.label for muscle in muscles])
