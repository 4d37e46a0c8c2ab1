"""Deleting images, results and names when their time is up."""

import shutil
import time

from sqlalchemy import or_, select

from node.lifecycle import outbox
from node.lifecycle.progress import purge
from node.lifecycle.reconcile import reconcile, reconcile_all
from node.records import audit
from node.records.database import unindexed
from node.records.tables import (
    COMPLETED,
    OUTSTANDING,
    Delivery,
    DeliveryState,
    Fault,
    Identity,
    Result,
    Study,
)
from node.site import MEGABYTE, Site
from node.text import counted

_DAY_SECONDS = 86_400
# The receiver waits while a batch is deleted.
_STUDIES_AT_ONCE = 10
_ROOM_TO_COMMIT_BYTES = 16 * MEGABYTE
_IS_REFUSED = Delivery.state == DeliveryState.REFUSED


def apply_retention(site: Site, now: float | None = None) -> None:
    now = time.time() if now is None else now
    retention = site.settings.retention
    while _purge_images(site, now - retention.images_days * _DAY_SECONDS):
        pass
    _give_up_refused_notices(site, now - retention.images_days * _DAY_SECONDS)
    while _purge_identities(site, now - retention.identities_days * _DAY_SECONDS):
        site.database.must_erase = True
    if site.database.must_erase:
        site.database.erase_deleted()


def _purge_images(site: Site, before: float) -> bool:
    # A study of which nothing was delivered is kept for a resend, unless that cannot help.
    may_be_resent = Result.deliveries.any(_IS_REFUSED & (Delivery.fault != Fault.REFUSED_FINALLY))
    is_delivered = Result.deliveries.any(Delivery.state == DeliveryState.DELIVERED)
    due = select(Study).where(
        Study.purged.is_(False),
        unindexed(Study.state.in_(COMPLETED)),
        Study.finished_at <= before,
        unindexed(Study.held_since.is_(None)),
        ~Study.results.any(Result.current & Result.deliveries.any(Delivery.state.in_(OUTSTANDING))),
        or_(
            ~Study.results.any(Result.current & may_be_resent),
            Study.results.any(Result.current & is_delivered),
        ),
    )
    with site.database.writing() as session:
        studies = session.scalars(due.limit(_STUDIES_AT_ONCE)).all()
        for study in studies:
            if site.folder.free_bytes() < _ROOM_TO_COMMIT_BYTES:
                shutil.rmtree(site.folder.images(study.key), ignore_errors=True)
            audit.record(
                session, "purged", f"Deleted {counted(study.images, 'image')} and any results.", study=study
            )
            purge(study)
            reconcile(site, session, study)
    return bool(studies)


def _give_up_refused_notices(site: Site, before: float) -> None:
    """A notice outlasts its study's files until it is delivered, but not for ever: it names the patient."""
    refused = select(Delivery).join(Result).join(Study).where(_IS_REFUSED, unindexed(Study.purged.is_(True)))
    with site.database.writing() as session:
        deliveries = session.scalars(refused.where(Result.created_at <= before)).all()
        for delivery in deliveries:
            outbox.cancel(delivery)
        reconcile_all(site, session, deliveries)


def _purge_identities(site: Site, before: float) -> bool:
    # Starting from the identities leaves out the years of studies that have none.
    named = Study.id.in_(select(Identity.study_id))
    is_finished = unindexed(Study.purged.is_(True) & ~Study.disputed)
    due = select(Study).where(named, is_finished, Study.quiet_since <= before)
    with site.database.writing() as session:
        studies = session.scalars(due.limit(_STUDIES_AT_ONCE)).all()
        for study in studies:
            study.identity = None
            audit.record(session, "purged", "Deleted the name, ID and accession number.", study=study)
            reconcile(site, session, study)
    return bool(studies)
