"""Deleting images, results and names once they have served."""

import shutil
import time
from pathlib import Path

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from node.records import audit
from node.records.database import broad
from node.records.reviews import StoredProposal
from node.records.tables import (
    COMPLETED,
    OUTSTANDING,
    Delivery,
    DeliveryState,
    Identity,
    Result,
    Study,
)
from node.site import Site
from node.spool import holdings
from node.text import counted

_DAY_SECONDS = 86_400
# The receiver waits while a batch is written.
_STUDIES_AT_ONCE = 50


def apply_retention(site: Site, now: float | None = None) -> None:
    now = time.time() if now is None else now
    retention = site.settings.retention
    while _purge_images(site, now - retention.images_days * _DAY_SECONDS):
        pass
    while _purge_identities(site, now - retention.identities_days * _DAY_SECONDS):
        site.database.must_erase = True
    if site.database.must_erase:
        site.database.erase_deleted()


def take_files(site: Site, session: Session, study: Study) -> Path:
    """Move a study's files to scratch, for the caller to delete once its transaction has ended."""
    taken = site.folder.scratch()
    if site.folder.study(study.key).exists():
        site.folder.study(study.key).rename(taken)
    study.purged, study.held_since = True, None
    session.execute(delete(StoredProposal).where(StoredProposal.study_id == study.id))
    holdings.forget_files(session, study)
    return taken


def _purge_images(site: Site, before: float) -> bool:
    # A PACS that refuses one kind of result has been served. One that refuses them all has not.
    served = or_(
        ~Study.results.any(Result.current & Result.deliveries.any(Delivery.state == DeliveryState.REFUSED)),
        Study.results.any(Result.current & Result.deliveries.any(Delivery.state == DeliveryState.DELIVERED)),
    )
    due = select(Study).where(
        Study.purged.is_(False),
        broad(Study.state.in_(COMPLETED)),
        Study.finished_at <= before,
        broad(Study.held_since.is_(None)),
        ~Study.results.any(Result.deliveries.any(Delivery.state.in_(OUTSTANDING))),
        served,
    )
    taken = []
    try:
        with site.database.writing() as session:
            for study in session.scalars(due.limit(_STUDIES_AT_ONCE)).all():
                summary = f"Deleted {counted(study.images, 'image')} and any results."
                audit.record(session, "purged", summary, study=study)
                taken.append(take_files(site, session, study))
    finally:
        # On a full disk the commit fails, and can succeed next time only if these are gone.
        for folder in taken:
            shutil.rmtree(folder, ignore_errors=True)
    return bool(taken)


def _purge_identities(site: Site, before: float) -> bool:
    # Starting from the identities leaves out the years of studies that have none.
    named = Study.id.in_(select(Identity.study_id))
    due = select(Study).where(named, broad(Study.purged.is_(True)), Study.quiet_since <= before)
    with site.database.writing() as session:
        studies = session.scalars(due.limit(_STUDIES_AT_ONCE)).all()
        for study in studies:
            study.identity = None
            audit.record(session, "purged", "Deleted the name, ID and accession number.", study=study)
    return bool(studies)
