"""The schema. Times are seconds since the epoch. A change here needs a migration.

The columns are facts, which events store, except for those marked as derived. Only `lifecycle.reconcile`
sets those, so that they can be searched and counted.
"""

from enum import StrEnum
from typing import TYPE_CHECKING, Any

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from node.records.finding_column import FindingColumn

if TYPE_CHECKING:
    from node.analysis.stored_finding import StoredFinding
else:
    StoredFinding = Any  # SQLAlchemy evaluates the annotations, and the class would load numpy.

SCHEMA_VERSION = "0004"
LARGEST_ID = 2**63 - 1
NOTE = "note"


class Progress(StrEnum):
    """How far the node has got with the images that a study has now."""

    DUE = "due"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    DISCARDED = "discarded"


class StudyState(StrEnum):
    RECEIVING = "receiving"
    WAITING = "waiting"
    MEASURING = "measuring"
    MEASURED = "measured"
    DECLINED = "declined"
    NO_SHOULDER = "no_shoulder"
    WITHDRAWN = "withdrawn"
    CONFLICT = "conflict"
    FAILED = "failed"
    DISCARDED = "discarded"


class DeliveryState(StrEnum):
    """A failed delivery is still retried. A refused one is not."""

    PENDING = "pending"
    FAILED = "failed"
    UNCONFIRMED = "unconfirmed"
    DELIVERED = "delivered"
    REFUSED = "refused"
    CANCELLED = "cancelled"


class Fault(StrEnum):
    """Why the last attempt at a delivery failed."""

    UNREACHABLE = "unreachable"
    UNANSWERED = "unanswered"  # The destination may have stored it.
    BUSY = "busy"
    REFUSED = "refused"
    REFUSED_FINALLY = "refused_finally"
    NOT_COMMITTED_YET = "not_committed_yet"
    NOTHING_TO_REJECT = "nothing_to_reject"  # A note lists an object that the archive does not show.
    DAMAGED = "damaged"  # The node's own file of the result is damaged or missing.


IN_PROGRESS = (StudyState.RECEIVING, StudyState.WAITING, StudyState.MEASURING)
COMPLETED = (StudyState.MEASURED, StudyState.DECLINED, StudyState.NO_SHOULDER, StudyState.WITHDRAWN)
UNSENT = (DeliveryState.PENDING, DeliveryState.FAILED)
OUTSTANDING = (*UNSENT, DeliveryState.UNCONFIRMED)
UNDELIVERED = (*OUTSTANDING, DeliveryState.REFUSED)
_OWNED = "all, delete-orphan"


class Base(DeclarativeBase):
    pass


class Study(Base):
    """One patient's images under one study UID.

    `key` names its folder. `revision` rises whenever its images may have changed, which cancels a
    measurement under way. `cut_short` means that the sender may not have finished. `remark` explains its
    `progress`. It is `purged` once its images and results are deleted. `serial` numbers its last change,
    for the journal.
    """

    __tablename__ = "studies"

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(unique=True)
    study_uid: Mapped[str] = mapped_column(index=True)
    caller: Mapped[str]
    has_ct: Mapped[bool] = mapped_column(default=False)
    modalities: Mapped[str] = mapped_column(default="")
    scanner: Mapped[str] = mapped_column(default="")
    received_at: Mapped[float] = mapped_column(index=True)
    quiet_since: Mapped[float]
    finished_at: Mapped[float | None]
    revision: Mapped[int] = mapped_column(default=0)
    cut_short: Mapped[bool] = mapped_column(default=False)
    progress: Mapped[str] = mapped_column(default=Progress.DUE)
    remark: Mapped[str] = mapped_column(default="")
    seconds: Mapped[dict[str, float]] = mapped_column(JSON, default=dict)
    purged: Mapped[bool] = mapped_column(default=False, index=True)
    serial: Mapped[int] = mapped_column(default=0, index=True)
    # Derived
    state: Mapped[str] = mapped_column(default=StudyState.WAITING, index=True)
    reason: Mapped[str] = mapped_column(default="")
    images: Mapped[int] = mapped_column(default=0)
    disputed: Mapped[bool] = mapped_column(default=False)
    held_since: Mapped[float | None] = mapped_column(index=True)
    findings: Mapped[list[StoredFinding]] = mapped_column(FindingColumn, default=list)

    identity: Mapped["Identity | None"] = relationship(lazy="joined", cascade=_OWNED)
    transfers: Mapped[list["Transfer"]] = relationship(cascade=_OWNED)
    instances: Mapped[list["StoredInstance"]] = relationship(
        back_populates="study", order_by="StoredInstance.id", cascade=_OWNED
    )
    conflicts: Mapped[list["Conflict"]] = relationship(order_by="Conflict.id", cascade=_OWNED)
    exams: Mapped[list["StoredExam"]] = relationship(order_by="StoredExam.kind")
    proposals: Mapped[list["StoredProposal"]] = relationship(order_by="StoredProposal.id", cascade=_OWNED)
    reviews: Mapped[list["StoredReview"]] = relationship(back_populates="study", order_by="StoredReview.id")
    results: Mapped[list["Result"]] = relationship(back_populates="study", order_by="Result.id")

    @property
    def deliveries(self) -> list["Delivery"]:
        return [delivery for result in self.results for delivery in result.deliveries]

    def proposals_of(self, kind: str) -> list["StoredProposal"]:
        return [each for each in self.proposals if each.kind == kind]

    def verdicts(self, kind: str) -> list["StoredReview"]:
        """The current ones."""
        return [each for each in self.reviews if each.kind == kind and each.current]

    def was_reviewed(self, kind: str) -> bool:
        """Whether a reader has ever judged these images, here or under another patient."""
        elsewhere = any(each.kind == kind and each.reviewed_elsewhere for each in self.exams)
        return elsewhere or any(each.kind == kind for each in self.reviews)

    def exam(self, kind: str) -> "StoredExam":
        """Made on first use."""
        if all(each.kind != kind for each in self.exams):
            self.exams.append(StoredExam(kind=kind, automatic=[], verified=[]))
        return next(each for each in self.exams if each.kind == kind)


