"""Bringing the database up to date with the spool's files, after a crash or the loss of the journal."""

import os
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from pydicom import Dataset, dcmread
from sqlalchemy import select
from sqlalchemy.orm import Session

from node.lifecycle.files import image_file
from node.lifecycle.progress import start_quiet_period
from node.lifecycle.reconcile import reconcile
from node.records import audit
from node.records.identity import describe, study_key
from node.records.tables import Delivery, DeliveryState, Result, StoredInstance, Study, Transfer
from node.site import Site
from node.spool.arrival import Arrival, read_arrival
from node.spool.corrections import Corrections
from node.spool.overlaps import UNKNOWN_CALLER
from node.spool.receiver import is_open, new_study
from node.storage.folder import dicom_files
from node.storage.slots import labelled_checksum
from node.text import counted
from sr_templates.history import issued_report
from sr_templates.kinds import has_numbers, result_kind
from sr_templates.withdrawal import REJECTION_NOTE, WITHDRAWAL_REPORT


def end_abandoned_transfers(site: Site, *, starting: bool = False) -> None:
    """End the transfers that their receivers could not: the process was killed, or the disk was full."""

    def abandoned(session: Session) -> list[Transfer]:
        return [each for each in session.scalars(select(Transfer)) if starting or not is_open(each)]

    with site.database.reading() as session:
        if not abandoned(session):
            return
    with site.database.writing() as session:
        for transfer in abandoned(session):
            study = session.get_one(Study, transfer.study_id)
            corrections = Corrections(site, session, transfer.caller)
            corrections.take_in(study, _unrecorded_images(site, study))
            study.transfers.remove(transfer)
            study.cut_short = True
            corrections.finish()
            summary = f"A transfer was interrupted. The study holds {counted(study.images, 'image')}."
            audit.record(session, "received", summary, study=study, actor=transfer.caller)


def recover_studies(site: Site) -> None:
    """Take in the files that the database does not know, and delete those that it has given up."""
    for key in site.folder.study_keys():
        with site.database.writing() as session:
            study = session.scalar(select(Study).where(Study.key == key)) or _study_in(site, session, key)
            if not study:
                continue
            # The journal knows of every result that has been sent, unless it lacks the study.
            results = 0 if study.serial else _recover_results(site, study)
            if (arrivals := _unrecorded_images(site, study)) or results:
                found = f"{counted(len(arrivals), 'image')} and {counted(results, 'result')}"
                audit.record(session, "recovered", f"Found {found} that the database lacked.", study=study)
                corrections = Corrections(site, session, UNKNOWN_CALLER)
                corrections.take_in(study, arrivals)
                corrections.finish()
            else:
                reconcile(site, session, study)


def _unrecorded_images(site: Site, study: Study) -> list[Arrival]:
    recorded, arrivals = {image_file(site, each): each for each in study.instances}, []
    for path in sorted(site.folder.image_files(study.key), key=os.path.getmtime):
        if not _is_unrecorded(site, study, path, recorded.get(path)):
            continue
        with suppress(Exception):  # A file that cannot be read stays until retention deletes the study.
            arrival, header = read_arrival(path)
            arrivals.append(replace(arrival, adopted=study_key(header) != study.key))
            if not arrivals[-1].adopted:
                describe(study, header)
    return arrivals


def _is_unrecorded(site: Site, study: Study, path: Path, row: StoredInstance | None) -> bool:
    if study.purged:
        # A crash may have come between a purge and the deletion of its files.
        return path.stat().st_mtime > (study.finished_at or 0)
    # An exact copy counts too: it may be from another caller, or bring back a corrected patient.
    came_again = study.transfers and (site.folder.overwritten(study.key) / path.name).exists()
    return not row or row.deleted or bool(came_again) or labelled_checksum(path) not in (None, row.checksum)


def _header(path: Path) -> Dataset | None:
    with suppress(Exception):
        if (header := dcmread(path, stop_before_pixels=True)).get("StudyInstanceUID"):
            return header
    return None


def _study_in(site: Site, session: Session, key: str) -> Study | None:
    for path in site.folder.image_files(key):
        if header := _header(path):
            study = new_study(key, header)
            study.caller, study.received_at = UNKNOWN_CALLER, path.stat().st_mtime
            describe(study, header)
            start_quiet_period(study)
            session.add(study)
            session.flush()
            return study
    return None


def _recover_results(site: Site, study: Study) -> int:
    """Found results count as sent. If some were verified or withdrawn, all are withdrawn and made again."""
    known = {result.sop_instance_uid for result in study.results}
    paths = [path for path in dicom_files(site.folder.results(study.key)) if path.stem not in known]
    found = [header for path in sorted(paths, key=os.path.getmtime) if (header := _header(path))]
    notices = [
        each for each in found if each.SeriesNumber in (REJECTION_NOTE.number, WITHDRAWAL_REPORT.number)
    ]
    is_reviewed = any(
        each.keyword in ("PersonName", "VerifyingObserverName")
        for header in found
        for each in header.iterall()
    )
    results, modality = [], "ct" if study.has_ct else "radiograph"
    # A report is stored after the objects that come with it.
    for header in reversed([each for each in found if each not in notices]):
        report, kind = issued_report(header), result_kind(header)
        modality = report.kind if report else modality
        takers = site.settings.named_destinations.items()
        results.append(
            Result(
                sop_instance_uid=str(header.SOPInstanceUID),
                series_uid=str(header.SeriesInstanceUID),
                kind=kind,
                has_numbers=has_numbers(header),
                modality=modality,
                created_at=os.path.getmtime(str(header.filename)),  # noqa: PTH204
                current=bool(notices or is_reviewed),
                report=asdict(report) if report else None,
                deliveries=[
                    Delivery(destination=name, state=DeliveryState.CANCELLED, offered=True)
                    for name, each in takers
                    if each.takes(kind, has_numbers(header))
                ],
            )
        )
        study.exam(modality)
    study.results.extend(reversed(results))
    if notices or is_reviewed:
        for exam in study.exams:
            exam.automatic, exam.verified = [], []
            exam.reviewed_elsewhere = exam.reviewed_elsewhere or is_reviewed
        for verdict in study.reviews:
            verdict.current = False
    return len(found)
