"""Deleting images, results and names once they have served."""

import shutil
import time
from pathlib import Path

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from node.records import audit
from node.records.tables import COMPLETED, OUTSTANDING, Delivery, DeliveryState, Identity, Result, Study
from node.site import Site
from node.text import counted

_DAY_SECONDS = 86_400
_STUDIES_AT_ONCE = 50


def _has_delivery(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return Study.results.any(Result.deliveries.any(*conditions))


def apply_retention(site: Site, now: float | None = None) -> None:
    now = time.time() if now is None else now
    retention = site.settings.retention
    while _purge_images(site, now - retention.images_days * _DAY_SECONDS):
        pass
    _purge_identities(site, now - retention.identities_days * _DAY_SECONDS)


def take_files(site: Site, study: Study) -> Path:
    """Move a study's files to scratch, for the caller to delete once its transaction has ended."""
    taken = site.folder.scratch()
    if site.folder.study(study.key).exists():
        site.folder.study(study.key).rename(taken)
    study.purged = True
    return taken


def _purge_images(site: Site, before: float) -> bool:
    # A PACS that refuses one kind of result has been served. One that refuses them all has not.
    served = or_(
        ~_has_delivery(Delivery.state == DeliveryState.REFUSED),
        Study.results.any(Result.current & Result.deliveries.any(Delivery.state == DeliveryState.DELIVERED)),
    )
    due = select(Study).where(
        Study.purged.is_(False),
        Study.state.in_(COMPLETED),
        Study.finished_at <= before,
        ~_has_delivery(Delivery.state.in_(OUTSTANDING)),
        served,
    )
    with site.database.writing() as session:
        taken = [_purge(site, session, study) for study in session.scalars(due.limit(_STUDIES_AT_ONCE)).all()]
    for folder in taken:
        shutil.rmtree(folder, ignore_errors=True)
    return bool(taken)


def _purge(site: Site, session: Session, study: Study) -> Path:
    audit.record(session, "purged", f"Deleted {counted(study.images, 'image')} and any results.", study=study)
    return take_files(site, study)


def _purge_identities(site: Site, before: float) -> None:
    due = select(Study).join(Identity).where(Study.purged.is_(True), Study.quiet_since <= before)
    with site.database.writing() as session:
        studies = session.scalars(due).all()
        for study in studies:
            study.identity = None
            audit.record(session, "purged", "Deleted the name, ID and accession number.", study=study)
    if studies:
        site.database.erase_deleted()
