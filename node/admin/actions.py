"""What an administrator sees and does. The commands and the console are thin layers on this.

Changes go through the database, so they work whether or not the node is running.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from node.admin.text import counted
from node.delivery.enqueue import enqueue
from node.records import audit
from node.records.database import broad
from node.records.tables import (
    IN_PROGRESS,
    LARGEST_ID,
    OUTSTANDING,
    Delivery,
    DeliveryState,
    Result,
    Study,
    StudyState,
)
from node.service.site import Site
from node.spool.retention import take_files
from pipelines.errors import InputError

UNDELIVERED = (*OUTSTANDING, DeliveryState.REFUSED)


@dataclass(frozen=True)
class DestinationStatus:
    """`address` is None for a destination that has results waiting and is no longer in the settings."""

    name: str
    address: str | None
    deliveries: dict[str, int]
    fault: str | None


@dataclass(frozen=True)
class Status:
    """`faults` keep the node from working. A dead destination is not one: its results wait."""

    studies: dict[str, int]
    destinations: list[DestinationStatus]
    free_bytes: int
    faults: list[str]


def faults(site: Site) -> list[str]:
    found = [] if site.folder.is_served() else ["The node is not running."]
    return found if site.has_room() else [*found, "The disk is too full to take images."]


def status(site: Site) -> Status:
    with site.database.reading() as session:
        counts = dict(session.execute(select(Study.state, func.count()).group_by(Study.state)).all())
        studies = {state.value: counts.get(state, 0) for state in StudyState}
        return Status(studies, _destinations(site, session), site.folder.free_bytes(), faults(site))


def _destinations(site: Site, session: Session) -> list[DestinationStatus]:
    groups = (Delivery.state, Delivery.destination)
    counts = {
        (state, name): n
        for state, name, n in session.execute(select(*groups, func.count()).group_by(*groups))
    }
    addresses: dict[str, str | None] = {
        name: each.address for name, each in site.settings.named_destinations.items()
    }
    addresses |= {name: None for state, name in counts if state in OUTSTANDING and name not in addresses}
    faulty = select(Delivery.reason).where(Delivery.state.in_(OUTSTANDING), Delivery.reason != "").limit(1)
    return [
        DestinationStatus(
            name,
            address,
            {state.value: counts.get((state, name), 0) for state in DeliveryState},
            session.scalar(faulty.where(Delivery.destination == name))
            if address
            else "It is no longer in the settings. Resend its results.",
        )
        for name, address in addresses.items()
    ]


def list_studies(
    site: Site,
    *,
    state: str | None = None,
    query: str | None = None,
    undelivered: bool = False,
    limit: int | None = 50,
    before: int | None = None,
) -> Sequence[Study]:
    """Newest first, with their identities, results and deliveries.

    `query` is a study UID, patient ID or accession number. For the next page, pass the last id as `before`.
    """
    studies = select(Study).options(selectinload(Study.results)).order_by(Study.id.desc()).limit(limit)
    if state:
        studies = studies.where(broad(Study.state == state) if query or undelivered else Study.state == state)
    if query:
        studies = studies.where(Study.id.in_(audit.identified_by(query)))
    if undelivered:
        lacking = Study.results.any(Result.deliveries.any(Delivery.state.in_(UNDELIVERED)))
        studies = studies.where(lacking, Study.purged.is_(False))
    if before is not None:
        studies = studies.where(Study.id < before)
    with site.database.reading() as session:
        return session.scalars(studies).all()


def get_study(site: Site, study_id: int) -> Study:
    with site.database.reading() as session:
        return _study(session, study_id)


def result_file(site: Site, study: Study, result: Result) -> Path | None:
    """None once retention has deleted it."""
    path = site.folder.result(study.key, result.sop_instance_uid)
    return path if path.exists() else None


def retry(site: Site, study_id: int, actor: str) -> None:
    """Measure a study again, with the models and settings of today."""
    with site.database.writing() as session:
        study = _finished_study(session, study_id)
        study.state, study.reason, study.cut_short = StudyState.WAITING, "", False
        study.revision += 1
        audit.record(session, "retried", "The study will be measured again.", study=study, actor=actor)


def resend(
    site: Site, study_id: int, actor: str, destination: str | None = None, *, all_results: bool = True
) -> int:
    """Queue a study's current results again, and count the deliveries.

    Without `all_results`, a destination gets only what it does not have. Either way, deliveries to
    destinations that have left the settings are cancelled.
    """
    configured = site.settings.named_destinations
    if destination is not None and destination not in configured:
        raise InputError(f"There is no destination {destination}. The settings name {', '.join(configured)}.")
    with site.database.writing() as session:
        study = _stored_study(session, study_id)
        if not study.results:
            raise InputError(f"Study {study_id} has no results to send.")
        wanted = {name: each for name, each in configured.items() if destination in (None, name)}
        queued = 0
        for result in study.results:
            has_it = {each.destination for each in result.deliveries if each.state == DeliveryState.DELIVERED}
            # Images that come after retention reopen a study whose results have no files.
            if result.current and result_file(site, study, result):
                queued += enqueue(
                    result, {name: wanted[name] for name in wanted if all_results or name not in has_it}
                )
        for delivery in study.deliveries:
            if delivery.destination not in configured and delivery.state in UNDELIVERED:
                delivery.state = DeliveryState.CANCELLED
        audit.record(
            session, "resent", f"Put {counted(queued, 'result')} in the outbox.", study=study, actor=actor
        )
    return queued


def discard(site: Site, study_id: int, actor: str) -> None:
    """Delete the files of a study that retention would keep for ever, and give up its deliveries."""
    with site.database.writing() as session:
        study = _finished_study(session, study_id)
        for delivery in study.deliveries:
            if delivery.state in OUTSTANDING:
                delivery.state = DeliveryState.CANCELLED
        study.state = StudyState.DISCARDED
        audit.record(session, "discarded", "Deleted the images and any results.", study=study, actor=actor)
        taken = take_files(site, study)
    shutil.rmtree(taken, ignore_errors=True)


def note(site: Site, action: str, summary: str, actor: str, study_id: int | None = None) -> None:
    """Log that somebody saw or did something. The summary must not name a patient."""
    with site.database.writing() as session:
        study = None if study_id is None else _study(session, study_id)
        audit.record(session, action, summary, study=study, actor=actor)


def _study(session: Session, study_id: int) -> Study:
    known = select(Study).where(Study.id == study_id).options(selectinload(Study.results))
    study = session.scalar(known) if 0 < study_id <= LARGEST_ID else None
    if not study:
        raise InputError(f"There is no study {study_id}.")
    return study


def _stored_study(session: Session, study_id: int) -> Study:
    study = _study(session, study_id)
    if study.purged:
        raise InputError(f"The files of study {study_id} have been deleted. Send or pull it again first.")
    return study


def _finished_study(session: Session, study_id: int) -> Study:
    study = _stored_study(session, study_id)
    if study.state in IN_PROGRESS:
        raise InputError(f"Study {study_id} is still {study.state}.")
    return study
