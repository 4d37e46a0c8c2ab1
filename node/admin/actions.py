"""What an administrator does. It all goes through the database, so the node need not be running."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from node.delivery.queue import enqueue
from node.records import audit
from node.records.tables import (
    IN_PROGRESS,
    LARGEST_ID,
    UNDELIVERED,
    DeliveryState,
    Result,
    Study,
    StudyState,
)
from node.review import training
from node.site import Site
from node.spool import corrections, result_files
from node.spool.retention import take_files
from node.text import counted, number_ranges
from pipelines.errors import InputError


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
        study = _study(session, study_id)
        check_stored(study)
        _check_finished(study)
        study.state, study.reason, study.cut_short = StudyState.WAITING, "", False
        study.revision += 1
        for result in study.results:
            if result.current and not result_files.is_intact(site, result):
                result.context = ""  # It must be made again, if need be under a new UID.
        audit.record(session, "retried", "The study will be measured again.", study=study, actor=actor)


def resend(
    site: Site, study_id: int, actor: str, destination: str | None = None, *, all_results: bool = True
) -> int:
    """Queue a study's current results and undelivered notices again, and count the deliveries.

    Without `all_results`, a destination gets only what it does not have. Either way, deliveries to
    destinations that have left the settings are cancelled.
    """
    configured = site.settings.named_destinations
    if destination is not None and destination not in configured:
        raise InputError(f"There is no destination {destination}. The settings name {', '.join(configured)}.")
    with site.database.writing() as session:
        study = _study(session, study_id)
        check_stored(study)
        if study.held_since and not any(each.current or each.is_notice for each in study.results):
            raise InputError(f"The results of study {study_id} are held until a reader has reviewed them.")
        if not study.results:
            raise InputError(f"Study {study_id} has no results to send.")
        wanted = {name: each for name, each in configured.items() if destination in (None, name)}
        queued = 0
        for result in study.results:
            has_it = {each.destination for each in result.deliveries if each.state == DeliveryState.DELIVERED}
            lacking = {each.destination for each in result.deliveries if each.state in UNDELIVERED}
            if result.current:
                names = wanted.keys() - (set() if all_results else has_it)
            elif result.is_notice:
                names = wanted.keys() & lacking
            else:
                continue
            # Images that come after retention reopen a study whose results have no files.
            if result_file(site, study, result):
                queued += enqueue(result, {name: wanted[name] for name in wanted if name in names})
        for delivery in study.deliveries:
            if delivery.destination not in configured and delivery.state in UNDELIVERED:
                delivery.state = DeliveryState.CANCELLED
        audit.record(
            session, "resent", f"Put {counted(queued, 'result')} in the outbox.", study=study, actor=actor
        )
    return queued


def discard(site: Site, study_id: int, actor: str) -> None:
    """Delete a study's files, also those kept for training, and give up its deliveries."""
    with site.database.writing() as session:
        study = _study(session, study_id)
        if not training.is_kept(site, study.key):
            check_stored(study)
        _check_finished(study)
        for delivery in study.deliveries:
            if delivery.state in UNDELIVERED:
                delivery.state = DeliveryState.CANCELLED
        study.state = StudyState.DISCARDED
        audit.record(session, "discarded", "Deleted the images and any results.", study=study, actor=actor)
        taken = take_files(site, session, study)
    shutil.rmtree(taken, ignore_errors=True)
    training.forget(site, study.key)


def choose(site: Site, study_ids: Sequence[int], actor: str) -> None:
    """Settle a conflict: these studies have the right patient, and their rivals' results are withdrawn."""
    with site.database.writing() as session:
        studies = [_study(session, study_id) for study_id in study_ids]
        for study in studies:
            if study.state != StudyState.CONFLICT:
                raise InputError(f"Study {study.id} is {study.state}, and not in conflict.")
        corrections.settle(site, session, studies, actor)


def note(site: Site, action: str, summary: str, actor: str, study_id: int | None = None) -> None:
    """Log that somebody saw or did something. The summary must not name a patient."""
    with site.database.writing() as session:
        study = None if study_id is None else _study(session, study_id)
        audit.record(session, action, summary, study=study, actor=actor)


def note_listed(site: Site, studies: Sequence[Study], actor: str) -> None:
    note(site, "viewed", f"Listed studies: {number_ranges(each.id for each in studies)}.", actor)


def _study(session: Session, study_id: int) -> Study:
    known = select(Study).where(Study.id == study_id).options(selectinload(Study.results))
    study = session.scalar(known) if 0 < study_id <= LARGEST_ID else None
    if not study:
        raise InputError(f"There is no study {study_id}.")
    return study


def check_stored(study: Study) -> None:
    if study.purged:
        raise InputError(f"The files of study {study.id} have been deleted. Send or pull it again first.")


def _check_finished(study: Study) -> None:
    if study.disputed:
        raise InputError(f"Study {study.id} is in conflict. {study.reason}")
    if study.state in IN_PROGRESS:
        raise InputError(f"Study {study.id} is still {study.state}.")
