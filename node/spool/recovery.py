"""Bringing the database up to date with the spool, after a crash or after a backup was restored."""

import os
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from pydicom import Dataset, dcmread
from sqlalchemy import select
from sqlalchemy.orm import Session

from node.records import audit
from node.records.identity import text_of
from node.records.tables import Delivery, DeliveryState, InstanceState, Result, Study, StudyState, Transfer
from node.site import Site
from node.spool import holdings
from node.spool.arrival import read_arrival, rejection_in
from node.spool.corrections import take_in
from node.spool.overlaps import UNKNOWN_CALLER
from node.spool.receiver import is_open
from node.storage.folder import dicom_files
from node.storage.slots import labelled_checksum
from node.text import counted
from node.work.withdrawal import withdraw
from pipelines.dicom.tags import Tags
from sr_templates.history import issued_report
from sr_templates.kinds import ResultKind, has_numbers, result_kind
from sr_templates.withdrawal import WITHDRAWAL_REPORT, grounds_in


def end_abandoned_transfers(site: Site, *, starting: bool = False) -> None:
    """End the transfers that their receivers could not: the process was killed, or the disk was full."""

    def abandoned(session: Session) -> list[Transfer]:
        return [each for each in session.scalars(select(Transfer)) if starting or not is_open(each)]

    with site.database.reading() as session:
        if not abandoned(session):
            return
    with site.database.writing() as session:
        for transfer in abandoned(session):
            session.delete(transfer)
            study = session.get_one(Study, transfer.study_id)
            _recover_images(site, session, study, transfer.caller)
            holdings.reopen(session, study, cut_short=True)
            summary = f"A transfer was interrupted. The study holds {counted(study.images, 'image')}."
            audit.record(session, "received", summary, study=study, actor=transfer.caller)


def recover_studies(site: Site) -> None:
    """Take in the files that the database does not know, and have their studies measured."""
    for key in site.folder.study_keys():
        with site.database.writing() as session:
            study = session.scalar(select(Study).where(Study.key == key)) or _study_in(site, session, key)
            if not study:
                continue
            # A crash while results were being stored leaves some that never reached the outbox.
            results = 0 if study.state == StudyState.MEASURING else _recover_results(site, session, study)
            images = _recover_images(site, session, study, UNKNOWN_CALLER)
            if images or results:
                holdings.reopen(session, study)
                found = f"{counted(images, 'image')} and {counted(results, 'result')}"
                audit.record(session, "recovered", f"Found {found} that the database lacked.", study=study)


def _recover_images(site: Site, session: Session, study: Study, caller: str) -> int:
    """Take in the images that came without being recorded, and count them."""
    recorded = {
        holdings.file_of(site, study, row): row
        for row in holdings.instances_of(session, study)
        if row.state != InstanceState.DELETED
    }
    arrivals = []
    for path in sorted(site.folder.image_files(study.key), key=os.path.getmtime):
        row = recorded.get(path)
        if row and (
            path.stat().st_mtime <= row.received_at or labelled_checksum(path) in (None, row.checksum)
        ):
            continue
        with suppress(Exception):  # A file that cannot be read stays until retention deletes the study.
            arrival, header = read_arrival(path)
            holdings.describe(study, header)
            arrivals.append(arrival)
    if arrivals:
        take_in(site, session, study, arrivals, caller)
    return len(arrivals)


def _header(path: Path) -> Dataset | None:
    with suppress(Exception):
        if (header := dcmread(path, stop_before_pixels=True)).get("StudyInstanceUID"):
            return header
    return None


def _study_in(site: Site, session: Session, key: str) -> Study | None:
    for path in (*site.folder.image_files(key), *dicom_files(site.folder.results(key))):
        if header := _header(path):
            study = Study(
                key=key,
                study_uid=text_of(header, "StudyInstanceUID"),
                state=StudyState.WAITING,
                caller=UNKNOWN_CALLER,
                received_at=path.stat().st_mtime,
                quiet_since=time.time(),
            )
            holdings.describe(study, header)
            session.add(study)
            session.flush()
            return study
    return None


def _recover_results(site: Site, session: Session, study: Study) -> int:
    """They count as sent. Measuring the study again sends those that still hold, and withdraws the others."""
    known = {result.sop_instance_uid for result in study.results}
    paths = [path for path in dicom_files(site.folder.results(study.key)) if path.stem not in known]
    found = [header for path in sorted(paths, key=os.path.getmtime) if (header := _header(path))]
    modality = "ct" if study.has_ct else "radiograph"
    # A report is stored after the objects that come with it.
    results = []
    for header in reversed(found):
        kind = result_kind(header)
        is_notice = kind == ResultKind.REJECTION_NOTE or header.SeriesNumber == WITHDRAWAL_REPORT.number
        report = None if is_notice else issued_report(header)
        modality = report.kind if report else modality
        takers = [
            name
            for name, each in site.settings.named_destinations.items()
            if each.takes(kind, has_numbers(header))
        ]
        results.append(
            Result(
                sop_instance_uid=str(header.SOPInstanceUID),
                series_uid=str(header.SeriesInstanceUID),
                kind=kind,
                has_numbers=has_numbers(header),
                modality=None if is_notice else modality,
                created_at=os.path.getmtime(str(header.filename)),  # noqa: PTH204
                current=False,
                report=asdict(report) if report else None,
                deliveries=[
                    Delivery(destination=name, state=DeliveryState.CANCELLED, offered=True) for name in takers
                ],
            )
        )
    study.results.extend(reversed(results))
    for note in found:
        if not (rejection := rejection_in(Tags(note))):
            continue
        listed = {uid for _, uid in rejection.instances}
        again = [result for result in study.results if result.sop_instance_uid in listed]
        for delivery in (delivery for result in again for delivery in result.deliveries):
            delivery.offered = True
            delivery.explained = all(header.SeriesNumber != WITHDRAWAL_REPORT.number for header in found)
        # The note may not have left.
        withdraw(site, session, study, again, grounds_in(note))
    return len(found)
