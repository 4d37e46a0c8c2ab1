"""Finding studies."""

import json
import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, false, func, or_, select
from sqlalchemy.orm import Session, selectinload

from node.records import audit
from node.records.database import unindexed
from node.records.search_key import spellings
from node.records.tables import UNDELIVERED, Conflict, Delivery, Event, Identity, Result, Study, StudyState
from node.site import Site
from node.text import printable
from pipelines.errors import InputError

_LONGEST_QUERY = 300
_MOST_WORDS = 12
_YEAR, _MONTH, _DAY = r"(?P<year>(19|20)\d\d)", r"(?P<month>\d\d?)", r"(?P<day>\d\d?)"
_SHORT_YEAR = r"(?P<year>(19|20)?\d\d)"
# 3/4/2019 is in March in some countries and in April in others, so it finds both.
_DATES = (
    rf"{_YEAR}([-./]{_MONTH}([-./]{_DAY})?)?",
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)?",
    rf"({_DAY}[-./])?{_MONTH}[-./]{_YEAR}",
    rf"{_DAY}[./]{_MONTH}[./]{_SHORT_YEAR}",
    rf"{_MONTH}/{_DAY}/{_SHORT_YEAR}",
)
_MODALITIES = ("CT", "CR", "DX")


def list_studies(
    site: Site,
    *,
    state: str | None = None,
    query: str | None = None,
    undelivered: bool = False,
    held: bool = False,
    limit: int | None = 50,
    before: int | None = None,
) -> Sequence[Study]:
    """Newest first, with their identities, results and deliveries. For the next page, pass the last id.

    Each word of `query` is a part of a name, an ID or an accession number, a date of scan or birth or its
    year or month, a modality, or the study's UID.
    Studies whose whole ID, accession number or UID is the query come before all others.
    """
    studies = select(Study).options(selectinload(Study.results))
    if state:
        studies = studies.where(
            unindexed(Study.state == state) if query or undelivered else Study.state == state
        )
    if held:
        studies = studies.where(Study.id.in_(select(Study.id).where(Study.held_since > 0).correlate(None)))
    if undelivered:
        lacking = select(Result.study_id).join(Delivery).where(Delivery.state.in_(UNDELIVERED))
        studies = studies.where(Study.id.in_(lacking))
    with site.database.reading() as session:
        if not query:
            return _page(session, studies, Study.id, limit, before)
        matches = _matches(query)
        whole = set(session.scalars(audit.identified_by(query.strip())))
        found = []
        if before is None or before in whole:
            found, before = _page(session, studies.where(Study.id.in_(whole)), Study.id, limit, before), None
        # Reading the identities in their own order lets SQLite stop at a full page.
        parts = studies.join(Identity).where(matches, Study.id.not_in(whole))
        return found + _page(session, parts, Identity.study_id, limit and limit - len(found), before)


def related_studies(site: Site, study: Study) -> Sequence[Study]:
    """Its rivals in a conflict, or the studies that its images were corrected to or from."""
    with site.database.reading() as session:
        if study.state == StudyState.CONFLICT:
            rivals = select(Conflict.rival_id).where(Conflict.study_id == study.id, Conflict.doubt != "")
            numbers = set(session.scalars(rivals))
        else:
            links = select(Event.detail).where(
                Event.study_id == study.id, unindexed(Event.action == "corrected")
            )
            details = [json.loads(each) for each in session.scalars(links)]
            numbers = {each[key] for each in details for key in ("to_study", "from_study") if key in each}
        return session.scalars(select(Study).where(Study.id.in_(numbers)).order_by(Study.id)).all()


def _page(
    session: Session, studies: Select[Any], key: Any, limit: int | None, before: int | None
) -> list[Study]:
    older = studies if before is None else studies.where(key < before)
    return list(session.scalars(older.order_by(key.desc()).limit(limit)))


def _matches(query: str) -> ColumnElement[bool]:
    # People who know a PACS add its wildcard.
    words = [
        word for word in re.split(r"[\s^=,;*]+", printable(" ".join(query.split()))) if spellings(word)[0]
    ]
    if len(query) > _LONGEST_QUERY or len(words) > _MOST_WORDS:
        raise InputError(f"A search has at most {_MOST_WORDS} words and {_LONGEST_QUERY} characters.")
    return and_(*map(_has_word, words)) if words else false()


def _has_word(word: str) -> ColumnElement[bool]:
    ways = [func.instr(Identity.search_key, each) > 0 for each in spellings(word)]
    for pattern in _DATES:
        if date := re.fullmatch(pattern, word):
            year, *others = date.group("year", "month", "day")
            start = "-".join([year.rjust(4, "_"), *(part.zfill(2) for part in others if part)])
            ways += [column.like(f"{start}%") for column in (Identity.scanned_at, Identity.birth_date)]
    if word.upper() in _MODALITIES:
        ways.append(func.instr(Study.modalities, word.upper()) > 0)
    if word.count(".") > 2:
        ways.append(unindexed(Study.study_uid == word))
    return or_(*ways)
