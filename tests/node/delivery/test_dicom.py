import socket

import numpy as np
import pytest
from pydicom import dcmread
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian

from node.admin import actions
from node.admin.status import status_of
from node.delivery import dicom
from node.lifecycle.outbox import STORED
from node.settings import DicomDestination
from sr_templates.kinds import FALLBACK_REPORT_CLASS, SOP_CLASSES, ResultKind
from tests.builders import radiograph, write
from tests.node.harness import SET, Pacs, small_dx
from tests.peers import free_port, slow_link, wait_for

pytestmark = pytest.mark.usefixtures("hasty")
SEG, REPORT, KEY_IMAGE = (SOP_CLASSES[ResultKind(kind)] for kind in ("segmentation", "report", "key_image"))


def send(destination, file):
    result = dcmread(file)
    with dicom.connect("SHOULDER", destination, [result]) as store:
        return store(result)


def states(rig, destination="PACS"):
    return [each.state for each in rig.deliveries() if each.destination == destination]


def test_a_pacs_that_was_down_gets_everything_when_it_returns(rig):
    pacs = Pacs()
    with rig.configure(destinations=[pacs.destination]).running():
        rig.send([*small_dx(1), *small_dx(2)])
        wait_for(lambda: states(rig) == ["failed"] * 2 * SET)
        wait_for(lambda: min(each.attempts for each in rig.deliveries()) > 10)
    assert "No connection to PACS@127.0.0.1" in status_of(rig.site).destinations[0].fault
    assert len(rig.events("undelivered")) == 2
    with rig.site.database.writing() as session:
        for delivery in rig.deliveries():
            session.merge(delivery).attempts = 10**6
    with rig.running(), pacs:
        rig.settled(2)
    assert len(pacs.received) == len({each.SOPInstanceUID for each in pacs.received}) == 2 * SET


def test_destinations_that_are_dead_reject_or_never_answer_hold_up_no_other(rig, pacs):
    rejecting = Pacs("REJECTS")
    rejecting.entity.require_calling_aet = ["SOMEONE"]
    with rejecting, socket.create_server(("127.0.0.1", 0)) as silent:
        mute = {"host": "127.0.0.1", "port": silent.getsockname()[1]}
        rig.configure(
            listener={"drain_seconds": 0},
            destinations=[
                mute | {"ae_title": "HANGS", "timeout_seconds": 100},
                mute | {"ae_title": "SILENT", "timeout_seconds": 0.1},
                {"ae_title": "DEAD", "host": "127.0.0.1", "port": free_port()},
                rejecting.destination,
                pacs.destination,
            ],
        )
        with rig.running():
            rig.send(small_dx())
            wait_for(lambda: states(rig) == ["delivered"] * SET)
            assert states(rig, "HANGS") == ["pending"] * SET
            wait_for(
                lambda: all(states(rig, name) == ["failed"] * SET for name in ("SILENT", "DEAD", "REJECTS"))
            )
            faults = {each.name: each.fault for each in status_of(rig.site).destinations}
    assert "did not answer" in faults["SILENT"]
    assert "rejected SHOULDER: Calling AE title not recognised" in faults["REJECTS"]
    assert faults["PACS"] is None


def test_a_pacs_without_seg_or_3d_sr_gets_the_rest(rig):
    with (
        Pacs(classes=[FALLBACK_REPORT_CLASS, KEY_IMAGE]) as pacs,
        rig.configure(destinations=[pacs.destination]).running(),
    ):
        rig.send(small_dx())
        rig.settled()
    assert [each.SOPClassUID for each in pacs.received] == [FALLBACK_REPORT_CLASS, KEY_IMAGE]
    assert states(rig) == ["refused", "delivered", "delivered"]
    assert "does not accept Segmentation Storage" in rig.events("undelivered")[0].summary
    assert pacs.received[0].SOPInstanceUID in rig.events("delivered")[0].detail


@pytest.mark.parametrize("refused_at_first", [None, REPORT])
def test_a_report_that_is_sent_again_keeps_its_class_and_uid(served, pacs, refused_at_first):
    pacs.answer = lambda event: 0xC000 if event.request.AffectedSOPClassUID == refused_at_first else 0
    served.send(small_dx())
    [study] = served.settled()
    stored = {each.SOPInstanceUID for each in pacs.received}
    pacs.answer = lambda event: 0xC000 if event.request.AffectedSOPInstanceUID in stored else 0
    actions.resend(served.site, study.id, "test")
    served.settled()
    assert len(pacs.received) == SET and {each.sent_uid for each in served.deliveries()} == stored


