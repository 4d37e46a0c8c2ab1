"""The order of each shoulder's radiographs, from the best view to the worst, and what each shows."""

from collections.abc import Iterable

from pipelines.catalogue import has_reported_numbers, reported
from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, OBLIQUITY
from pipelines.findings import Declined, Finding, Reason, Side

INJURIES = {"dislocated": "a suspected dislocation", "fracture": "a suspected fracture"}
# The code of a caution on a shoulder's best view.
INJURY_ELSEWHERE = "injury_on_other_view"


def injury(finding: Finding) -> Reason | None:
    reasons = (finding.reason, *(value.reason for value in finding.values))
    return next((reason for reason in reasons if reason and reason.code in INJURIES), None)


def abnormality(finding: Finding) -> Reason | None:
    """The reason for an absent number that is a finding in itself: an injury, or a head at the acromion."""
    closed = None if isinstance(finding, Declined) else finding.value(ACROMIOHUMERAL_DISTANCE).reason
    return injury(finding) or (closed if closed and closed.code == "space_closed" else None)


def rank(finding: Finding) -> tuple[object, ...]:
    """The best view comes first: one with a CSA, with an injury, with a head at the acromion, with another
    number. Of the rest, an AP view's reason says the most."""
    is_declined = isinstance(finding, Declined)
    merits = (
        finding.status == "measured",
        injury(finding),
        abnormality(finding),
        has_reported_numbers(finding.values),
        not is_declined,
    )
    order = next((place for place, merit in enumerate(merits) if merit), len(merits))
    if isinstance(finding, Declined):
        return order, is_declined, finding.view != "ap", not finding.shows_shoulder, finding.source
    # A reader's marks have no interval. A view of which only the side was corrected keeps its place.
    is_corrected = finding.review is not None and finding.review.verdict == "corrected"
    is_marked = is_corrected and any(
        value.number is not None and value.uncertainty is None for value in reported(finding.values)
    )
    return order, is_declined, not is_marked, finding.number(OBLIQUITY) or 0, finding.source


def by_shoulder(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Each shoulder's views, the best first. A view without a side goes with the best shoulder."""
    shoulders: dict[Side | None, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: (finding.side is None, rank(finding))):
        shoulders.setdefault(finding.side or next(iter(shoulders), None), []).append(finding)
    return list(shoulders.values())
