import os
import signal
import socket
import stat
import subprocess
import sys

import psutil
import pytest

from node.admin.status import status_of
from node.records import audit
from pipelines.errors import InputError
from pipelines.networks.device_request import current_request
from tests.node import light
from tests.node.harness import SET, small_ct, small_dx
from tests.peers import is_listening, wait_for


def test_a_study_goes_in_and_its_results_come_back_on_one_association(served, pacs):
    images = small_ct()
    assert served.send(images) == [0] * 4
    [study] = served.settled()
    assert (study.state, study.images, study.identity.patient_id) == ("measured", 4, "P1")
    assert [each.StudyInstanceUID for each in pacs.received] == [images[0].StudyInstanceUID] * SET
    assert pacs.associations == 1

    events = {event.action: event for event in served.events()}
    assert list(events) == ["started", "received", "routed", "measured", "finished", "delivered"]
    assert events["received"].actor == "PACS@127.0.0.1"
    assert all(image.SOPInstanceUID in events["received"].detail for image in images)
    assert "The thinnest series." in events["routed"].summary
    assert "light 1" in events["measured"].summary
    assert all(result.SOPInstanceUID in events["delivered"].detail for result in pacs.received)
    assert audit.verify(served.site.database).fault is None


def test_a_second_node_on_the_same_folder_refuses_to_start(served):
    with pytest.raises(InputError, match="Another node is already running"), served.running():
        pass
    assert served.send(small_dx()) == [0]


def test_a_port_in_use_gives_one_line(rig):
    with (
        socket.create_server(("127.0.0.1", rig.port)),
        pytest.raises(
            InputError, match=f"Cannot listen on 127.0.0.1 port {rig.port}: Address already in use"
        ),
        rig.running(),
    ):
        pass
    assert not rig.site.folder.is_served()


def test_the_node_is_private_opens_one_port_and_logs_no_names(rig, tmp_path):
    data = tmp_path / "data"
    data.mkdir(0o755)
    (flag := tmp_path / "raise").touch()
    with rig.process() as process:
        rig.send(small_ct(1, PatientName="Secret^Name", PatientID="SECRET1", PatientSex="Secret sex"))
        rig.send(small_ct(2, PatientName="Secret^Name", PatientID="SECRET1", ImageComments=str(flag)))
        assert [study.state for study in rig.settled(2)] == ["measured", "failed"]
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        ports = [c.laddr.port for each in family for c in each.net_connections() if c.status == "LISTEN"]
        assert ports == [rig.port]
        for path in (data, *data.iterdir()):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert "delivered" in rig.log.read_text()
    assert "secret" not in rig.log.read_text().lower()
    assert not any("secret" in line.lower() for line in audit.export(rig.site.database, audit.Search()))


def test_sigterm_finishes_the_open_association_and_the_study_under_way(rig, pacs, tmp_path):
    (flag := tmp_path / "hold").touch()
    later = small_ct(2)
    with rig.process() as process:
        rig.send(small_ct(1, ImageComments=str(flag)))
        wait_for(flag.with_suffix(".reached").exists)
        association = rig.associate(later)
        os.killpg(process.pid, signal.SIGTERM)
        wait_for(lambda: not is_listening(rig.port))
        assert [association.send_c_store(image).Status for image in later] == [0] * 4
        association.release()
        flag.unlink()
        assert process.wait(120) == 0
    assert pacs.reports[0].StudyInstanceUID.endswith(".1")
    assert rig.events()[-1].action == "stopped"
    with rig.running():
        rig.settled(2)
    assert len(pacs.received) == 2 * SET


def test_sigterm_gives_up_on_a_hung_study_and_keeps_it_for_the_next_start(rig, tmp_path):
    (flag := tmp_path / "hold").touch()
    with rig.configure(listener={"drain_seconds": 0}).process() as process:
        rig.send(small_ct(ImageComments=str(flag)))
        wait_for(flag.with_suffix(".reached").exists)
        idle = rig.associate()
        process.terminate()
        assert process.wait(120) == 0
    wait_for(lambda: not idle.is_established)
    assert [study.state for study in rig.studies()] == ["waiting"]


def test_the_worker_does_not_outlive_a_killed_node(rig, tmp_path):
    (flag := tmp_path / "hold").touch()
    with rig.process() as process:
        rig.send(small_ct(ImageComments=str(flag)))
        wait_for(flag.with_suffix(".reached").exists)
        children = psutil.Process(process.pid).children()
        process.kill()
        wait_for(lambda: all(map(_has_ended, children)))


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_service_itself_needs_no_torch():
    code = "import sys, node.service.run; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def load_onto_what_the_file_names(settings):
    current_request().description = settings.models_dir.read_text()
    return light.analyze


def test_the_log_and_status_name_the_device_even_when_a_new_worker_gets_another(rig, tmp_path):
    (device := tmp_path / "device").write_text("GPU 0")
    (crash := tmp_path / "crash").touch()
    with rig.configure(measurement={"models_dir": device}).running(load_onto_what_the_file_names):
        assert rig.events("started")[0].summary.endswith("It measures on GPU 0.")
        assert status_of(rig.site).device == "GPU 0"
        device.write_text("the CPU")
        rig.send(small_dx(ImageComments=str(crash)))
        rig.settled()
        assert "Device: the CPU" in rig.command("status").stdout
