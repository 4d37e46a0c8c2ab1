"""The journal: a second copy of each study's rows, from which a restored database catches up.

It is a SQLite file in the spool, so restoring the database leaves it alone. It holds neither the identities
nor the audit log.
"""

import json
from collections.abc import Iterator
from typing import Any

from isal import isal_zlib
from sqlalchemy import Connection, Engine

from node.records.tables import SCHEMA_VERSION

_OWN = "study_id = ?"
# Each table after those that it refers to.
_ROWS_OF_A_STUDY = {
    **dict.fromkeys(
        ["transfers", "instances", "conflicts", "exams", "proposals", "reviews", "results"], _OWN
    ),
    "deliveries": f"result_id IN (SELECT id FROM results WHERE {_OWN})",
}


def last_serial(either: Connection) -> int:
    """Of the database, or of the journal."""
    return either.exec_driver_sql("SELECT coalesce(max(serial), 0) FROM studies").scalar_one()


class Journal:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        with engine.connect() as journal:
            journal.exec_driver_sql(
                "CREATE TABLE IF NOT EXISTS studies"
                " (serial INTEGER PRIMARY KEY, key TEXT UNIQUE, schema TEXT, identified INTEGER, rows BLOB)"
            )

    def lead(self, database: Connection) -> int:
        """By how many changes it is ahead of the database."""
        with self.engine.connect() as journal:
            return last_serial(journal) - last_serial(database)

    def copy(self, database: Connection) -> None:
        """Every study that has changed since the last copy, so one that a crash left out is made up for."""
        with self.engine.begin() as journal:
            journal.exec_driver_sql("BEGIN")
            changed = "SELECT id, key, serial FROM studies WHERE serial > ? ORDER BY serial"
            for number, key, serial in database.exec_driver_sql(changed, (last_serial(journal),)).all():
                tables = {"studies": "id = ?", **_ROWS_OF_A_STUDY}.items()
                rows = {table: _select(database, table, own, number) for table, own in tables}
                identified = len(_select(database, "identities", _OWN, number)) > 1
                journal.exec_driver_sql(
                    "REPLACE INTO studies VALUES (?, ?, ?, ?, ?)",
                    (serial, key, SCHEMA_VERSION, identified, isal_zlib.compress(json.dumps(rows).encode())),
                )

    def replay(self, database: Connection) -> Iterator[tuple[int, bool]]:
        """Put in the studies that are newer here. Gives their ids, and whether each keeps its identity."""
        newer = "SELECT identified, rows FROM studies WHERE serial > ? ORDER BY serial"
        with self.engine.connect() as journal:
            for identified, packed in journal.exec_driver_sql(newer, (last_serial(database),)):
                yield _put(database, json.loads(isal_zlib.decompress(packed))), bool(identified)


def _select(database: Connection, table: str, condition: str, value: Any) -> list[Any]:
    """The names of the columns, and then the rows."""
    found = database.connection.execute(f"SELECT * FROM {table} WHERE {condition} ORDER BY rowid", (value,))
    return [[name for name, *_ in found.description], *found]


def _put(database: Connection, tables: dict[str, list[Any]]) -> int:
    """A study keeps its number, unless another has it. Its other rows get new ones."""
    rows = {
        table: [dict(zip(names, each, strict=True)) for each in own]
        for table, (names, *own) in tables.items()
    }
    [study] = rows["studies"]
    known = "SELECT id, key FROM studies WHERE key = ? OR id = ?"
    numbers = {key: number for number, key in database.exec_driver_sql(known, (study["key"], study["id"]))}
    study["id"] = numbers.get(study["key"], None if numbers else study["id"])
    number = _insert(database, "studies", study)
    results: dict[int, int] = {}
    for table, own in reversed(_ROWS_OF_A_STUDY.items()):
        database.exec_driver_sql(f"DELETE FROM {table} WHERE {own}", (number,))
    for table in _ROWS_OF_A_STUDY:
        for row in rows[table]:
            earlier_id = row.pop("id", None)
            row |= {"result_id": results[row["result_id"]]} if "result_id" in row else {"study_id": number}
            new_id = _insert(database, table, row)
            if table == "results":
                results[earlier_id] = new_id
    return number


def _insert(database: Connection, table: str, row: dict[str, Any]) -> int:
    columns, marks = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
    statement = f"REPLACE INTO {table} ({columns}) VALUES ({marks})"
    return database.exec_driver_sql(statement, tuple(row.values())).lastrowid
