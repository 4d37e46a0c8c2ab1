"""What an administrator does. It all goes through the database, so the node need not be running."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from node.lifecycle import outbox, progress, training
from node.lifecycle.progress import check_stored, find_study
from node.lifecycle.reconcile import reconcile
from node.records import audit
from node.records.tables import IN_PROGRESS, UNDELIVERED, DeliveryState, Progress, Result, Study, StudyState
from node.site import Site
from node.spool.corrections import Corrections
from node.text import counted, number_ranges
from pipelines.errors import InputError


def get_study(site: Site, study_id: int) -> Study:
    """With its results and their deliveries."""
    with site.database.reading() as session:
        study = find_study(session, study_id)
        session.refresh(study, ["results"])
        return study


def retry(site: Site, study_id: int, actor: str) -> None:
    """Measure a study again, with the models and settings of today."""
    with site.database.writing() as session:
        study = _finished(session, study_id)
        check_stored(study)
        progress.queue(study)
        study.cut_short = False
        audit.record(session, "retried", "The study will be measured again.", study=study, actor=actor)
        reconcile(site, session, study)


def resend(
    site: Site, study_id: int, actor: str, destination: str | None = None, *, all_results: bool = True
) -> int:
    """Queue a study's current results and undelivered notices again, and count the deliveries.

    Without `all_results`, a destination gets only what it does not have. What a destination that has left
    the settings lacks is cancelled there, and its notices go to the others.
    """
    configured = site.settings.named_destinations
    if destination is not None and destination not in configured:
        raise InputError(f"There is no destination {destination}. The settings name {', '.join(configured)}.")
    with site.database.writing() as session:
        study = find_study(session, study_id)
        if not any(each.state in UNDELIVERED for each in study.deliveries):
            check_stored(study)
        if study.held_since and not any(each.current or each.is_notice for each in study.results):
            raise InputError(f"The results of study {study_id} are held until a reader has reviewed them.")
        if not study.results:
            raise InputError(f"Study {study_id} has no results to send.")
        queued = [
            outbox.delivery_to(name, result)
            for result in study.results
            for name, each in configured.items()
            if destination in (None, name) and each.takes(result.kind, result.has_numbers)
            if not result.deleted and _is_resent(site, result, name, all_results)
        ]
        for delivery in queued:
            outbox.queue_afresh(delivery, keep_fault=True)
        for delivery in study.deliveries:
            if delivery.destination not in configured and delivery.state in UNDELIVERED:
                outbox.cancel(delivery)
        summary = f"Put {counted(len(queued), 'result')} in the outbox."
        audit.record(session, "resent", summary, study=study, actor=actor)
        reconcile(site, session, study)
    return len(queued)


def _is_resent(site: Site, result: Result, name: str, all_results: bool) -> bool:
    has_it = any(
        each.destination == name and each.state == DeliveryState.DELIVERED for each in result.deliveries
    )
    if not result.is_notice:
        return result.current and (all_results or not has_it)
    lacking = {each.destination for each in result.deliveries if each.state in UNDELIVERED}
    return not has_it and (name in lacking or bool(lacking - site.settings.named_destinations.keys()))


def discard(site: Site, study_id: int, actor: str) -> None:
    """Delete a study's files, also those kept for training. Only its withdrawals are still delivered."""
    with site.database.writing() as session:
        study = _finished(session, study_id)
        if not training.is_kept(site, study.key):
            check_stored(study)
        progress.purge(study)
        study.progress, study.remark = Progress.DISCARDED, ""
        audit.record(session, "discarded", "Deleted the images and any results.", study=study, actor=actor)
        reconcile(site, session, study)


def choose(site: Site, study_ids: Sequence[int], actor: str) -> None:
    """End a conflict: these studies have the right patient, and their rivals' results are withdrawn."""
    with site.database.writing() as session:
        studies = [find_study(session, study_id) for study_id in study_ids]
        for study in studies:
            if study.state != StudyState.CONFLICT:
                raise InputError(f"Study {study.id} is {study.state}, and not in conflict.")
        corrections = Corrections(site, session, actor)
        corrections.choose(studies)
        corrections.finish()


def note(site: Site, action: str, summary: str, actor: str, study_id: int | None = None) -> None:
    """Log that somebody saw or did something. The summary must not name a patient."""
    with site.database.writing() as session:
        study = None if study_id is None else find_study(session, study_id)
        audit.record(session, action, summary, study=study, actor=actor)


def note_listed(site: Site, studies: Sequence[Study], actor: str) -> None:
    note(site, "viewed", f"Listed studies: {number_ranges(each.id for each in studies)}.", actor)


def _finished(session: Session, study_id: int) -> Study:
    study = find_study(session, study_id)
    if study.disputed:
        raise InputError(f"Study {study.id} is in conflict. {study.reason}")
    if study.state in IN_PROGRESS:
        raise InputError(f"Study {study.id} is still {study.state}.")
    return study
