"""The forwarder between a real Orthanc and a receiver that refuses what it is told to."""

import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from pydicom.uid import generate_uid
from pynetdicom import AE, AllStoragePresentationContexts, VerificationPresentationContexts, evt

from tests.builders import write
from tests.deploy.stack import DEPLOY
from tests.node.harness import small_dx
from tests.peers import Orthanc, free_port, wait_for

OUT_OF_RESOURCES = 0xA700


@pytest.fixture
def node():
    def store(event):
        uid = event.request.AffectedSOPInstanceUID
        (node.refused if uid in node.refuses else node.stored).append(uid)
        return OUT_OF_RESOURCES if uid in node.refuses else 0

    node, receiver = SimpleNamespace(port=free_port(), stored=[], refused=[], refuses=set()), AE()
    receiver.supported_contexts = AllStoragePresentationContexts + VerificationPresentationContexts
    receiver.start_server(("127.0.0.1", node.port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    yield node
    receiver.shutdown()


@contextmanager
def forwarding(orthanc, folder, *options):
    """The forwarder, twenty times as fast. It is killed at the end."""
    script = (DEPLOY / "compose/forward.py").read_text().replace("time.monotonic()", "20 * time.monotonic()")
    command = [sys.executable, "-c", script.replace("sleep(", "sleep(0.05 * "), "--url", orthanc.url]
    with subprocess.Popen(
        [*command, "--state", folder / "state", *options], env=os.environ | {"ORTHANC_PASSWORD": ""}
    ) as process:
        try:
            yield wait_for((folder / "state").exists)
        finally:
            process.kill()


def upload(orthanc, folder, like=None):
    [image] = small_dx()
    image.StudyInstanceUID, image.SeriesInstanceUID, image.SOPInstanceUID = (generate_uid() for _ in range(3))
    image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    if like:
        image.StudyInstanceUID, image.SeriesInstanceUID = like.StudyInstanceUID, like.SeriesInstanceUID
    orthanc.upload(write([image], folder / image.SOPInstanceUID))
    return image


def test_a_refused_image_holds_up_no_other_and_is_tried_until_it_is_taken(node, tmp_path):
    with Orthanc(tmp_path, node.port, StableAge=1) as orthanc:
        refused = upload(orthanc, tmp_path)
        others = {upload(orthanc, tmp_path, like).SOPInstanceUID for like in (refused, None)}
        node.refuses.add(refused.SOPInstanceUID)
        with forwarding(orthanc, tmp_path):
            wait_for(lambda: len(node.refused) > 8)
        assert set(node.stored) == others
        node.refuses.clear()
        with forwarding(orthanc, tmp_path):
            wait_for(lambda: refused.SOPInstanceUID in node.stored)
            wait_for(lambda: len((tmp_path / "state").read_text().split()) == 1)


def test_what_came_just_before_orthanc_was_killed_is_forwarded_but_not_the_archive(node, tmp_path):
    with (orthanc := Orthanc(tmp_path, node.port, StableAge=600)):
        earlier, _ = upload(orthanc, tmp_path), upload(orthanc, tmp_path)
        with forwarding(orthanc, tmp_path, "--from-now"):
            late = [upload(orthanc, tmp_path, like) for like in (earlier, None)]
    assert not node.stored
    with forwarding(orthanc, tmp_path, "--from-now"), orthanc:
        wait_for(lambda: len(node.stored) >= 3)
    assert sorted(node.stored) == sorted(each.SOPInstanceUID for each in (earlier, *late))


def test_the_position_in_another_database_s_log_hides_nothing(node, tmp_path):
    (tmp_path / "state").write_text("5000")
    with Orthanc(tmp_path, node.port, StableAge=1) as orthanc:
        image = upload(orthanc, tmp_path)
        with forwarding(orthanc, tmp_path):
            assert wait_for(lambda: node.stored)[0] == image.SOPInstanceUID