class Identity(Base):
    """Who a study is about. No other table holds a name or an ID, so retention can purge them.

    `birth_date` is YYYY-MM-DD, and `scanned_at` is that with HH:MM if known. What is unknown is empty.
    """

    __tablename__ = "identities"

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    patient_name: Mapped[str]
    patient_id: Mapped[str] = mapped_column(index=True)
    accession_number: Mapped[str] = mapped_column(index=True)
    search_key: Mapped[str] = mapped_column(default="")
    birth_date: Mapped[str] = mapped_column(default="")
    sex: Mapped[str] = mapped_column(default="")
    age_years: Mapped[float | None]
    height_cm: Mapped[float | None]
    weight_kg: Mapped[float | None]
    scanned_at: Mapped[str] = mapped_column(default="")


class Transfer(Base):
    """An open association that is adding images to a study."""

    __tablename__ = "transfers"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    caller: Mapped[str]
    process_id: Mapped[int]


class StoredInstance(Base):
    """The latest copy of an instance that a study has received. `kind` is a modality, `NOTE` or None.

    `checksum` covers its file, and `pixel_checksum` its pixel data as encoded with `compression`. Copies with
    the same UID and pixels have the same `fingerprint`, to which a radiograph adds "/" and its side. It is
    `superseded` by a copy in another study, and `rejected` has the title of a note that lists it. An
    `adopted` slice was taken over with its corrected series, and its header still has the earlier patient.
    """

    __tablename__ = "instances"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    series_uid: Mapped[str]
    sop_instance_uid: Mapped[str] = mapped_column(index=True)
    caller: Mapped[str] = mapped_column(default="")
    received_at: Mapped[float] = mapped_column(default=0.0)
    kind: Mapped[str | None]
    number: Mapped[float | None]
    laterality: Mapped[str] = mapped_column(default="")
    checksum: Mapped[int | None]
    pixel_checksum: Mapped[int | None]
    compression: Mapped[str] = mapped_column(default="")
    fingerprint: Mapped[str] = mapped_column(default="")
    adopted: Mapped[bool] = mapped_column(default=False)
    superseded: Mapped[bool] = mapped_column(default=False)
    rejected: Mapped[str] = mapped_column(default="")
    deleted: Mapped[bool] = mapped_column(default=False)

    study: Mapped[Study] = relationship(back_populates="instances")

    @property
    def source(self) -> str:
        """The UID of what is measured, and corrected, as a whole."""
        return self.series_uid if self.kind == "ct" else self.sop_instance_uid

    @property
    def pixels(self) -> str:
        return without_side(self.fingerprint)


def without_side(fingerprint: str) -> str:
    return fingerprint.partition("/")[0]


class Conflict(Base):
    """Another study has this study's `source` too. `doubt` says why neither copy simply wins.

    The doubt is empty once the administrator has chosen both. The rival has a row of its own.
    """

    __tablename__ = "conflicts"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    source: Mapped[str]
    rival_id: Mapped[int]
    doubt: Mapped[str]


class StoredExam(Base):
    """A study's CT, or its radiographs: they share a report, and a reader signs them together.

    `automatic` and `verified` are the UIDs of the results made from the measurement and from the verdict.
    The latest measurement's results are `withheld` if only a reader may release them. `reviewed_elsewhere`
    means that a reader has judged these images under another patient. `order` is the `IssuedReport.order`
    of a measurement made after the verdict.
    """

    __tablename__ = "exams"

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    automatic: Mapped[list[str]] = mapped_column(JSON, default=list)
    verified: Mapped[list[str]] = mapped_column(JSON, default=list)
    withheld: Mapped[bool] = mapped_column(default=False)
    reviewed_elsewhere: Mapped[bool] = mapped_column(default=False)
    order: Mapped[str] = mapped_column(default="")
    # Derived
    waiting: Mapped[bool] = mapped_column(default=False, index=True)
    held: Mapped[bool] = mapped_column(default=False)
    doubt: Mapped[str] = mapped_column(default="")


