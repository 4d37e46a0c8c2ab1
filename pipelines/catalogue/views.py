"""The order of each shoulder's radiographs, from the best view to the worst."""

from collections.abc import Iterable

from pipelines.catalogue import has_reported_numbers
from pipelines.catalogue.radiograph import OBLIQUITY
from pipelines.findings import Declined, Finding, Side


def rank(finding: Finding) -> tuple[object, ...]:
    """The best view comes first. Of those without numbers, an AP view's reason says the most."""
    if isinstance(finding, Declined):
        return 3 if finding.view == "ap" else 4, not finding.shows_shoulder, finding.source
    order = 0 if finding.status == "measured" else 1 if has_reported_numbers(finding.values) else 2
    # A reader's marks have no interval. A view of which only the side was corrected keeps its place.
    is_corrected = finding.review is not None and finding.review.verdict == "corrected"
    is_marked = is_corrected and all(value.uncertainty is None for value in finding.values)
    return order, not is_marked, finding.number(OBLIQUITY) or 0, finding.source


def by_shoulder(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Each shoulder's views, the best first. A view without a side goes with the best shoulder."""
    shoulders: dict[Side | None, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: (finding.side is None, rank(finding))):
        shoulders.setdefault(finding.side or next(iter(shoulders), None), []).append(finding)
    return list(shoulders.values())
