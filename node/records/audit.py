"""The audit log. Each row's hash covers the row and the hash before it. Rows hold UIDs, never names."""

import hashlib
import json
import logging
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Select, func, or_, select, text, union
from sqlalchemy.orm import Session

from node.records.database import Database, unindexed
from node.records.tables import Event, Identity, Study
from node.text import printable
from pipelines.errors import InputError

_GENESIS = "0" * 64
_VIEWS = ("viewed", "viewed_log")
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


def identified_by(query: str) -> CompoundSelect[Any]:
    """The ids of the studies with this UID, patient ID or accession number."""
    query = printable(query)  # as they are stored
    known = or_(Identity.patient_id == query, Identity.accession_number == query)
    return union(select(Study.id).where(Study.study_uid == query), select(Identity.study_id).where(known))


@dataclass(frozen=True)
class Search:
    """All given conditions must hold. `study` is a whole study UID, patient ID or accession number."""

    study: str | None = None
    study_id: int | None = None
    action: str | None = None
    user: str | None = None
    text: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    with_views: bool = True

    def select(self, session: Session) -> Select[Any]:
        query = select(Event)
        if self.study:
            query = query.where(Event.study_id.in_(identified_by(self.study)))
        if self.study_id is not None:
            query = query.where(Event.study_id == self.study_id)
        of_a_study = bool(self.study) or self.study_id is not None
        if self.action:
            action = Event.action.in_(_actions_meant(session, self.action))
            query = query.where(unindexed(action) if of_a_study else action)
        elif not self.with_views:
            query = query.where(Event.action.not_in(_VIEWS))
        if self.user:
            name = printable(self.user)
            query = query.where(Event.actor.collate("NOCASE").in_([name, f"console {name}", f"user {name}"]))
        if self.text:
            meant = Event.action.in_(_actions_meant(session, self.text))
            query = query.where(or_(meant, _says(printable(self.text))))
        period = [Event.at >= _seconds(self.since)] if self.since else []
        period += [Event.at < _seconds(self.until)] if self.until else []
        if period and not of_a_study:
            query = query.where(_among_ids_of(period))
        return query.where(*map(unindexed, period))


def actions_in(database: Database) -> list[str]:
    """Every action that the log holds, in alphabetical order."""
    with database.reading() as session:
        return list(_actions(session))


def _actions(session: Session) -> Iterator[str]:
    """One step through the index for each. DISTINCT would read all of it."""
    action: str | None = ""
    while action := session.scalar(select(func.min(Event.action)).where(Event.action > action)):
        yield action


def _actions_meant(session: Session, word: str) -> list[str]:
    """People give the command's name: "discard" for `discarded`, and "retry" for `retried`."""
    word, known = word.lower().replace(" ", "_"), list(_actions(session))
    # These two are actions of their own, even in a log that so far has only a reader's.
    if word in (*known, "rejected", "corrected"):
        return [word]
    return [action for action in known if action.startswith(word[:-1] if len(word) > 4 else word)]


def _says(words: str) -> ColumnElement[bool]:
    """Whole words, so that ada is not found in adam. A part of a UID will do."""
    before, after = (r"\b" if edge.isalpha() else "" for edge in (words[0], words[-1]))
    pattern = f"(?i){before}{re.escape(words)}{after}"
    columns = (Event.actor, Event.study_uid, Event.summary, Event.detail)
    # LIKE is quick, and leaves few rows for the pattern, which runs in Python.
    return or_(*(each.contains(words, autoescape=True) & each.regexp_match(pattern) for each in columns))


def _seconds(moment: datetime) -> float:
    try:
        return moment.timestamp()
    except (ValueError, OverflowError) as error:
        raise InputError(f"The year {moment.year} is out of range.") from error


def _among_ids_of(period: Sequence[ColumnElement[bool]]) -> ColumnElement[bool]:
    """Lets SQLite read a period's rows in order. A clock that stepped back leaves others among them."""
    # With a bare id, SQLite would walk the table and not the index of times.
    first, last = (select(end(Event.id + 0)).where(*period).correlate(None) for end in (func.min, func.max))
    return Event.id.between(first.scalar_subquery(), last.scalar_subquery())


def latest(database: Database, search: Search, limit: int = 100, before: int | None = None) -> list[Event]:
    """Matching rows, newest first. For the next page, pass the last row's id as `before`."""
    with database.reading() as session:
        query = search.select(session).order_by(Event.id.desc()).limit(limit)
        return list(session.scalars(query if before is None else query.where(Event.id < before)))


def _in_order(session: Session, search: Search) -> Iterable[Any]:
    """Plain rows, which load faster than events, and never all at once."""
    rows = search.select(session).with_only_columns(Event.__table__).order_by(Event.id)
    return session.execute(rows.execution_options(yield_per=1000))


def export(database: Database, search: Search) -> Iterator[str]:
    """Matching rows as lines of JSON, oldest first, with all that is needed to check the chain elsewhere."""
    with database.reading() as session:
        for event in _in_order(session, search):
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
        for event in _in_order(session, Search()):
            if event.id != rows + 1:
                return Verdict(rows, head, f"Row {rows + 1} is missing.")
            if event.hash != _hash(head, event):
                return Verdict(rows, head, f"Row {event.id} has been changed.")
            rows, head = event.id, event.hash
            found = found or head == earlier_head
        if _last_id(session) > rows:
            return Verdict(rows, head, f"The rows after row {rows} are missing.")
    return Verdict(rows, head, None if found else "The given head is not in the log.")
