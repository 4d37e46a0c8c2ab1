"""Which report a new one replaces."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from sr_templates.kinds import PROCEDURES, SOP_CLASSES, ResultKind
from sr_templates.uids import derive_uid

if TYPE_CHECKING:
    from pydicom import Dataset

_DATETIME = "%Y%m%d%H%M%S"


@dataclass(frozen=True)
class IssuedReport:
    """What must be kept of a report for a later one to name it. `created` is YYYYMMDDHHMMSS.

    `withdrawn` has the UIDs of the study's results that have been withdrawn, which are never used again.
    `order` is a digest of the accession number, which can be kept after retention has deleted the number.
    """

    kind: str
    series_uid: str
    sop_instance_uid: str
    created: str
    withdrawn: Collection[str] = ()
    verified: bool = False
    order: str = ""

    @property
    def created_at(self) -> datetime:
        return datetime.strptime(self.created, _DATETIME)


@dataclass(frozen=True)
class Revision:
    """The UIDs and time of a report, and the report before it."""

    uid: str
    series_uid: str
    created_at: datetime
    replaces: IssuedReport | None


def issued_report(ds: "Dataset") -> IssuedReport | None:
    if ds.SOPClassUID != SOP_CLASSES[ResultKind.REPORT]:
        return None
    stated = {
        code.CodeValue
        for item in ds.get("ContentSequence", ())
        for code in item.get("ConceptCodeSequence", ())
    }
    kind = next((kind for kind, (value, *_) in PROCEDURES.items() if value in stated), "ct")
    created = f"{ds.ContentDate}{ds.ContentTime}"[:14]
    return IssuedReport(
        kind,
        str(ds.SeriesInstanceUID),
        str(ds.SOPInstanceUID),
        created,
        verified=ds.get("VerificationFlag") == "VERIFIED",
        order=derive_uid(str(ds.StudyInstanceUID), str(ds.get("AccessionNumber", ""))),
    )


def unused_uid(uid: str, issued: Sequence[IssuedReport]) -> str:
    """This UID, or else the first that follows from it and has not been withdrawn."""
    while any(uid in report.withdrawn for report in issued):
        uid = derive_uid(uid, "again")
    return uid


def next_revision(
    subject: object, content: object, issued: Sequence[IssuedReport], now: datetime
) -> Revision:
    """The subject's latest revision again if it has this content, or else a new one that replaces it.

    A UID covers the predecessor too, so a result that changes and changes back is a third report, and not a
    copy of the first that the PACS would drop. A series UID covers the subject, which tells its reports from
    those of another patient or modality without anything about the patient being stored.
    """
    history = [r for r in issued if r.series_uid == derive_uid(subject, r.sop_instance_uid)]

    def following(earlier: Sequence[IssuedReport], created_at: datetime) -> Revision:
        last = earlier[-1] if earlier else None
        uid = derive_uid(subject, content, last and last.sop_instance_uid)
        return Revision(uid, derive_uid(subject, uid), created_at, last)

    if history and history[-1].sop_instance_uid not in history[-1].withdrawn:
        latest = following(history[:-1], history[-1].created_at)
        if latest.uid == history[-1].sop_instance_uid:
            return latest
    return following(history, now)
