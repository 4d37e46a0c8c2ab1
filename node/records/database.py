"""Transactions on the SQLite file, shared by the node's threads and by commands in other processes."""

import fcntl
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Boolean, ColumnElement, Engine, create_engine, event, func, inspect, text
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlalchemy.orm import Session

from node.records.journal import Journal, last_serial
from node.records.tables import SCHEMA_VERSION, Study
from node.text import cause
from pipelines.errors import InputError

MIGRATIONS = Path(__file__).parent / "migrations"
_ERASING_WAIT_SECONDS = 0.2

log = logging.getLogger(__name__)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _engine(path: Path) -> Engine:
    if not path.exists():
        path.touch(0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        # By default SQLite would put an empty database in the place of one that has been deleted.
        creator=lambda: sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=rw", timeout=30, check_same_thread=False, uri=True
        ),
        max_overflow=-1,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _configure)
    return engine


def unindexed(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same condition, but SQLite uses no index for it. It keeps no statistics, and may pick the worst."""
    return func.coalesce(condition, False, type_=Boolean)


def after_commit(session: Session, action: Callable[[], None]) -> None:
    """For deleting files: it happens only if the transaction commits, and before the next one begins."""
    session.info.setdefault("after_commit", []).append(action)


def number_change(session: Session, study: Study) -> None:
    """Have the journal copy a study, if this transaction has changed anything or the journal lacks it."""
    session.flush()
    if _rows_changed(session) > session.info["rows_changed"] or not study.serial:
        study.serial = last_serial(session.connection()) + 1
        session.flush()


def _rows_changed(session: Session) -> int:
    return session.connection().connection.total_changes


class Database:
    """`is_journaled` says whether the journal has all that this process has written."""

    def __init__(self, path: Path, journal: Path) -> None:
        self._path = path
        self.must_erase, self.is_journaled = False, True
        self.engine = _engine(path)
        self._file = path.stat()
        try:
            self.journal = Journal(_engine(journal))
        except DatabaseError as error:
            raise InputError(f"The journal {journal} cannot be opened: {error.orig}.") from error
        try:
            if self._version() != SCHEMA_VERSION:
                self._upgrade(path)
        except DatabaseError as error:
            raise InputError(f"The database {path} cannot be opened: {error.orig}.") from error

    @property
    def is_lost(self) -> bool:
        """SQLite goes on writing to a file that has been deleted or replaced, where no restart finds it."""
        try:
            return not os.path.samestat(self._file, self._path.stat())
        except FileNotFoundError:
            return True

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """A consistent snapshot. What it loads stays readable afterwards."""
        with Session(self.engine) as session:
            session.execute(text("BEGIN"))
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """The only writer for its duration, and on disk when it ends."""
        if self.is_lost:
            raise OperationalError(
                None, None, sqlite3.OperationalError("its file has been deleted or replaced")
            )
        with self._locked(), Session(self.engine, expire_on_commit=False) as session:
            session.execute(text("BEGIN IMMEDIATE"))
            session.info["rows_changed"] = _rows_changed(session)
            yield session
            session.commit()
            # The change is made, so a fault from here on must not look as if it were not.
            self.is_journaled = False
            with suppress(DatabaseError):
                self.journal.copy(session.connection())
                self.is_journaled = True
            for action in session.info.get("after_commit", ()):
                try:
                    action()
                except (OSError, InputError) as error:
                    log.error("A study's files could not be brought up to date: %s", cause(error))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Against other threads and processes. SQLite's own lock would end with the commit."""
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def erase_deleted(self) -> None:
        """Empty the write-ahead log, which still holds copies of deleted rows.

        It gives up behind a long read, such as an export, because every writer would wait with it.
        """
        with (
            self._locked(),
            closing(sqlite3.connect(self._path, timeout=_ERASING_WAIT_SECONDS)) as connection,
        ):
            busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            self.must_erase = bool(busy)

    def close(self) -> None:
        self.engine.dispose()
        self.journal.engine.dispose()

    def _version(self) -> str | None:
        with self.reading() as session:
            if not inspect(session.connection()).has_table("alembic_version"):
                return None
            return session.scalar(text("SELECT version_num FROM alembic_version"))

    def _upgrade(self, path: Path) -> None:
        from alembic import command, config, util

        with self.writing() as session:
            migrations = config.Config(attributes={"connection": session.connection()})
            migrations.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            try:
                command.upgrade(migrations, "head")
            except util.CommandError as error:
                raise InputError(f"The database {path} was written by a later release.") from error
