import hashlib
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from unittest.mock import patch

import pytest

from node.records import audit
from node.records.database import Database
from pipelines.errors import InputError


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path / "node.sqlite", tmp_path / "journal.sqlite")
    for number in range(1, 6):
        add(database, f"Row {number}: 100%.", "odd" if number % 2 else "even")
    return database


def add(database, summary, action="noted"):
    with database.writing() as session:
        audit.record(session, action, summary, detail={"uid": f"1.2.{summary[4:5]}"})


def tamper(database, statement):
    with closing(sqlite3.connect(database.engine.url.database)) as connection:
        connection.executescript(statement)


def found(database, **search):
    return [event.id for event in audit.latest(database, audit.Search(**search))]


@pytest.mark.parametrize("statement", ["UPDATE events SET actor = 'x'", "DELETE FROM events"])
def test_the_log_is_append_only(database, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        tamper(database, statement)


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE events SET summary = 'x' WHERE id = 3", "Row 3 has been changed."),
        ("UPDATE events SET at = at + 0.001 WHERE id = 5", "Row 5 has been changed."),
        ("DELETE FROM events WHERE id = 1", "Row 1 is missing."),
        ("DELETE FROM events WHERE id > 3", "The rows after row 3 are missing."),
        (
            "DELETE FROM events WHERE id > 3; UPDATE sqlite_sequence SET seq = 3",
            "The given head is not in the log.",
        ),
    ],
)
def test_verify_finds_what_was_done(database, statement, fault):
    head = audit.verify(database).head
    assert audit.verify(database, head) == audit.Verdict(5, head)
    tamper(database, f"DROP TRIGGER events_no_update; DROP TRIGGER events_no_delete; {statement}")
    assert audit.verify(database, head).fault == fault
    add(database, "Later rows hide nothing.")
    assert audit.verify(database, head).fault


def test_writers_on_separate_connections_keep_one_chain(database, tmp_path):
    writers = [Database(tmp_path / "node.sqlite", tmp_path / "journal.sqlite") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, writers * 10, ["Zoë\n\x1b[2J\udc80"] * 40))
    verdict = audit.verify(database)
    assert (verdict.rows, verdict.fault) == (45, None)
    assert audit.latest(database, audit.Search())[0].summary == "Zoë??[2J?"


def test_search(database):
    assert found(database, action="even") == [4, 2]
    assert found(database, text="1.2.3") == [3]
    assert found(database, text="Row%100") == found(database, text="' OR 1=1 --") == []
    assert found(database, since=datetime.now() + timedelta(hours=1)) == []
    assert found(database, until=datetime.now() + timedelta(hours=1)) == [5, 4, 3, 2, 1]
    assert [event.id for event in audit.latest(database, audit.Search(), limit=2, before=4)] == [3, 2]


@pytest.mark.parametrize(
    ("search", "rows"),
    [
        ({"action": "discard"}, [6]),
        ({"text": "discard"}, [6]),
        ({"action": "Retry"}, [7]),
        ({"action": "viewed"}, [8]),
        ({"user": "ada"}, [9, 6]),
        ({"user": "pacs"}, [10]),
        ({"text": "ada"}, [9, 6]),
        ({"text": "DONE by adam"}, [8, 7]),
        ({"text": "done", "with_views": False}, [10, 7, 6]),
    ],
)
def test_an_action_is_found_by_its_command_and_a_user_by_the_whole_name(database, search, rows):
    actors = ("console ada", "console adam", "user adam", "user ada", "PACS")
    with database.writing() as session:
        for actor, action in zip(actors, ("discarded", "retried", "viewed", "viewed_log", "x"), strict=True):
            audit.record(session, action, f"Done by {actor.split()[-1]}.", actor=actor)
    assert found(database, **search) == rows
    assert audit.actions_in(database) == ["discarded", "even", "odd", "retried", "viewed", "viewed_log", "x"]


def test_a_period_has_its_own_rows_though_the_clock_stepped_back(database):
    for day in (10, 20, 5, 21, 30):
        with patch("time.time", return_value=datetime(2020, 1, day).timestamp()):
            add(database, "Later.")
    assert found(database, since=datetime(2020, 1, 10), until=datetime(2020, 1, 30)) == [9, 7, 6]
    assert found(database, until=datetime(2020, 1, 10)) == [8]


def test_terms_that_no_row_can_hold(database):
    assert found(database, text="\udcff", action="\udcff", study="\udcff") == []
    with pytest.raises(InputError, match="year 1 is out of range"):
        found(database, since=datetime.min)


def test_an_export_can_be_checked_as_the_manual_says(database):
    previous = "0" * 64
    for row in map(json.loads, audit.export(database, audit.Search())):
        names = ("id", "at", "actor", "action", "study_id", "study_uid", "summary", "detail")
        previous = hashlib.sha256(json.dumps([previous, *(row[name] for name in names)]).encode()).hexdigest()
        assert row["hash"] == previous
    assert previous == audit.verify(database).head


@pytest.mark.parametrize(("word", "rows"), [("rejected", 0), ("reject", 1), ("rejected_on_review", 1)])
def test_a_reader_s_rejection_is_no_rejected_caller(node, word, rows):
    with node.site.database.writing() as session:
        audit.record(session, "rejected_on_review", "Rejected by ada.")
    assert len(node.events(word)) == rows
