"""Damage to the data folder, and a database that is older than the spool."""

import sqlite3
import time
import zlib
from contextlib import closing

import pytest

from node.admin import actions
from node.admin.status import faults, status_of
from node.records import audit
from node.records.tables import Study
from node.spool.incoming import StoreRefusal
from node.spool.retention import apply_retention
from tests.builders import STUDY_UID, radiograph
from tests.node.stepped import rejected, results, uids

DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "one bit": lambda path: path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1])),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_image_fails_its_study_and_keeps_the_findings(node, damage):
    node.process([radiograph()])
    [before] = node.studies
    DAMAGE[damage](*node.site.folder.image_files(before.key))
    actions.retry(node.site, before.id, "test")
    assert node.process() == []
    [after] = node.studies
    assert (after.state, after.findings) == ("failed", before.findings)
    assert "1 image is missing or damaged" in after.reason
    assert node.process([radiograph()]) == [] and node.states == ["measured"]


@pytest.mark.parametrize(("damage", "has_checksum"), [("one bit", True), ("cut", False), ("zeroed", False)])
def test_a_damaged_result_is_not_sent_until_a_retry_has_made_it_again(node, damage, has_checksum):
    node.receive([radiograph()])
    node.measure()
    with node.site.database.writing() as session:
        study = session.get_one(Study, 1)
        for result in study.results:
            result.checksum = result.checksum if has_checksum else None
    [damaged] = [result.sop_instance_uid for result in study.results if result.kind == "key_image"]
    DAMAGE[damage](node.site.folder.result(study.key, damaged))
    assert uids(node.deliver()) == {result.sop_instance_uid for result in study.results} - {damaged}
    assert any("missing or damaged" in each.reason for each in node.studies[0].deliveries)
    [destination] = status_of(node.site).destinations
    assert "node's data folder" in destination.trouble.next_step
    actions.retry(node.site, 1, "test")
    assert uids(node.process()) == {damaged}


@pytest.mark.parametrize("has_journal", [True, False])
def test_studies_that_came_after_a_backup_are_listed_delivered_and_purged(node, has_journal):
    node.process([radiograph()])
    backup = node.back_up()
    node.receive([radiograph(StudyInstanceUID=f"{STUDY_UID}.2", PatientID="P2")])
    node.measure()
    node.receive([radiograph(StudyInstanceUID=f"{STUDY_UID}.3", PatientID="P3")])
    node.restart(backup, has_journal)
    sent = node.process()
    assert [study.identity.patient_id for study in node.studies] == ["P1", "P2", "P3"]
    assert {each.PatientID for each in sent} == {"P2", "P3"} and sent == results(sent) and len(sent) == 6
    node.restart()
    assert node.states == ["measured"] * 3 and len(node.events("recovered")) == 2
    apply_retention(node.site, time.time() + 15 * 86_400)
    assert not node.site.folder.study_keys() and audit.verify(node.site.database).fault is None


def test_a_correction_after_a_backup_is_not_undone_by_the_restore(node):
    first = node.process([radiograph(ImageLaterality="L")])
    backup = node.back_up()
    second = node.process([radiograph(ImageLaterality="R")])
    node.restart(backup)
    assert not results(node.process())
    third = node.process([radiograph(ImageLaterality="L")])
    assert rejected(third) == uids(results(second)) and len(results(third)) == len(first)


@pytest.mark.parametrize(
    ("has_journal", "states"), [(True, ["withdrawn", "measured"]), (False, ["conflict"] * 2)]
)
def test_after_a_restore_only_the_journal_knows_which_patient_is_right(node, has_journal, states):
    backup = node.back_up()
    node.process([radiograph()])
    node.process([radiograph(PatientID="P2")])
    node.restart(backup, has_journal)
    assert not results(node.process()) and node.states == states


def test_purges_hold_after_a_restore_and_the_journal_names_nobody(node):
    node.process([radiograph(PatientName="Secret^Name", PatientID="Secret1", AccessionNumber="Secret2")])
    backup, root = node.back_up(), node.site.folder.root
    assert not [path for path in root.glob("spool/journal*") if b"Secret" in path.read_bytes()]
    with closing(sqlite3.connect(node.site.folder.journal)) as journal:
        [(rows,)] = journal.execute("SELECT rows FROM studies")
    assert b"Secret" not in zlib.decompress(rows)
    apply_retention(node.site, time.time() + 366 * 86_400)
    node.restart(backup)
    [study] = node.studies
    assert study.purged and not study.identity and not node.process()
    assert not [path for path in root.rglob("*") if path.is_file() and b"Secret" in path.read_bytes()]


def test_a_correction_that_a_crash_interrupted_is_followed(node):
    first = node.process([radiograph()])
    receiver = node.receive([radiograph(PatientID="P2")], close=False)
    node.restart()
    assert rejected(node.process()) == uids(first)
    receiver._closed.set()


def test_without_its_database_the_node_takes_and_sends_nothing(node):
    node.receive([radiograph()])
    node.measure()
    for file in node.site.folder.root.glob("node.sqlite*"):
        file.unlink()
    with pytest.raises(StoreRefusal, match="database cannot be written"):
        node.receive([radiograph(number=2)])
    assert node.deliver() == [] and any("database has been deleted" in each for each in faults(node.site))
    node.restart()
    assert len(node.process()) == 3 and node.states == ["measured"]
