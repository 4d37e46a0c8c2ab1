"""Deleting images, results and names once they have served."""

import json
import shutil
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from node.admin.text import counted
from node.records import audit
from node.records.database import broad
from node.records.tables import (
    COMPLETED,
    OUTSTANDING,
    Delivery,
    DeliveryState,
    Event,
    Identity,
    Result,
    Study,
)
from node.service.site import Site

_DAY_SECONDS = 86_400
# The receiver waits while a batch is written.
_STUDIES_AT_ONCE = 50
_DELETIONS = ("purged", "discarded")


def _has_delivery(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return Study.results.any(Result.deliveries.any(*conditions))


def apply_retention(site: Site, now: float | None = None) -> None:
    now = time.time() if now is None else now
    retention = site.settings.retention
    while _purge_images(site, now - retention.images_days * _DAY_SECONDS):
        pass
    while _purge_identities(site, now - retention.identities_days * _DAY_SECONDS):
        site.database.must_erase = True
    if site.database.must_erase:
        site.database.erase_deleted()


def take_files(site: Site, study: Study) -> Path:
    """Move a study's files to scratch, for the caller to delete once its transaction has ended."""
    taken = site.folder.scratch()
    if site.folder.study(study.key).exists():
        site.folder.study(study.key).rename(taken)
    study.purged = True
    return taken


def findings_without_images(
    session: Session, study: Study, examined: Collection[str]
) -> list[dict[str, Any]]:
    """The stored findings whose images were deleted, and have not all been sent again.

    `examined` are the sources that are here now. They stand in where a crash left no list of instances.
    """
    if not study.findings:
        return []
    held: set[tuple[str, str]] = set()
    deleted: set[tuple[str, str]] = set()
    deleted_since_findings = False
    rows = select(Event.action, Event.detail).where(Event.study_id == study.id).order_by(Event.id)
    for action, detail in session.execute(rows):
        if action == "received":
            series = json.loads(detail).get("series", {})
            held |= {(series_uid, uid) for series_uid, uids in series.items() for uid in uids}
        elif action in _DELETIONS:
            held, deleted, deleted_since_findings = set(), deleted | held, True
        elif action in ("measured", "partial", "declined"):
            deleted_since_findings = False
    if not deleted_since_findings:
        return []
    # The source of a CT's finding is a series, and that of a radiograph's an instance.
    whole = set(examined) - {uid for image in deleted - held for uid in image}
    return [finding for finding in study.findings if finding["source"] not in whole]


def _purge_images(site: Site, before: float) -> bool:
    # A PACS that refuses one kind of result has been served. One that refuses them all has not.
    served = or_(
        ~_has_delivery(Delivery.state == DeliveryState.REFUSED),
        Study.results.any(Result.current & Result.deliveries.any(Delivery.state == DeliveryState.DELIVERED)),
    )
    due = select(Study).where(
        Study.purged.is_(False),
        broad(Study.state.in_(COMPLETED)),
        Study.finished_at <= before,
        ~_has_delivery(Delivery.state.in_(OUTSTANDING)),
        served,
    )
    taken = []
    try:
        with site.database.writing() as session:
            for study in session.scalars(due.limit(_STUDIES_AT_ONCE)).all():
                summary = f"Deleted {counted(study.images, 'image')} and any results."
                audit.record(session, "purged", summary, study=study)
                taken.append(take_files(site, study))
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
