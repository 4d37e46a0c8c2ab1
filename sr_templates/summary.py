"""A few sentences to paste into a dictation, with what is abnormal first."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pipelines.catalogue.views import INJURIES
from pipelines.findings import Declined, Finding, Kind, Measured
from sr_templates import wording
from sr_templates.ct import summary as ct
from sr_templates.radiograph import wording as radiograph
from sr_templates.statements import Statement, sentence

MOST_WORDS = 60
_STATEMENTS: Mapping[Kind, Callable[[Any], Iterable[Statement]]] = {
    "ct": ct.statements,
    "radiograph": radiograph.statements,
}


def summarize(findings: Sequence[Finding]) -> str:
    """The findings of each shoulder, and a sentence on how far to trust them. All are of one kind."""
    shown = _headlines(findings)
    closing = wording.short_notice(*findings)
    if any(wording.cautions(finding) for finding in shown):
        closing += "; subject to the cautions in the measurement report"
    return " ".join([*map(summary_of, shown), f"{closing}."])


def summary_of(finding: Finding) -> str:
    """One shoulder's sentences, spelt as the report has them."""
    return wording.without_symbols(" ".join(sentences(finding)))


def sentences(finding: Finding) -> list[str]:
    """One shoulder's summary. The last statements are shortened and then left out, until it fits."""
    name = wording.shoulder_name(finding)
    ranked = [] if isinstance(finding, Declined) else statements(finding)
    if finding.reason and not ranked:
        why = wording.phrase(finding.reason)
        if finding.reason.code in INJURIES:
            return [sentence(f"{name}: {why}"), "Not measured."]
        return [sentence(f"{name} not measured: {why}")]
    texts = [each.text for each in ranked]
    for place, each in reversed(list(enumerate(ranked))):
        if each.brief is not None and _word_count(name, *texts) > MOST_WORDS:
            texts[place] = each.brief
    texts = [text for text in texts if text]
    while len(texts) > 2 and _word_count(name, *texts) > MOST_WORDS:
        texts[-2:] = ["more in the measurements"]
    first, *rest = texts or ["nothing measured"]
    return [sentence(text) for text in (f"{name}: {first}", *rest)]


def statements(finding: Measured) -> list[Statement]:
    return sorted(_STATEMENTS[finding.kind](finding), key=lambda each: each.rank)


def _word_count(*texts: str) -> int:
    return len(wording.without_symbols(" ".join(texts)).split())


def _headlines(findings: Sequence[Finding]) -> list[Finding]:
    """Every measurement, and one reason for each side without any. An AP view's reason says the most."""
    shown: list[Finding] = [finding for finding in findings if not isinstance(finding, Declined)]
    declined = [finding for finding in findings if isinstance(finding, Declined)]
    for finding in sorted(declined, key=lambda finding: (finding.view != "ap", finding.side is None)):
        if not shown or (finding.side and all(other.side not in (finding.side, None) for other in shown)):
            shown.append(finding)
    return shown