class StoredProposal(Base):
    """A finding as the node made it, without its outlines.

    `name` names the file that a reader opens, and is empty if there is none. `images` are the fingerprints
    of the images behind it, and `changes` are the last reader's marks on them.
    """

    __tablename__ = "proposals"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    kind: Mapped[str]
    name: Mapped[str]
    automatic: Mapped[StoredFinding] = mapped_column(FindingColumn)
    images: Mapped[list[str]] = mapped_column(JSON)
    changes: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)


class StoredReview(Base):
    """One reader's verdict on one finding. Rows are never deleted.

    `automatic` and `reviewed` are the finding before and after, without its outlines. `changes` has the side,
    if the reader changed it, and under "shapes" each mark that was moved. `current` ends with the next
    verdict, or when the images that were reviewed are replaced.
    """

    __tablename__ = "reviews"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    kind: Mapped[str]
    source: Mapped[str] = mapped_column(index=True)
    side: Mapped[str | None]
    verdict: Mapped[str]
    by: Mapped[str]
    at: Mapped[float] = mapped_column(index=True)
    reason: Mapped[str] = mapped_column(default="")
    touched: Mapped[bool]
    changes: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    images: Mapped[list[str]] = mapped_column(JSON, default=list)
    automatic: Mapped[StoredFinding] = mapped_column(FindingColumn)
    reviewed: Mapped[StoredFinding] = mapped_column(FindingColumn)
    current: Mapped[bool] = mapped_column(default=True)

    study: Mapped[Study] = relationship(back_populates="reviews")


class Result(Base):
    """A DICOM object that we made. `report` holds what a later report needs in order to name this one.

    `modality` is the kind of image that it was measured on, and `context` is a digest of its patient, study,
    versions and source files. `rejected` has the title of a PACS's note that lists it. The PACS now
    files it under the patient of the study `corrected_to_id`, if that is set. A notice has no modality: it
    withdraws the `listed` results, and has the last two columns as they stood for those when it was made.
    """

    __tablename__ = "results"
    __table_args__ = (UniqueConstraint("study_id", "sop_instance_uid"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    sop_instance_uid: Mapped[str] = mapped_column(index=True)
    series_uid: Mapped[str] = mapped_column(default="")
    kind: Mapped[str]
    modality: Mapped[str | None]
    checksum: Mapped[int | None]
    has_numbers: Mapped[bool] = mapped_column(default=True)
    context: Mapped[str] = mapped_column(default="")
    created_at: Mapped[float]
    report: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    rejected: Mapped[str] = mapped_column(default="")
    deleted: Mapped[bool] = mapped_column(default=False)
    listed: Mapped[list[str]] = mapped_column(JSON, default=list)
    corrected_to_id: Mapped[int | None]
    # Derived: it is live and has been put in the outbox, or it has been withdrawn for good.
    current: Mapped[bool] = mapped_column(default=False)
    withdrawn_at: Mapped[float | None]
    grounds: Mapped[dict[str, str] | None] = mapped_column(JSON(none_as_null=True))

    study: Mapped[Study] = relationship(back_populates="results")
    deliveries: Mapped[list["Delivery"]] = relationship(back_populates="result", lazy="selectin")

    @property
    def is_notice(self) -> bool:
        return self.modality is None


class Delivery(Base):
    """One result on its way to one destination. `sent_uid` differs from the result's after a fallback.

    It is `in_flight` from the start of an attempt until the outcome is recorded. `offered` means that the
    destination may have it, and with `delivered_at` that it has. If it was then withdrawn, `noted` and
    `explained` say that no further rejection note, and no further withdrawal report, is owed for it.
    """

    __tablename__ = "deliveries"
    __table_args__ = (
        UniqueConstraint("result_id", "destination"),
        Index("ix_deliveries_due", "state", "destination", "due_at"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id"))
    destination: Mapped[str]
    state: Mapped[str] = mapped_column(default=DeliveryState.PENDING)
    fault: Mapped[str] = mapped_column(default="")
    reason: Mapped[str] = mapped_column(default="")
    attempts: Mapped[int] = mapped_column(default=0)
    refusals: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float] = mapped_column(default=0.0)
    sent_class_uid: Mapped[str | None]
    sent_uid: Mapped[str | None] = mapped_column(index=True)
    delivered_at: Mapped[float | None]
    in_flight: Mapped[bool] = mapped_column(default=False)
    offered: Mapped[bool] = mapped_column(default=False)
    noted: Mapped[bool] = mapped_column(default=False)
    explained: Mapped[bool] = mapped_column(default=False)

    result: Mapped[Result] = relationship(back_populates="deliveries")


class Event(Base):
    """A row of the audit log. `detail` is JSON, kept as the text that was hashed."""

    __tablename__ = "events"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[float] = mapped_column(index=True)
    actor: Mapped[str]
    action: Mapped[str] = mapped_column(index=True)
    study_id: Mapped[int | None] = mapped_column(index=True)
    study_uid: Mapped[str | None] = mapped_column(index=True)
    summary: Mapped[str]
    detail: Mapped[str]
    hash: Mapped[str]
