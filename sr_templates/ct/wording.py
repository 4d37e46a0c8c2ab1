"""The sentences of a CT's report and picture."""

from collections.abc import Iterator, Sequence

from pipelines.catalogue.ct import (
    DETECTION_LIMITS,
    OCCUPATION_RATIO,
    TANGENT_SIGN,
)
from pipelines.findings import CuffFinding, Finding, Measured, Muscle, Thresholds
from sr_templates.statements import listed
from sr_templates.wording import phrase, shoulder_name

DEFINITIONS = (
    "Ratios are shares of the premorbid outline, the space that the muscle filled when healthy, on the "
    "sagittal-oblique section through the spinoglenoid notch."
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


def thresholds(limits: Thresholds) -> str:
    return f"Fat is below {limits.fat_below_hu:g} HU, and bone is above {limits.bone_above_hu:g} HU."
