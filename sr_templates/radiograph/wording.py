"""The sentences of a radiograph's report and picture."""

from collections.abc import Iterator, Sequence

from pipelines.catalogue import reported
from pipelines.catalogue.radiograph import CSA
from pipelines.findings import Finding, Measured, Thresholds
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
MAGNIFIED = "It is measured at the detector, where the beam has enlarged it."


def summary(finding: Measured, alone: bool) -> list[str]:
    values = (each for each in reported(finding.values) if each.number is not None)
    phrases = (f"{phrase(value.measurement.label)} {value_text(value)}" for value in values)
    return [f"{shoulder_name(finding)}: {', '.join(phrases)}."]


def comments(findings: Sequence[Finding], limits: Thresholds | None) -> Iterator[str]:
    if any(isinstance(finding, Measured) and finding.number(CSA) is not None for finding in findings):
        yield GROUP_MEANS
