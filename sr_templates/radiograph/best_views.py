"""The PACS gets each shoulder's best view, and one sentence that names its other views."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pipelines.catalogue import has_reported_numbers, reported
from pipelines.catalogue.radiograph import OBLIQUITY
from pipelines.catalogue.views import abnormality, by_shoulder
from pipelines.findings import Declined, Finding, as_declined
from sr_templates import wording


def best_views(findings: Sequence[Finding]) -> list[tuple[Finding, str]]:
    """Values for research only are removed. A view with nothing else to say is reported as declined."""
    return [(_for_pacs(best), _named(others)) for best, *others in by_shoulder(findings)]


def _for_pacs(finding: Finding) -> Finding:
    if isinstance(finding, Declined):
        return finding
    if has_reported_numbers(finding.values) or abnormality(finding) or finding.reason is None:
        return replace(finding, values=tuple(reported(finding.values)))
    return as_declined(finding, finding.reason)


def _named(views: Sequence[Finding]) -> str:
    counts = Counter(map(_name, views))
    names = [name if count == 1 else f"{name} ({count} images)" for name, count in counts.items()]
    return f"Other views, not used: {', '.join(names)}." if names else ""


def _name(finding: Finding) -> str:
    if isinstance(finding, Declined):
        return wording.VIEWS.get(finding.view, "image that could not be read")
    obliquity = finding.number(OBLIQUITY)
    return "AP view" if obliquity is None else f"AP view about {obliquity:.0f}° from a true AP"
