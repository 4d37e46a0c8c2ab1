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

Rows = dict[str, list[dict[str, Any]]]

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
            for study in _select(database, "studies", "serial > ? ORDER BY serial", last_serial(journal)):
                rows = {"studies": [study]} | {
                    table: _select(database, table, f"{own} ORDER BY rowid", study["id"])
                    for table, own in _ROWS_OF_A_STUDY.items()
                }
                identified = bool(_select(database, "identities", _OWN, study["id"]))
                packed = isal_zlib.compress(json.dumps(rows).encode())
                journal.exec_driver_sql(
                    "REPLACE INTO studies VALUES (?, ?, ?, ?, ?)",
                    (study["serial"], study["key"], SCHEMA_VERSION, identified, packed),
                )

    def replay(self, database: Connection) -> Iterator[tuple[int, bool]]:
        """Put in the studies that are newer here. Gives their ids, and whether each keeps its identity."""
        newer = "SELECT identified, rows FROM studies WHERE serial > ? ORDER BY serial"
        with self.engine.connect() as journal:
            for identified, packed in journal.exec_driver_sql(newer, (last_serial(database),)):
                yield _put(database, json.loads(isal_zlib.decompress(packed))), bool(identified)


def _select(database: Connection, table: str, condition: str, value: Any) -> list[dict[str, Any]]:
    found = database.exec_driver_sql(f"SELECT * FROM {table} WHERE {condition}", (value,))
    columns = list(found.keys())
    return [dict(zip(columns, row, strict=True)) for row in found]


def _put(database: Connection, rows: Rows) -> int:
    """A study keeps its number, unless another has it. Its other rows get new ones."""
    [study] = rows["studies"]
    if known := _select(database, "studies", "key = ?", study["key"]):
        study["id"] = known[0]["id"]
    elif _select(database, "studies", "id = ?", study["id"]):
        del study["id"]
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
