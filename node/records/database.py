"""Transactions on the SQLite file, shared by the node's threads and by commands in other processes."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Boolean, ColumnElement, create_engine, event, func, inspect, text
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlalchemy.orm import Session

from node.records.tables import SCHEMA_VERSION
from pipelines.errors import InputError

MIGRATIONS = Path(__file__).parent / "migrations"
_ERASING_WAIT_SECONDS = 0.2


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def broad(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same condition, but SQLite uses no index for it. It keeps no statistics, and may pick the worst."""
    return func.coalesce(condition, False, type_=Boolean)


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._writing = threading.Lock()
        self.must_erase = False
        if not path.exists():
            path.touch(0o600)
        self._file = path.stat()
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            # By default SQLite would put an empty database in the place of one that has been deleted.
            creator=lambda: sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=rw", timeout=30, check_same_thread=False, uri=True
            ),
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _configure)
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
        # SQLite's own waiting polls; the lock hands over at once.
        with self._writing, Session(self.engine, expire_on_commit=False) as session:
            session.execute(text("BEGIN IMMEDIATE"))
            yield session
            session.commit()

    def erase_deleted(self) -> None:
        """Empty the write-ahead log, which still holds copies of deleted rows.

        It gives up behind a long read, such as an export, because every writer would wait with it.
        """
        with self._writing, closing(sqlite3.connect(self._path, timeout=_ERASING_WAIT_SECONDS)) as connection:
            busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            self.must_erase = bool(busy)

    def close(self) -> None:
        self.engine.dispose()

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
