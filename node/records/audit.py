"""The audit log. Each row's hash covers the row and the hash before it. Rows hold UIDs, never names."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, or_, select, text
from sqlalchemy.orm import Session

from node.records.database import Database
from node.records.tables import Event, Identity, Study
from node.text import printable

_GENESIS = "0" * 64
_HASHED = ("id", "at", "actor", "action", "study_id", "study_uid", "summary", "detail")

log = logging.getLogger(__name__)


def _hash(previous: str, event: Any) -> str:
    fields = [previous, *(getattr(event, name) for name in _HASHED)]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()


def _last_id(session: Session) -> int:
    """SQLite remembers the highest number that it has seen, even if that row is gone."""
    return session.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = 'events'")) or 0


def record(
    session: Session,
    action: str,
    summary: str,
    *,
    study: Study | None = None,
    actor: str = "node",
    detail: Mapping[str, Any] | None = None,
) -> None:
    """Append a row, in the transaction from `Database.writing` that makes the change which it describes."""
    previous = session.scalar(select(Event.hash).order_by(Event.id.desc()).limit(1))
    event = Event(
        id=_last_id(session) + 1,
        at=time.time(),
        actor=printable(actor),
        action=action,
        study_id=study.id if study else None,
        study_uid=study.study_uid if study else None,
        summary=printable(summary),
        detail=json.dumps(detail or {}),
    )
    event.hash = _hash(previous or _GENESIS, event)
    session.add(event)
    session.flush()
    log.info("%s%s: %s", f"study {study.id} " if study else "", action, event.summary)


def identified_by(query: str) -> ColumnElement[bool]:
    """Studies with this UID, patient ID or accession number."""
    known = or_(Identity.patient_id == query, Identity.accession_number == query)
    return or_(Study.study_uid == query, Study.id.in_(select(Identity.study_id).where(known)))


@dataclass(frozen=True)
class Search:
    """All given conditions must hold. `study` is a study UID, a patient ID or an accession number."""

    study: str | None = None
    study_id: int | None = None
    action: str | None = None
    text: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def select(self) -> Select[Any]:
        query = select(Event)
        if self.study:
            query = query.where(Event.study_id.in_(select(Study.id).where(identified_by(self.study))))
        if self.study_id is not None:
            query = query.where(Event.study_id == self.study_id)
        if self.action:
            query = query.where(Event.action == self.action)
        if self.text:
            columns = (Event.actor, Event.study_uid, Event.summary, Event.detail)
            query = query.where(or_(*(column.contains(self.text, autoescape=True) for column in columns)))
        if self.since:
            query = query.where(Event.at >= self.since.timestamp())
        if self.until:
            query = query.where(Event.at < self.until.timestamp())
        return query


def latest(database: Database, search: Search, limit: int = 100, before: int | None = None) -> list[Event]:
    """Matching rows, newest first. For the next page, pass the last row's id as `before`."""
    query = search.select().order_by(Event.id.desc()).limit(limit)
    with database.reading() as session:
        return list(session.scalars(query if before is None else query.where(Event.id < before)))


def export(database: Database, search: Search) -> Iterator[str]:
    """Matching rows as lines of JSON, oldest first, with all that is needed to check the chain elsewhere."""
    with database.reading() as session:
        for event in session.scalars(search.select().order_by(Event.id).execution_options(yield_per=1000)):
            fields = {name: getattr(event, name) for name in (*_HASHED, "hash")}
            yield json.dumps({"time": datetime.fromtimestamp(event.at, UTC).isoformat(), **fields})


@dataclass(frozen=True)
class Verdict:
    rows: int
    head: str
    fault: str | None = None


def verify(database: Database, earlier_head: str | None = None) -> Verdict:
    """Check the chain. A head noted earlier also exposes a log that was rewritten with fresh hashes."""
    rows, head, found = 0, _GENESIS, earlier_head in (None, _GENESIS)
    with database.reading() as session:
        query = select(Event.__table__).order_by(Event.id).execution_options(yield_per=1000)
        for event in session.execute(query):
            if event.id != rows + 1:
                return Verdict(rows, head, f"Row {rows + 1} is missing.")
            if event.hash != _hash(head, event):
                return Verdict(rows, head, f"Row {event.id} has been changed.")
            rows, head = event.id, event.hash
            found = found or head == earlier_head
        if _last_id(session) > rows:
            return Verdict(rows, head, f"The rows after row {rows} are missing.")
    return Verdict(rows, head, None if found else "The given head is not in the log.")
