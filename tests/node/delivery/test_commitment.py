import threading
from types import SimpleNamespace

import pytest
from pydicom import Dataset
from pynetdicom import evt

from node.network import commitment
from node.network.contexts import COMMITMENT
from node.records.tables import Delivery
from node.spool.retention import apply_retention
from tests.builders import item
from tests.node.harness import SET, Pacs, small_dx
from tests.peers import Orthanc, wait_for

pytestmark = pytest.mark.usefixtures("hasty")


def test_orthanc_confirms_although_it_is_no_listed_caller(rig, tmp_path):
    with Orthanc(tmp_path / "orthanc", rig.port, DicomAet="ARCHIVE") as orthanc:
        archive = {"ae_title": "ARCHIVE", "host": "127.0.0.1", "port": orthanc.dicom_port}
        with rig.configure(destinations=[archive | {"storage_commitment": True}]).running():
            rig.send(small_dx())
            rig.settled()
            association = rig.associate(small_dx(), calling="ARCHIVE")
            assert [each.abstract_syntax.name for each in association.accepted_contexts] == [
                "Verification SOP Class"
            ]
            association.release()
        assert len(orthanc.find()) == SET
    assert [event.summary for event in rig.events("confirmed")] == [
        "ARCHIVE has committed to keeping 3 results."
    ]


def test_images_stay_until_confirmed_and_a_lost_result_is_sent_again(rig, monkeypatch):
    monkeypatch.setattr(commitment, "ASK_AGAIN_SECONDS", 0)
    losses = []

    def on_action(event):
        if losses:
            asked, lost = list(event.action_information.ReferencedSOPSequence), losses[0]
            report = Dataset()
            report.TransactionUID = event.action_information.TransactionUID
            report.FailedSOPSequence, report.ReferencedSOPSequence = asked[:lost], asked[lost:]
            losses[0] = 0
            arguments = (report, 2 if lost else 1, COMMITMENT, "1.2.840.10008.1.20.1.1")
            threading.Timer(0.2, event.assoc.send_n_event_report, arguments).start()
        return 0, None

    pacs = Pacs()
    pacs.entity.add_supported_context(COMMITMENT)
    pacs.handlers.append((evt.EVT_N_ACTION, on_action))
    rig.configure(
        destinations=[pacs.destination | {"storage_commitment": True}], retention={"images_days": 0}
    )
    with pacs, rig.running():
        rig.send(small_dx())
        wait_for(lambda: [each.state for each in rig.deliveries()] == ["unconfirmed"] * SET)
        apply_retention(rig.site)
        assert not rig.studies()[0].purged
        losses.append(1)
        rig.settled()
    assert [each.SOPInstanceUID for each in pacs.received[SET:]] == [pacs.received[0].SOPInstanceUID]
    apply_retention(rig.site)
    assert rig.studies()[0].purged


def test_the_failure_reason_decides_between_asking_again_sending_again_and_giving_up(rig):
    with rig.running():
        rig.send(small_dx())
        rig.settled()
    with rig.site.database.writing() as session:
        session.query(Delivery).update({"state": "unconfirmed"})
    failed = [
        item(ReferencedSOPInstanceUID=each.sent_uid, FailureReason=reason)
        for each, reason in zip(rig.deliveries(), (0x0213, 0x0112, 0x0122), strict=True)
    ]
    event = SimpleNamespace(event_information=item(FailedSOPSequence=failed))
    commitment.answer_report(event, rig.site, ["PACS"])
    assert [each.state for each in rig.deliveries()] == ["unconfirmed", "pending", "refused"]
    assert "Failure Reason 0x0213" in rig.deliveries()[0].reason
    rows = len(rig.events())
    commitment.answer_report(event, rig.site, ["PACS"])
    assert len(rig.events()) == rows


def test_switching_commitment_off_ends_the_wait_for_it(rig, pacs):
    with rig.configure(destinations=[pacs.destination | {"storage_commitment": True}]).running():
        rig.send(small_dx())
        wait_for(lambda: [each.state for each in rig.deliveries()] == ["unconfirmed"] * SET)
    with rig.configure(destinations=[pacs.destination]).running():
        assert [each.state for each in rig.deliveries()] == ["delivered"] * SET
