"""Taking results back: what has not left is cancelled, and a destination that has the rest is told."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime

from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import Session

from node.delivery.queue import enqueue
from node.records import audit
from node.records.tables import UNDELIVERED, Delivery, DeliveryState, Result, Study
from node.site import Site
from node.spool import holdings, result_files
from node.spool.arrival import read_arrival
from node.text import counted
from sr_templates.kinds import SOP_CLASSES, RejectionTitle, ResultKind, result_kind
from sr_templates.withdrawal import Grounds, SentResult, rejection_note, withdrawal_report


def withdraw(
    site: Site,
    session: Session,
    study: Study,
    results: Iterable[Result],
    grounds: Grounds,
    actor: str = "node",
    corrected_to: Study | None = None,
) -> None:
    """Withdraw results for good. Make their successors current first, since a new report says so itself.

    The report and the note bear the patient of `corrected_to`, if there is one.
    """
    results = [result for result in results if not result.is_notice and result.withdrawn_at is None]
    for result in results:
        result.current, result.withdrawn_at = False, time.time()
        result.grounds = asdict(grounds)
        result.corrected_to_id = corrected_to.id if corrected_to else None
        for delivery in result.deliveries:
            if delivery.state in UNDELIVERED:
                delivery.state, delivery.reason = DeliveryState.CANCELLED, ""
    if results:
        sent = sum(any(each.offered for each in result.deliveries) for result in results)
        summary = (
            f"Withdrew {counted(len(results), 'result')}, of which {sent} had been sent. {grounds.words}"
        )
        detail = {"results": {result.sop_instance_uid: result.kind for result in results}}
        audit.record(session, "withdrawn", summary, study=study, actor=actor, detail=detail)
        notify(site, session, study)


def notify(site: Site, session: Session, study: Study) -> None:
    """Queue a rejection note, and a report in words, for each destination that is owed one."""
    withdrawn = sorted(
        (result for result in study.results if result.withdrawn_at), key=lambda each: each.withdrawn_at or 0
    )
    reports = [each for each in study.results if each.current and each.kind == ResultKind.REPORT]
    offered = [each for result in withdrawn for each in result.deliveries if each.offered]
    for name, destination in site.settings.named_destinations.items():
        sent = [each for each in offered if each.destination == name]
        # A new report says itself what it replaces.
        succeeded = {each.modality for each in reports if destination.takes(each.kind, each.has_numbers)}
        unexplained = [each for each in sent if not each.explained and each.result.modality not in succeeded]
        if unexplained and ResultKind.REPORT in destination.kinds:
            enqueue(
                _notice(site, session, withdrawal_report, unexplained, withdrawn[-1]), {name: destination}
            )
            for each in unexplained:
                each.explained = True
        unnoted = [each for each in sent if not each.noted]
        if unnoted and ResultKind.REJECTION_NOTE in destination.kinds:
            enqueue(_notice(site, session, rejection_note, unnoted, withdrawn[-1]), {name: destination})
            for each in unnoted:
                each.noted = True


def readdress(site: Site, session: Session, wrong: Study, right: Study) -> None:
    """Make the notices afresh that are undelivered and bear a patient that has been corrected."""
    for study in session.scalars(select(Study).where(Study.study_uid == wrong.study_uid)).all():
        stale = [
            result
            for result in study.results
            if result.withdrawn_at and (result.corrected_to_id or study.id) == wrong.id
        ]
        for result in stale:
            result.corrected_to_id = right.id
        unsent = [each for each in study.deliveries if each.result.is_notice and each.state in UNDELIVERED]
        if stale and unsent:
            for delivery in study.deliveries:
                if delivery in unsent:
                    delivery.state, delivery.reason = DeliveryState.CANCELLED, ""
                elif any(delivery.destination == each.destination for each in unsent):
                    delivery.noted = delivery.explained = False
            notify(site, session, study)


def _notice(
    site: Site, session: Session, build: Callable[..., Dataset], sent: Sequence[Delivery], latest: Result
) -> Result:
    """On the grounds, and under the patient, of the study's `latest` withdrawal."""
    assert latest.grounds
    words, title, reader = (latest.grounds.get(key, "") for key in ("words", "title", "reader"))
    patient = _header(site, session, session.get_one(Study, latest.corrected_to_id or latest.study.id))
    grounds = Grounds(words, RejectionTitle(title), reader)
    return _keep(site, latest.study, build(patient, list(map(_as_sent, sent)), grounds, datetime.now()))


def _as_sent(delivery: Delivery) -> SentResult:
    result = delivery.result
    return SentResult(
        delivery.sent_class_uid or SOP_CLASSES[ResultKind(result.kind)],
        delivery.sent_uid or result.sop_instance_uid,
        result.series_uid,
        datetime.fromtimestamp(result.created_at),
    )


def _header(site: Site, session: Session, study: Study) -> Dataset:
    """Of the study's newest image. Once its files are deleted, the database has the essentials."""
    rows = sorted(holdings.instances_of(session, study), key=lambda row: (row.kind is None, -row.received_at))
    for row in rows:
        if not row.adopted:
            with suppress(Exception):
                return read_arrival(holdings.file_of(site, study, row))[1]
    header = Dataset()
    header.SpecificCharacterSet, header.StudyInstanceUID = "ISO_IR 192", study.study_uid
    if who := study.identity:
        header.PatientName, header.PatientID, header.PatientSex = who.patient_name, who.patient_id, who.sex
        header.PatientBirthDate = who.birth_date.replace("-", "")
        header.AccessionNumber = who.accession_number
        header.StudyDate = who.scanned_at[:10].replace("-", "")
    return header


def _keep(site: Site, study: Study, notice: Dataset) -> Result:
    """Destinations that are owed the same notice share it."""
    uid = str(notice.SOPInstanceUID)
    result = next((each for each in study.results if each.sop_instance_uid == uid), None)
    if not result:
        result = Result(
            sop_instance_uid=uid,
            series_uid=str(notice.SeriesInstanceUID),
            kind=result_kind(notice),
            created_at=time.time(),
            current=False,
            has_numbers=True,  # Even a destination for numbers only must get it.
        )
        study.results.append(result)
    if not result_files.is_intact(site, result):
        path = site.folder.scratch()
        result_files.keep(site, result, path, result_files.write(notice, path))
    # Retention deletes the notice in its turn.
    study.purged = False
    return result
