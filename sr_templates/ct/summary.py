"""A shoulder on CT as a radiologist would dictate it: the muscles, the tangent sign, the glenoid."""

from collections.abc import Iterator

from pipelines.catalogue.ct import (
    DEGENERATION,
    DETECTION_LIMITS,
    FAT_FRACTION,
    FAT_FRACTION_3D,
    RATIOS,
    TANGENT_SIGN,
)
from pipelines.catalogue.measurement import Measurement
from pipelines.findings import Measured, Muscle
from sr_templates.ct.wording import bone_sentences, listed, sentence
from sr_templates.wording import phrase, shoulder_name

# A smaller part of a muscle's degeneration is not named.
LEAST_PART = 0.03


def summary(finding: Measured) -> list[str]:
    """The most affected muscle comes first. What was not measured is never among what was not detected."""
    affected = [
        muscle for muscle in Muscle if any(_is_detected(finding, row, muscle) for row in DETECTION_LIMITS)
    ]
    affected.sort(key=lambda muscle: -max(finding.number(row, muscle) or 0 for row in DETECTION_LIMITS))
    first, *rest = [
        *(_affected(finding, muscle) for muscle in affected),
        *_not_detected(finding, [muscle for muscle in Muscle if muscle not in affected]),
        *_not_measured(finding),
        *_tangent_sign(finding),
    ]
    return [
        f"{shoulder_name(finding)}: {first}.",
        *(f"{sentence(each)}." for each in rest),
        *bone_sentences(finding),
    ]


def _is_detected(finding: Measured, row: Measurement, muscle: Muscle) -> bool:
    return (finding.number(row, muscle) or 0) >= DETECTION_LIMITS[row]


def _affected(finding: Measured, muscle: Muscle) -> str:
    def named(row: Measurement) -> str:
        return f"{phrase(row.label)} {row.text(finding.number(row, muscle) or 0)}"

    totals = [row for row in (DEGENERATION, FAT_FRACTION) if finding.number(row, muscle) is not None]
    if _is_detected(finding, FAT_FRACTION_3D, muscle) and not _is_detected(finding, FAT_FRACTION, muscle):
        totals.append(FAT_FRACTION_3D)
    parts = [named(row) for row in RATIOS[:-1] if (finding.number(row, muscle) or 0) >= LEAST_PART]
    shows = listed(parts) if _is_detected(finding, DEGENERATION, muscle) else "fat"
    return f"{muscle.label} shows {shows} ({', '.join(map(named, totals))})"


def _has_fat_fraction(finding: Measured, muscle: Muscle) -> bool:
    return any(finding.number(row, muscle) is not None for row in (FAT_FRACTION, FAT_FRACTION_3D))


def _not_detected(finding: Measured, muscles: list[Muscle]) -> Iterator[str]:
    both = [muscle for muscle in muscles if finding.number(DEGENERATION, muscle) is not None]
    fat_only = [muscle for muscle in muscles if muscle not in both and _has_fat_fraction(finding, muscle)]
    sought = [
        f"{what} in {_names(some)}" for what, some in (("atrophy or fat", both), ("fat", fat_only)) if some
    ]
    if sought:
        yield f"{', and '.join(sought)}: none detected"


def _not_measured(finding: Measured) -> Iterator[str]:
    lacking = [muscle for muscle in Muscle if finding.number(DEGENERATION, muscle) is None]
    if fat_only := [muscle for muscle in lacking if _has_fat_fraction(finding, muscle)]:
        yield f"atrophy not measured in {_names(fat_only)}"
    if wholly := [muscle for muscle in lacking if muscle not in fat_only]:
        yield f"{_names(wholly)} not measured"


def _tangent_sign(finding: Measured) -> Iterator[str]:
    sign = finding.value(TANGENT_SIGN, Muscle.SUPRASPINATUS)
    if sign.number is not None:
        yield f"tangent sign {sign.text}"
    elif sign.reason and sign.reason.code == "indeterminate":
        yield "tangent sign indeterminate"


def _names(muscles: list[Muscle]) -> str:
    return "the rotator cuff" if len(muscles) == len(Muscle) else listed([muscle.label for muscle in muscles])
