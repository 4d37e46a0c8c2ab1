import time

import requests
from prometheus_client.parser import text_string_to_metric_families

from node.records.tables import Study
from node.service.dispatcher import Dispatcher
from tests.node.harness import SET, small_dx
from tests.peers import free_port


def get(port, path):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{port}{path}", timeout=120)


def test_health_and_metrics(rig):
    port = free_port()
    with rig.configure(monitoring={"port": port}).running():
        rig.send(small_dx(PatientID="Secret"))
        [study] = rig.settled()
        assert get(port, "/health").json() == {"healthy": True, "faults": []}
        assert get(port, "/").status_code == 404
        with rig.site.database.writing() as session:
            session.get(Study, study.id).held_since = time.time() - 600
        text = get(port, "/metrics").text
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values["shoulder_studies", "measured"] == values[("shoulder_healthy",)] == 1
    assert values["shoulder_deliveries", "PACS", "delivered"] == SET
    assert values[("shoulder_held_studies",)] == 1 and 600 <= values[("shoulder_longest_hold_seconds",)] < 900
    assert values[("shoulder_concerns",)] == 0
    assert "Secret" not in text and study.study_uid not in text


def test_a_full_disk_is_unhealthy(rig):
    port = free_port()
    with rig.configure(monitoring={"port": port}, limits={"free_disk_mb": 1e15}).running():
        response = get(port, "/health")
    assert (response.status_code, response.json()["faults"]) == (
        503,
        ["The disk is too full to take images."],
    )


def test_health_names_no_file_or_line(rig, monkeypatch):
    port = free_port()
    with rig.configure(monitoring={"port": port}).running():
        monkeypatch.setattr(
            Dispatcher, "fault", property(lambda _: "KeyError in a.py, line 7"), raising=False
        )
        assert get(port, "/health").json()["faults"] == ["Measuring is held up. The node’s log says why."]
        monkeypatch.undo()
