"""The sentences of a radiograph's report and picture."""

from collections.abc import Iterator, Sequence

from pipelines.catalogue import reported
from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, CSA
from pipelines.catalogue.views import INJURY_ELSEWHERE, abnormality, injury
from pipelines.findings import AngleFinding, Declined, Finding, Measured, Thresholds, Value
from sr_templates.statements import Rank, Statement
from sr_templates.wording import phrase, shoulder_name, value_text

GROUP_MEANS_DEG = {"osteoarthritis": 28, "healthy": 33, "cuff tear": 38}
GROUP_MEANS_NOTE = "Group means are context, not a diagnosis."
GROUP_MEANS = (
    "Mean critical shoulder angle by group (Moor et al.): "
    + ", ".join(f"{group} {mean}°" for group, mean in GROUP_MEANS_DEG.items())
    + f". {GROUP_MEANS_NOTE} Moor took the acromion's inferolateral corner, which read 1.5° above the point "
    "used here in one small comparison."
)
NARROW_MM = 7
NARROW = f"Under {NARROW_MM} mm suggests a large cuff tear."
MAGNIFIED = "It is measured at the detector, where the beam has enlarged it."


def is_narrow(value: Value) -> bool:
    """As the number is shown, so that "7.0 mm" is never called under 7."""
    row, number = value.measurement, value.number
    return row == ACROMIOHUMERAL_DISTANCE and number is not None and round(number, row.decimals) < NARROW_MM


def statements(finding: AngleFinding) -> Iterator[Statement]:
    if reason := abnormality(finding):
        yield Statement(Rank.INJURY if injury(finding) else Rank.ABNORMAL, phrase(reason).rstrip("."))
    for caution in finding.cautions:
        if caution.code == INJURY_ELSEWHERE:
            yield Statement(Rank.ABNORMAL, phrase(caution).rstrip("."))
    others = []
    for value in reported(finding.values):
        text = f"{phrase(value.measurement.label)} {value_text(value)}"
        if is_narrow(value):
            yield Statement(Rank.ABNORMAL, f"narrow {text}; {phrase(NARROW).rstrip('.')}", f"narrow {text}")
        elif value.number is not None:
            others.append(text)
    if others:
        yield Statement(Rank.OTHER, ", ".join(others))


def comments(findings: Sequence[Finding], limits: Thresholds | None) -> Iterator[str]:
    for finding in findings:
        if isinstance(finding, AngleFinding | Declined) and finding.other_views:
            yield f"{shoulder_name(finding)}: {phrase(finding.other_views)}"
    if any(isinstance(finding, Measured) and finding.number(CSA) is not None for finding in findings):
        yield GROUP_MEANS
