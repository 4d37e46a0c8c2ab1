"""Two or three sentences to paste into a dictation."""

import re
from collections.abc import Sequence

from pipelines.findings import AngleFinding, CuffFinding, Declined, Finding, MeasuredMuscle, Muscle, Ratios
from sr_templates import wording


def summarize(findings: Sequence[Finding]) -> str:
    """A sentence for each shoulder, and one on how far to trust them. The findings are of one kind."""
    shown = _headlines(findings)
    sentences = [_sentence(finding) for finding in shown]
    if len(shown) == 1 and isinstance(shown[0], CuffFinding):
        sentences += _most_affected(shown[0])
    closing = wording.SHORT_NOTICE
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


def _sentence(finding: Finding) -> str:
    name = wording.shoulder_name(finding)
    if isinstance(finding, Declined):
        reason = re.sub(r"^[A-Z](?=[a-z ])", lambda initial: initial[0].lower(), finding.reason)
        return f"{name} not measured: {reason.rstrip('.')}."
    if isinstance(finding, AngleFinding):
        values = [
            f"critical shoulder angle {wording.csa(finding)}",
            f"acromion index {wording.acromion_index(finding)}",
            *wording.acromiohumeral(finding),
        ]
        return f"{name}: {', '.join(values)}."
    ratios = _ratios(finding)
    values = [
        f"{m.label} {f'{ratios[m].degeneration:.0%}' if m in ratios else 'not measured'}" for m in Muscle
    ]
    return f"{name}, rotator cuff degeneration as a share of premorbid muscle area: {', '.join(values)}."


def _most_affected(finding: CuffFinding) -> list[str]:
    ratios = _ratios(finding)
    if not ratios:
        return []
    muscle, worst = max(ratios.items(), key=lambda item: item[1].degeneration)
    return [
        f"The highest value, in {muscle.label}, comprises atrophy {worst.atrophy:.0%}, fatty infiltration "
        f"{worst.fatty_infiltration:.0%} and secondary bone {worst.secondary_bone:.0%}."
    ]


def _ratios(finding: CuffFinding) -> dict[Muscle, Ratios]:
    return {m: r.ratios for m, r in finding.muscles.items() if isinstance(r, MeasuredMuscle) and r.ratios}
