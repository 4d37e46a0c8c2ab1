"""The schema. Times are seconds since the epoch. A change here needs a migration."""

from collections import Counter
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from node.analysis.stored_finding import StoredFinding
from node.records.finding_column import FindingColumn

SCHEMA_VERSION = "0003"
LARGEST_ID = 2**63 - 1
# The reason of a delivery that failed through no fault of its destination.
DAMAGED_RESULT = "The result's file is missing or damaged. Retry the study to make it again."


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


class InstanceState(StrEnum):
    """Only held instances are measured."""

    HELD = "held"
    SUPERSEDED = "superseded"  # by a copy under another patient or study
    REPLACED = "replaced"  # by a copy in the same study
    REJECTED = "rejected"  # by a rejection note
    NOTE = "note"  # It is a rejection note itself.
    DELETED = "deleted"  # by retention or `discard`


class DeliveryState(StrEnum):
    """A failed delivery is still retried. A refused one is not."""

    PENDING = "pending"
    FAILED = "failed"
    UNCONFIRMED = "unconfirmed"
    DELIVERED = "delivered"
    REFUSED = "refused"
    CANCELLED = "cancelled"


IN_PROGRESS = (StudyState.RECEIVING, StudyState.WAITING, StudyState.MEASURING)
COMPLETED = (StudyState.MEASURED, StudyState.DECLINED, StudyState.NO_SHOULDER, StudyState.WITHDRAWN)
# What findings rest on, whether or not its file is still here.
IN_FORCE = (InstanceState.HELD, InstanceState.DELETED)
UNSENT = (DeliveryState.PENDING, DeliveryState.FAILED)
OUTSTANDING = (*UNSENT, DeliveryState.UNCONFIRMED)
UNDELIVERED = (*OUTSTANDING, DeliveryState.REFUSED)


class Base(DeclarativeBase):
    pass


class Study(Base):
    """One patient's images under one study UID.

    `key` names its folder. `revision` rises whenever its images may have changed, which cancels a
    measurement under way. `cut_short` means that the sender may not have finished. While it is `disputed`,
    another study has the same images and nothing is sent. `held_since` is set while results wait for a
    reader; they are made only with the verdict.
    """

    __tablename__ = "studies"

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(unique=True)
    study_uid: Mapped[str] = mapped_column(index=True)
    state: Mapped[str] = mapped_column(index=True)
    reason: Mapped[str] = mapped_column(default="")
    caller: Mapped[str]
    images: Mapped[int] = mapped_column(default=0)
    has_ct: Mapped[bool] = mapped_column(default=False)
    revision: Mapped[int] = mapped_column(default=0)
    cut_short: Mapped[bool] = mapped_column(default=False)
    disputed: Mapped[bool] = mapped_column(default=False)
    modalities: Mapped[str] = mapped_column(default="")
    scanner: Mapped[str] = mapped_column(default="")
    received_at: Mapped[float] = mapped_column(index=True)
    quiet_since: Mapped[float]
    finished_at: Mapped[float | None]
    held_since: Mapped[float | None] = mapped_column(index=True)
    purged: Mapped[bool] = mapped_column(default=False, index=True)
    findings: Mapped[list[StoredFinding]] = mapped_column(FindingColumn, default=list)
    seconds: Mapped[dict[str, float]] = mapped_column(JSON, default=dict)

    identity: Mapped["Identity | None"] = relationship(lazy="joined", cascade="all, delete-orphan")
    results: Mapped[list["Result"]] = relationship(back_populates="study", order_by="Result.id")

    @property
    def deliveries(self) -> list["Delivery"]:
        return [delivery for result in self.results for delivery in result.deliveries]

    @property
    def delivery_counts(self) -> Counter[str]:
        return Counter(delivery.state for delivery in self.deliveries)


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
    scanned_at: Mapped[str] = mapped_column(default="")


class StoredInstance(Base):
    """An instance that a study has received.

    `checksum` covers its file, and `pixel_checksum` its pixel data as encoded with `compression`. An
    `adopted` slice was taken over with its corrected series, and its header still has the earlier patient.
    """

    __tablename__ = "instances"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    series_uid: Mapped[str]
    sop_instance_uid: Mapped[str] = mapped_column(index=True)
    state: Mapped[str]
    disputed: Mapped[bool] = mapped_column(default=False)
    adopted: Mapped[bool] = mapped_column(default=False)
    caller: Mapped[str] = mapped_column(default="")
    received_at: Mapped[float] = mapped_column(default=0.0)
    kind: Mapped[str | None]
    number: Mapped[float | None]
    laterality: Mapped[str] = mapped_column(default="")
    checksum: Mapped[int | None]
    pixel_checksum: Mapped[int | None]
    compression: Mapped[str] = mapped_column(default="")

    @property
    def source(self) -> str:
        """The UID of what is measured, and corrected, as a whole."""
        return self.series_uid if self.kind == "ct" else self.sop_instance_uid


class Transfer(Base):
    """An open association that is adding images to a study."""

    __tablename__ = "transfers"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    caller: Mapped[str]
    process_id: Mapped[int]


class Result(Base):
    """A DICOM object that we made. `report` holds what a later report needs in order to name this one.

    `modality` is the kind of image that it was measured on. A notice, which withdraws other results, has
    none and is never `current`. `context` is a digest of its patient, study, versions and source files.
    `grounds` say why it was withdrawn, and its notices bear the patient of the study `corrected_to_id`.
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
    current: Mapped[bool] = mapped_column(default=True)
    report: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    withdrawn_at: Mapped[float | None]
    grounds: Mapped[dict[str, str] | None] = mapped_column(JSON(none_as_null=True))
    corrected_to_id: Mapped[int | None]

    study: Mapped[Study] = relationship(back_populates="results")
    deliveries: Mapped[list["Delivery"]] = relationship(back_populates="result", lazy="selectin")

    @property
    def is_notice(self) -> bool:
        return self.modality is None

    @property
    def lacks_findings(self) -> bool:
        """As when the images that it was measured on have been replaced."""
        return all(finding.kind != self.modality for finding in self.study.findings)


class Delivery(Base):
    """One result on its way to one destination. `sent_uid` differs from the result's after a fallback.

    It is `in_flight` from the start of an attempt until the outcome is recorded. `offered` means that the
    destination may have it. If it was then withdrawn, `noted` and `explained` say whether a rejection note
    and a withdrawal report have been queued.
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
