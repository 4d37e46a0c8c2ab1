"""The sentences of a CT's report and picture."""

from collections.abc import Iterator, Sequence

from pipelines.catalogue.ct import DETECTION_LIMITS
from pipelines.findings import CuffFinding, Finding, Thresholds
from sr_templates.statements import listed
from sr_templates.wording import phrase

DEFINITIONS = (
    "Ratios are shares of the premorbid outline, the space that the muscle filled when healthy, on the "
    "sagittal-oblique section through the spinoglenoid notch."
)
RULES = {
    "envelope": "By that rule, fat between the pieces of a muscle is fatty infiltration.",
    "largest_island": "By that rule, muscle that fat parts from the largest piece is atrophy.",
}


def comments(findings: Sequence[Finding], limits: Thresholds | None) -> Iterator[str]:
    """`limits` are for the report of a CT that was declined."""
    measured = [finding for finding in findings if isinstance(finding, CuffFinding)]
    if measured:
        own = measured[0].thresholds
        yield f"{DEFINITIONS} {thresholds(own)} {RULES[own.remaining_muscle]}"
        yield detection_limits()
    elif limits:
        yield thresholds(limits)


def detection_limits() -> str:
    limits = [f"{phrase(row.label)} is under {row.text(limit)}" for row, limit in DETECTION_LIMITS.items()]
    return f'"None detected" means that {listed(limits)}, which healthy muscles can read too.'


def thresholds(limits: Thresholds) -> str:
    tissues = f"Fat is below {limits.fat_below_hu:g} HU, and bone is above {limits.bone_above_hu:g} HU."
    return f"{tissues} {rule(limits.remaining_muscle)}"


def rule(name: str) -> str:
    return f"Atrophy and fatty infiltration follow the {name.replace('_', ' ')} rule."