def test_a_refusal_by_status_is_not_retried_for_ever(served, pacs):
    pacs.answer = lambda event: 0xC000 if event.request.AffectedSOPClassUID == SEG else 0
    served.send(small_dx())
    served.settled()
    assert [(each.state, each.attempts) for each in served.deliveries()] == [
        ("refused", 3),
        *[("delivered", 1)] * 2,
    ]


def test_a_full_pacs_is_retried_until_it_has_room(served, pacs):
    pacs.answer = lambda event: 0xA700
    served.send(small_dx())
    wait_for(lambda: states(served) == ["failed"] * SET)
    pacs.answer = lambda event: 0
    served.settled()
    assert len(pacs.received) == SET


def test_an_object_that_makes_the_pacs_abort_blocks_no_other_and_can_be_left_out(rig, pacs):
    pacs.answer = lambda event: event.assoc.abort() if event.request.AffectedSOPClassUID == SEG else 0
    with rig.running():
        rig.send(small_dx())
        wait_for(lambda: states(rig) == ["failed", "delivered", "delivered"])
    with rig.configure(destinations=[pacs.destination | {"kinds": ["report", "key_image"]}]).running():
        assert states(rig) == ["cancelled", "delivered", "delivered"]


def test_a_destination_gets_only_its_kinds(rig, pacs):
    with rig.configure(destinations=[pacs.destination | {"kinds": ["key_image"]}]).running():
        rig.send(small_dx())
        rig.settled()
    assert [each.SOPClassUID for each in pacs.received] == [KEY_IMAGE]


def test_results_follow_a_corrected_port_and_can_be_resent_after_a_corrected_title(rig, pacs):
    wrong = [
        pacs.destination | {"port": free_port()},
        {"ae_title": "TYPO", "host": "127.0.0.1", "port": free_port()},
    ]
    with rig.configure(destinations=wrong).running():
        rig.send(small_dx())
        [study] = rig.settled(delivered=False)
    with (
        Pacs("VIEWER") as viewer,
        rig.configure(destinations=[pacs.destination, viewer.destination]).running(),
    ):
        wait_for(lambda: states(rig) == ["delivered"] * SET)
        assert "no longer in the settings" in status_of(rig.site).destinations[-1].fault
        assert (
            rig.command("resend", "--undelivered").stdout == f"Study {study.id}: 3 results in the outbox.\n"
        )
        rig.settled()
    assert len(pacs.received) == len(viewer.received) == SET


def test_an_upload_may_outlast_the_time_limit_while_it_moves(tmp_path):
    [file] = write([radiograph(np.zeros((1000, 1500), np.uint16), SOPClassUID=KEY_IMAGE)], tmp_path / "large")
    with Pacs() as pacs, slow_link(pacs.port, bytes_per_second=1e6) as port:
        destination = DicomDestination(**pacs.destination | {"port": port}, timeout_seconds=1.5)
        assert send(destination, file) == STORED


@pytest.mark.parametrize("deflated", ["stored", "refused", "not accepted", "not asked for"])
def test_a_large_segmentation_is_deflated_where_the_destination_asks_for_it(tmp_path, deflated):
    segmentation = radiograph(np.eye(1001, dtype=np.uint16), SOPClassUID=SEG)
    [file] = write([segmentation], tmp_path / "results")
    pacs, sizes = Pacs(classes=[]), []
    syntaxes = [ExplicitVRLittleEndian, DeflatedExplicitVRLittleEndian]
    pacs.entity.add_supported_context(SEG, syntaxes[:1] if deflated == "not accepted" else syntaxes)

    def answer(event):
        sizes.append(len(event.request.DataSet.getvalue()))
        return 0xC000 if deflated == "refused" and event.context.transfer_syntax.is_deflated else 0

    with pacs:
        pacs.answer = answer
        asked = {} if deflated == "not asked for" else {"deflate": True}
        assert send(DicomDestination(**pacs.destination | asked), file) == STORED
    assert [each.PixelData for each in pacs.received] == [segmentation.PixelData]
    assert (sizes[-1] < file.stat().st_size / 20) == (deflated == "stored")
    assert list(file.parent.iterdir()) == [file]
