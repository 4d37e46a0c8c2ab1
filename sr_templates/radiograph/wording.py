"""The sentences of a radiograph's report and picture."""

from collections.abc import Iterator, Sequence

from pipelines.catalogue import reported
from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, CSA
from pipelines.findings import AngleFinding, Declined, Finding, Measured, Thresholds
from sr_templates.statements import Rank, Statement
from sr_templates.wording import phrase, shoulder_name, value_text

GROUP_MEANS_DEG = {"osteoarthritis": 28, "healthy": 33, "cuff tear": 38}
GROUP_MEANS_NOTE = (
    "Group means are context, not a diagnosis. Moor took the acromion's inferolateral corner, which read "
    "1.5° above the point used here in one small comparison."
)
GROUP_MEANS = (
    "Mean critical shoulder angle by group (Moor et al.): "
    + ", ".join(f"{group} {mean}°" for group, mean in GROUP_MEANS_DEG.items())
    + f". {GROUP_MEANS_NOTE}"
)
NARROW_MM = 7
NARROW = f"An acromiohumeral distance under {NARROW_MM} mm suggests a large cuff tear."
MAGNIFIED = "It is measured at the detector, where the beam has enlarged it."


def statements(finding: Measured) -> Iterator[Statement]:
    values = (each for each in reported(finding.values) if each.number is not None)
    if phrases := [f"{phrase(value.measurement.label)} {value_text(value)}" for value in values]:
        yield Statement(Rank.OTHER, ", ".join(phrases))


def comments(findings: Sequence[Finding], limits: Thresholds | None) -> Iterator[str]:
    for finding in findings:
        if isinstance(finding, AngleFinding | Declined) and finding.other_views:
            yield f"{shoulder_name(finding)}: {phrase(finding.other_views)}"
    for row, context in ((CSA, GROUP_MEANS), (ACROMIOHUMERAL_DISTANCE, NARROW)):
        if any(isinstance(finding, Measured) and finding.number(row) is not None for finding in findings):
            yield context
