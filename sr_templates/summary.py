"""A few sentences to paste into a dictation."""

from collections.abc import Sequence

from pipelines.findings import Declined, Finding
from sr_templates import wording
from sr_templates.modalities import MODALITIES


def summarize(findings: Sequence[Finding]) -> str:
    """The findings of each shoulder, and a sentence on how far to trust them. All are of one kind."""
    shown = _headlines(findings)
    sentences = [sentence for finding in shown for sentence in _sentences(finding)]
    closing = wording.short_notice(*findings)
    if any(wording.cautions(finding) for finding in shown):
        closing += "; subject to the cautions in the measurement report"
    return " ".join([*sentences, f"{closing}."])


def _headlines(findings: Sequence[Finding]) -> list[Finding]:
    """Every measurement, and one reason for each side without any. An AP view's reason says the most."""
    shown: list[Finding] = [finding for finding in findings if not isinstance(finding, Declined)]
    declined = [finding for finding in findings if isinstance(finding, Declined)]
    for finding in sorted(declined, key=lambda finding: (finding.view != "ap", finding.side is None)):
        if not shown or (finding.side and all(other.side not in (finding.side, None) for other in shown)):
            shown.append(finding)
    return shown


def _sentences(finding: Finding) -> list[str]:
    if isinstance(finding, Declined):
        return [
            f"{wording.shoulder_name(finding)} not measured: {wording.phrase(finding.reason).rstrip('.')}."
        ]
    return MODALITIES[finding.kind].summary(finding)
