"""How often the node measures, and what the hospital's readers make of its numbers."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.orm import Session

from node.analysis.stored_finding import StoredFinding
from node.records.tables import StoredReview, Study, StudyState
from node.site import Site
from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.measurement import SIGN, Measurement
from pipelines.catalogue.radiograph import PROJECTED_ACROMION_INDEX, PROJECTED_CSA

STATUSES = ("measured", "partial", "declined")
VERDICTS = ("accepted", "corrected", "rejected")
UNKNOWN_SCANNER = "Unknown"
# Limits of agreement from fewer values say more about chance than about the node.
_FEWEST_FOR_LIMITS = 10
# No report has these, but on an ordinary AP they are all that a reader's landmarks change.
_AS_PROJECTED = (PROJECTED_CSA, PROJECTED_ACROMION_INDEX)


@dataclass
class Agreement:
    """One measurement's reviewed values, in the unit that is shown.

    An untouched proposal agrees with itself whatever its error, so it is kept out of every figure.
    """

    changed: list[tuple[float, float]] = field(default_factory=list)
    untouched: list[float] = field(default_factory=list)
    added: int = 0

    @property
    def differences(self) -> list[float]:
        return [automatic - reviewed for automatic, reviewed in self.changed]

    @property
    def bias(self) -> float:
        return statistics.fmean(self.differences)

    @property
    def mean_absolute_difference(self) -> float:
        return statistics.fmean(map(abs, self.differences))

    @property
    def limits(self) -> tuple[float, float] | None:
        """Bland and Altman's 95% limits of agreement."""
        if len(self.changed) < _FEWEST_FOR_LIMITS:
            return None
        half = 1.96 * statistics.stdev(self.differences)
        return self.bias - half, self.bias + half


@dataclass
class Quality:
    """Each tally counts findings by what the node made of them, and again by the reader's verdict."""

    total: Counter[str] = field(default_factory=Counter)
    months: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    scanners: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    reasons: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    agreements: dict[Measurement, Agreement] = field(default_factory=lambda: defaultdict(Agreement))

    def count(self, month: str, scanner: str, *outcomes: str) -> None:
        for tally in (self.total, self.months[month], self.scanners[scanner or UNKNOWN_SCANNER]):
            tally.update(outcomes)

    def count_reason(self, kind: str, status: str, reason: str | None) -> None:
        """Reasons that differ only in their figures are one reason."""
        if status != "measured" and reason:
            self.reasons[kind, status, re.sub(r"(?<![\w.])[-−]?\d+(\.\d+)*(?![\dD])", "…", reason)] += 1

    def compare(self, automatic: StoredFinding, reviewed: StoredFinding, moved: Collection[str]) -> None:
        """`moved` names the marks that the reader moved, which on CT are muscles."""
        proposals = {value.column: value.number for value in automatic.values}
        for value in reviewed.values:
            row, proposal = value.measurement, proposals.get(value.column)
            is_wanted = row.code or (row in _AS_PROJECTED and reviewed.status != "measured")
            if value.number is None or not is_wanted or row.unit == SIGN:
                continue
            agreement, number = self.agreements[row], row.unit.scale * value.number
            if proposal is None:
                agreement.added += 1
            # Moving one landmark has every number computed again, which may change digits not shown.
            elif (
                value.muscle not in moved and abs(row.unit.scale * proposal - number) < 10**-row.decimals / 2
            ):
                agreement.untouched.append(number)
            else:
                agreement.changed.append((row.unit.scale * proposal, number))

    def compared(self) -> Iterator[tuple[str, Measurement, Agreement]]:
        for kind, rows in CATALOGUE.items():
            yield from ((kind, row, self.agreements[row]) for row in rows if row in self.agreements)


def quality_of(site: Site, months: int | None, scanner: str | None = None) -> Quality:
    """Of the studies received in this many calendar months, the present one included, or of all."""
    # A withdrawn study's images are counted under the patient that they were corrected to.
    wanted: list[ColumnElement[bool]] = [Study.state.not_in([StudyState.WITHDRAWN, StudyState.CONFLICT])]
    if months:
        year, month = divmod(12 * date.today().year + date.today().month - months, 12)
        wanted.append(Study.received_at >= datetime(year, month + 1, 1).timestamp())
    if scanner:
        wanted.append(Study.scanner == ("" if scanner == UNKNOWN_SCANNER else scanner))
    place = (func.strftime("%Y-%m", Study.received_at, "unixepoch", "localtime"), Study.scanner)
    quality = Quality()
    with site.database.reading() as session:
        for month_name, scanner_name, kind, status, reason in _unreviewed(session, place, wanted):
            quality.count(month_name, scanner_name, status)
            quality.count_reason(kind, status, reason)
        reviews = select(*place, StoredReview).join_from(StoredReview, Study)
        for month_name, scanner_name, review in session.execute(reviews.where(StoredReview.current, *wanted)):
            automatic = review.automatic
            # An image of another body part is signed with its study's shoulders.
            if not review.reviewed.shows_shoulder:
                continue
            quality.count(month_name, scanner_name, automatic.status)
            quality.count_reason(review.kind, automatic.status, automatic.reason)
            if _judges_numbers(review):
                quality.count(month_name, scanner_name, review.verdict)
                quality.compare(automatic, review.reviewed, review.changes.get("shapes", ()))
    return quality


def _judges_numbers(review: StoredReview) -> bool:
    """A verdict on a study also signs its declined and unused views, whose numbers nobody has judged."""
    before, after = review.automatic, review.reviewed
    if review.verdict == "corrected":
        return after.status != "declined"
    return before.status != "declined" and (before.best_view is not False or after.status == "measured")


def _unreviewed(session: Session, place: Sequence[Any], wanted: Sequence[ColumnElement[bool]]) -> Any:
    """SQLite picks the few keys out of the findings, whose outlines would take Python much longer to load."""
    finding = func.json_each(Study.findings).table_valued("value")
    kind, status, reason, review, shoulder = (
        func.json_extract(finding.c.value, f"$.{key}")
        for key in ("kind", "status", "reason", "review", "shows_shoulder")
    )
    rows = select(*place, kind, status, reason).join_from(Study, finding, true())
    return session.execute(rows.where(*wanted, review.is_(None), func.coalesce(shoulder, 1) == 1))
