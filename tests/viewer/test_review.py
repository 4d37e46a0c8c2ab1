"""The demo study through a real node: marks dragged in the console, and the verified results in OHIF."""

import numpy as np
import pytest
from pydicom import dcmread

from node.console import users
from node.work.job import load_analyzer
from sr_templates.series import CT_REPORT, RADIOGRAPH_REPORT
from tests.node.console.desk import PASSWORD
from tests.node.harness import Rig
from tests.node.review.hands import Reader
from tests.peers import Orthanc, free_port
from tests.viewer.ohif import viewer_of
from tests.viewer.test_ohif import DRAWN, SHOWN_UID, passes_through
from training.demo import generate_study

pytestmark = pytest.mark.viewer


def test_ohif_shows_what_the_reader_drew(tmp_path):
    demo = generate_study(tmp_path / "study")
    with Orthanc(tmp_path / "orthanc") as orthanc, viewer_of(orthanc) as viewer:
        orthanc.upload(demo.files)
        rig = Rig(tmp_path, {"ae_title": "PACS", "host": "127.0.0.1", "port": orthanc.dicom_port})
        rig.configure(console={"port": free_port()}, review={"hold": "always"})
        users.set_password(rig.site, "ada", PASSWORD, "test")
        ada = Reader(viewer.page)
        with rig.running(load_analyzer):
            rig.send([dcmread(path) for path in demo.files])
            rig.settled()
            assert not orthanc.find(Modality="SR")
            ada.open(rig.settings.console.port)
            shown = {}
            for kind, mark, label in [
                ("ct", "subscapularis", "Degeneration"),
                ("radiograph", "acromion", "Critical shoulder angle"),
            ]:
                viewer.page.goto(f"http://127.0.0.1:{rig.settings.console.port}/review/1-{kind}")
                ada.wait()
                ada.drag(ada.place_of(mark), ada.place_of(mark) - [25, 0])
                shown[kind] = ada.number(label)
                ada.look(f"demo-{kind}")
                if kind == "ct":
                    ada.press("Enter")
                ada.leave("Enter")
            [study] = rig.settled()
        assert not ada.complaints
        assert [each.VerificationFlag for each in orthanc.instances(Modality="SR")] == ["VERIFIED"] * 2
        entries = {each.kind: each.as_json() for each in study.findings}

        viewer.open(demo.study_uid)
        viewer.until(SHOWN_UID)
        viewer.show(RADIOGRAPH_REPORT.description)
        lines, words = viewer.until(DRAWN, 2)
        viewer.screenshot("verified radiograph")
        acromion = np.array(entries["radiograph"]["landmarks_px"][2:3])
        assert np.linalg.norm(acromion - demo.landmarks_px[2]) > 5
        assert any(passes_through(line, acromion) for line in lines)
        assert f"Critical shoulder angle: {shown['radiograph'].rstrip('°')}0 deg" in words

        viewer.show(CT_REPORT.description)
        viewer.until(DRAWN, 4)
        viewer.screenshot("verified ct")
        assert not viewer.errors
