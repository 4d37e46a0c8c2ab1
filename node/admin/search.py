"""Finding studies."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import selectinload

from node.admin import deliveries
from node.records import audit
from node.records.database import broad
from node.records.tables import (
    Result,
    Study,
)
from node.service.site import Site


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
        studies = studies.where(Study.id.in_(deliveries.undelivered(site, Result.study_id)))
    if before is not None:
        studies = studies.where(Study.id < before)
    with site.database.reading() as session:
        return session.scalars(studies).all()
