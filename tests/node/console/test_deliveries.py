"""What the console and the commands say about deliveries, and what their buttons mend."""

import html
import re

import pytest
from sqlalchemy import update

from node.admin import status
from node.admin.checks import check_connections
from node.admin.status import status_of
from node.delivery.courier import Courier
from node.lifecycle.reconcile import reconcile
from node.network import commitment
from node.records.tables import Delivery, Result
from tests.node.console.desk import FAILED, MEASURED, Visitor, invoke
from tests.node.harness import SET, small_dx
from tests.peers import Orthanc, free_port, wait_for

pytestmark = pytest.mark.usefixtures("hasty")
WELL = "All is well."


def row_of(visitor, destination):
    """Its badges and its fault, as the overview shows them."""
    row = re.search(rf"<b>{destination}</b>(.+?)</form>", visitor.get("/").text, re.DOTALL)[1]
    fault = re.search(r'class="text"[^>]*>(.*)', row)[1]
    return re.findall(r'class="badge (\w+)"', row), html.unescape(fault)


def test_a_pacs_that_refuses_results_is_named_with_the_cause_until_it_takes_them(desk, pacs):
    pacs.answer = lambda event: 0xA900
    ada = Visitor(desk)
    with desk.running():
        ada.log_in()
        assert WELL in ada.get("/").text and WELL in invoke(desk, "status")
        desk.send(small_dx())
        wait_for(lambda: [bool(each.refusals) for each in desk.deliveries()] == [True] * SET)
        assert "0xA900" in row_of(ada, "PACS")[1]
        for said in (ada.get("/").text, invoke(desk, "status")):
            assert WELL not in said and f"PACS lacks {SET} results." in said and "and resend" in said
        assert "PACS failed the test" in ada.submit("/check", destination="PACS").text
        assert [each.subject for each in check_connections(desk.settings) if not each.passed] == [
            "Destination PACS"
        ]

        pacs.answer = lambda event: 0
        ada.submit("/resend")
        desk.settled()
        assert WELL in ada.get("/").text and row_of(ada, "PACS") == (["delivered"], "")
        assert "PACS passed the test" in ada.submit("/check", destination="PACS").text


@pytest.mark.parametrize("how", ["replaced", "discarded", "no longer asked for"])
def test_a_refusal_that_nobody_can_mend_is_no_longer_red(desk, ada, pacs, how):
    with desk.site.database.writing() as session:
        session.execute(update(Delivery).values(state="delivered"))
        first = session.get(Delivery, 1)
        first.state, first.fault, first.reason = "refused", "refused", "It does not accept that."
        refused = first.result
    assert row_of(ada, "PACS") == (["delivered", "refused"], "It does not accept that.")
    assert "1 refused" in invoke(desk, "studies", "--undelivered")

    if how == "replaced":
        with desk.site.database.writing() as session:
            study = session.get(Result, refused.id).study
            for exam in study.exams:
                exam.automatic = [uid for uid in exam.automatic if uid != refused.sop_instance_uid]
            reconcile(desk.site, session, study)
    elif how == "discarded":
        ada.submit(f"/studies/{MEASURED}/discard")
    else:
        kinds = sorted({each.kind for each in desk.studies()[0].results} - {refused.kind})
        desk.configure(destinations=[pacs.destination | {"kinds": kinds}])
        Courier(desk.site, "PACS", desk.settings.destinations[0]).start_afresh()
        assert "Gave up 1 result" in desk.events("undelivered")[-1].summary
    [destination] = status_of(desk.site).destinations
    assert not destination.trouble and not destination.deliveries["refused"]
    assert "refused" not in invoke(desk, "studies") + invoke(desk, "show", MEASURED)
    assert "delivered" not in invoke(desk, "studies", "--undelivered")
    assert all("badge refused" not in ada.get(path).text for path in ("/", "/studies", "/studies/1"))


def test_what_a_renamed_destination_refused_is_resent_under_its_new_name(desk, ada):
    with desk.site.database.writing() as session:
        session.execute(
            update(Delivery).values(state="refused", fault="refused", reason="No.", destination="OLD")
        )
    assert "OLD lacks" in ada.get("/").text and "no longer in the settings" in invoke(desk, "status")
    ada.submit("/resend")
    assert {(each.destination, each.state) for each in desk.deliveries()} == {
        ("OLD", "cancelled"),
        ("PACS", "pending"),
    }


def test_resend_all_and_measure_all_again_touch_only_what_needs_it(desk, ada):
    with desk.site.database.writing() as session:
        session.execute(update(Delivery).values(state="delivered"))
        session.execute(
            update(Delivery).where(Delivery.id == 2).values(state="refused", fault="refused", reason="No.")
        )
    page = ada.get("/").text
    assert "Resend all" in page and "1 study could not be measured." in page
    assert "Put 1 result in the outbox." in ada.submit("/resend").text
    assert [each.id for each in desk.deliveries() if each.state != "delivered"] == [2]
    assert "1 study will be measured again." in ada.submit("/retry").text
    assert [each.id for each in desk.studies() if each.state == "waiting"] == [FAILED]


def test_orthanc_by_dicom_dicomweb_and_commitment(desk, tmp_path, monkeypatch):
    """It is down, then drops what it is sent and calls back on the wrong port, and then is put right."""
    monkeypatch.setattr(status, "_OVERDUE_SECONDS", 0)
    monkeypatch.setattr(commitment, "ASK_AGAIN_SECONDS", 0)
    orthanc = Orthanc(tmp_path / "orthanc", node_port=free_port(), ExecuteLuaEnabled=True)
    peer = {"ae_title": "PACS", "host": "127.0.0.1", "port": orthanc.dicom_port}
    destinations = [
        peer | {"name": "plain"},
        peer | {"name": "committing", "storage_commitment": True},
        {"name": "web", "url": orthanc.dicomweb_url},
    ]
    ada = Visitor(desk.configure(destinations=destinations))

    def states(name):
        return {each.state for each in desk.deliveries() if each.destination == name}

    def filter_instances(lua):
        script = f"function ReceivedInstanceFilter() {lua} end"
        orthanc.request("POST", "/tools/execute-script", data=script)

    with desk.running():
        ada.log_in()
        desk.send(small_dx())
        wait_for(lambda: [each.state for each in desk.deliveries()] == ["failed"] * 3 * SET)
        for name in ("plain", "committing", "web"):
            badges, fault = row_of(ada, name)
            assert badges == ["failed"] and "127.0.0.1" in fault
        assert "The node keeps trying" in ada.get("/studies/1").text

        with orthanc:
            wait_for(lambda: states("plain") | states("web") == {"delivered"})
            wait_for(lambda: states("committing") == {"unconfirmed"})
            assert row_of(ada, "plain") == row_of(ada, "web") == (["delivered"], "")
            wait_for(lambda: "request for storage commitment" in row_of(ada, "committing")[1])
            assert row_of(ada, "committing")[0] == ["unconfirmed"] and "call back" in ada.get("/").text

            filter_instances("return false")
            [study] = orthanc.find("Study")
            orthanc.request("DELETE", f"/studies/{study}")
            orthanc.request("PUT", "/modalities/node", json=["SHOULDER", "127.0.0.1", desk.port])
            wait_for(lambda: "commit to keeping" in row_of(ada, "committing")[1])
            assert WELL not in ada.get("/").text

            filter_instances("return true")
            ada.submit("/resend")
            desk.settled()
            assert row_of(ada, "committing") == (["delivered"], "") and WELL in ada.get("/").text
            assert len(orthanc.find()) == SET
