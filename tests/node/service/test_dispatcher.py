import time

import psutil
import pytest

from node.admin import actions
from node.lifecycle import measured
from node.service import dispatcher
from pipelines.errors import InputError
from tests.node.harness import SET, small_ct, small_dx
from tests.peers import wait_for


def test_a_resend_is_no_duplicate(served, pacs):
    for runs in (1, 2):
        served.send(small_ct())
        wait_for(lambda runs=runs: len(served.events("finished")) == runs)
    assert served.settled()[0].images == 4
    assert len(pacs.received) == SET


def test_late_images_give_a_report_that_names_its_predecessor(served, pacs):
    images = small_ct(slices=6)
    for part in (images[:4], images[4:]):
        served.send(part)
        [study] = served.settled()
    first, second = pacs.reports
    assert (first.ImagesInAcquisition, second.ImagesInAcquisition) == (4, 6)
    assert second.ImageComments == first.SOPInstanceUID
    assert [result.current for result in study.results] == [False] * SET + [True] * SET + [False]


def test_a_study_is_measured_in_its_quiet_period_and_leaves_at_its_end(rig, pacs):
    images = small_ct()
    with rig.configure(listener={"quiet_seconds": 1000}).running():
        for part in (images[:2], images[2:]):
            rig.send(part)
            wait_for(lambda: rig.studies()[0].state == "measuring")
    assert not pacs.received
    started = time.time()
    with rig.configure(listener={"quiet_seconds": 1}).running():
        [study] = rig.settled()
    assert study.finished_at >= study.quiet_since + 1 >= started + 1
    assert [report.ImagesInAcquisition for report in pacs.reports] == [4]


def test_images_that_arrive_during_a_measurement_void_it(served, pacs, tmp_path):
    (flag := tmp_path / "hold").touch()
    images = small_ct(ImageComments=str(flag))
    served.send(images[:2])
    wait_for(flag.with_suffix(".reached").exists)
    served.send(images[2:])
    flag.unlink()
    served.settled()
    assert [report.ImagesInAcquisition for report in pacs.reports] == [4]


def test_an_aborted_transfer_waits_for_the_resend(rig, pacs):
    with rig.configure(listener={"incomplete_seconds": 1000}).running():
        rig.send(small_ct()[:2], abort=True)
        wait_for(lambda: rig.events("received"))
        rig.send(small_dx(2))
        wait_for(lambda: pacs.reports)
        assert rig.studies()[0].state == "waiting"
        rig.send(small_ct())
        rig.settled(2)
    assert [report.ImagesInAcquisition for report in pacs.reports] == [1, 4]


def test_missing_slices_are_waited_for(rig, pacs):
    images = small_ct(slices=8)
    with rig.configure(listener={"incomplete_seconds": 1000}).running():
        rig.send(images[:3] + images[5:])
        wait_for(lambda: rig.studies()[0].reason == "Waiting for missing slices.")
        rig.send(images[3:5])
        rig.settled()
    assert [report.ImagesInAcquisition for report in pacs.reports] == [8]


def test_the_wait_for_what_never_comes_has_an_end(rig, pacs):
    with rig.configure(listener={"incomplete_seconds": 1}).running():
        rig.send(small_ct(1)[::2])
        rig.send(small_ct(2)[:2], abort=True)
        assert all(study.finished_at >= study.quiet_since + 1 for study in rig.settled(2))
    assert len(pacs.reports) == 2


def test_a_radiograph_overtakes_a_backlog_of_cts(served, tmp_path):
    (flag := tmp_path / "hold").touch()
    served.send(small_ct(1, ImageComments=str(flag)))
    wait_for(flag.with_suffix(".reached").exists)
    served.send([*small_ct(2), *small_ct(3), *small_ct(4), *small_dx(5)])
    wait_for(lambda: len(served.events("received")) == 5)
    flag.unlink()
    served.settled(5)
    assert [event.study_id for event in served.events("finished")] == [1, 5, 2, 3, 4]


def test_radiographs_that_came_long_after_a_ct_do_not_overtake_it(served, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "_OVERTAKING_SECONDS", 0.05)
    (flag := tmp_path / "hold").touch()
    served.send(small_dx(1, ImageComments=str(flag)))
    wait_for(flag.with_suffix(".reached").exists)
    for number, images in enumerate((small_ct(2), small_dx(3), small_dx(4)), 2):
        served.send(images)
        wait_for(lambda number=number: len(served.events("received")) == number)
        time.sleep(0.1)
    flag.unlink()
    served.settled(4)
    assert [event.study_id for event in served.events("finished")] == [1, 2, 3, 4]


def test_c_echo_keeps_an_association_open_and_does_not_hold_its_study(rig, pacs):
    images = small_ct()
    with rig.configure(listener={"idle_seconds": 3, "incomplete_seconds": 1000}).running():
        association = rig.associate(images)
        assert [association.send_c_store(image).Status for image in images] == [0] * 4
        wait_for(lambda: association.send_c_echo().Status == 0 and pacs.reports)
        assert association.send_c_store(images[0]).Status == 0
        association.release()


def test_a_clock_that_is_set_back_stalls_nothing(rig, pacs, monkeypatch):
    with rig.configure(listener={"quiet_seconds": 2}).running():
        rig.send(small_ct(1))
        wait_for(lambda: rig.studies()[0].state == "measuring")
        rig.send(small_ct(2))
        wait_for(lambda: len(rig.events("received")) == 2)
        true_time = time.time
        monkeypatch.setattr(time, "time", lambda: true_time() - 3600)
        rig.settled(2)
    assert len(pacs.reports) == 2


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("crash", "The worker stopped: Killed."),
        ("hang", "within 3 seconds"),
        ("raise", "MemoryError in light.py"),
    ],
)
def test_a_study_that_breaks_the_worker_fails_alone_and_can_be_retried(rig, pacs, tmp_path, fault, reason):
    (flag := tmp_path / fault).touch()
    with rig.configure(measurement={"timeout_seconds": 3 if fault == "hang" else 100}).running():
        rig.send([*small_ct(1, ImageComments=str(flag)), *small_ct(2)])
        bad, good = rig.settled(2)
        assert (bad.state, good.state) == ("failed", "measured")
        assert reason in bad.reason and reason in rig.events("failed")[0].summary
        flag.unlink()
        actions.retry(rig.site, bad.id, "test")
        assert [study.state for study in rig.settled(2)] == ["measured", "measured"]
    assert len(pacs.received) == 2 * SET


def test_a_study_whose_outcome_cannot_be_recorded_fails_alone(served, monkeypatch):
    store = measured._store

    def faulty(site, session, study, outcome):
        if study.id == 1:
            raise KeyError("Doe^Jane")
        return store(site, session, study, outcome)

    monkeypatch.setattr(measured, "_store", faulty)
    served.send([*small_ct(1), *small_ct(2)])
    bad, good = served.settled(2, seconds=30)
    assert (bad.state, good.state) == ("failed", "measured")
    assert "KeyError" in bad.reason and "Doe" not in bad.reason


def test_a_worker_that_is_killed_while_idle_costs_no_study(served):
    [worker] = [child for child in psutil.Process().children() if "spawn_main" in " ".join(child.cmdline())]
    worker.kill()
    served.send(small_dx())
    assert served.settled()[0].state == "measured"


def refuse_to_load(settings):
    raise InputError("The model is damaged.")


def test_models_that_do_not_load_stop_the_start(rig):
    with pytest.raises(InputError, match="The model is damaged"), rig.running(refuse_to_load):
        pass
