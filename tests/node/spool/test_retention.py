import time
from unittest.mock import Mock

import pytest
from sqlalchemy import text
from sqlalchemy.orm import Session

from node.admin import actions
from node.admin.search import list_studies
from node.records import audit
from node.spool.retention import apply_retention
from pipelines.errors import InputError
from tests.node.harness import SET, small_dx
from tests.node.records.history import fill_with_history
from tests.peers import wait_for

DAY = 86_400


def files(rig):
    return list((rig.site.folder.root / "spool").rglob("*.dcm"))


def test_images_go_after_their_time_and_names_after_theirs(served, pacs):
    images = small_dx(PatientName="Secret^Name", PatientID="Secret1", AccessionNumber="Secret2")
    served.send(images)
    [study] = served.settled()
    apply_retention(served.site, time.time() + 13 * DAY)
    assert not served.studies()[0].purged

    apply_retention(served.site, time.time() + 15 * DAY)
    wait_for(lambda: not files(served))
    assert list_studies(served.site, query="Secret1")
    with pytest.raises(InputError, match="have been deleted"):
        actions.retry(served.site, study.id, "test")

    apply_retention(served.site, time.time() + 366 * DAY)
    assert served.studies()[0].identity is None
    assert audit.verify(served.site.database).fault is None

    served.send(images)
    assert not served.settled()[0].purged
    assert len(pacs.received) == SET


def test_a_purged_name_is_in_no_file(rig):
    with rig.running():
        rig.send(small_dx(PatientName="Secret^Name", PatientID="Secret1", AccessionNumber="Secret2"))
        rig.settled()
    apply_retention(rig.site, time.time() + 366 * DAY)
    assert not [
        path for path in rig.site.folder.root.rglob("*") if path.is_file() and b"Secret" in path.read_bytes()
    ]


def test_a_long_read_only_puts_off_the_erasing_of_names(rig):
    fill_with_history(rig.site, 300)
    later, log = time.time() + 366 * DAY, rig.site.folder.root / "node.sqlite-wal"
    with rig.site.database.reading() as export:
        export.execute(text("SELECT count(*) FROM events"))
        started = time.monotonic()
        apply_retention(rig.site, later)
        assert time.monotonic() - started < 20 and log.stat().st_size
    assert not [study for study in rig.studies() if study.identity]
    apply_retention(rig.site, later)
    assert not log.stat().st_size


def test_retention_makes_room_even_if_it_cannot_commit(rig, monkeypatch):
    fill_with_history(rig.site, 1)
    rig.site.folder.make_study(rig.studies()[0].key)
    (rig.site.folder.images(rig.studies()[0].key) / "image.dcm").touch()
    monkeypatch.setattr(rig.site.folder, "free_bytes", lambda: 0)
    monkeypatch.setattr(Session, "commit", Mock(side_effect=OSError))
    with pytest.raises(OSError):
        apply_retention(rig.site, time.time() + 15 * DAY)
    assert not files(rig)


def test_the_node_applies_retention_by_itself(rig, monkeypatch):
    monkeypatch.setattr("node.service.chores._RETENTION_SECONDS", 0.1)
    with rig.configure(retention={"images_days": 0}).running():
        rig.send(small_dx())
        wait_for(lambda: rig.events("purged"))
    assert [each.state for each in rig.deliveries()] == ["delivered"] * SET


@pytest.mark.usefixtures("hasty")
def test_undelivered_wholly_refused_and_failed_studies_stay_until_discarded(served, pacs, tmp_path):
    (flag := tmp_path / "raise").touch()
    pacs.answer = lambda event: 0xA700 if event.dataset.StudyInstanceUID.endswith(".1") else 0xC000
    served.send([*small_dx(1), *small_dx(2), *small_dx(3, ImageComments=str(flag))])
    served.settled(3, delivered=False)
    wait_for(lambda: [each.state for each in served.deliveries()] == ["failed"] * SET + ["refused"] * SET)
    apply_retention(served.site, time.time() + 10_000 * DAY)
    assert len(files(served)) == 3 + 2 * SET
    for study in served.studies():
        actions.discard(served.site, study.id, "test")
    assert [study.state for study in served.settled(3)] == ["discarded"] * 3
    assert not files(served)
