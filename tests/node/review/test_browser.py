"""From a reader's keys and pointer in Chromium to the verified results in Orthanc."""

import numpy as np
import pytest

from node.console.server import console
from node.settings import DicomDestination
from tests.node.console.desk import MARKUP
from tests.node.review.hands import Reader
from tests.node.review.reading import CORRECTED, csa_of, signed_by, view
from tests.node.stepped import rejected, uids, withdrawal_reports
from tests.peers import Orthanc
from tests.sr_templates.examples import numbers, texts

CSA = "Critical shoulder angle"


@pytest.fixture
def orthanc(tmp_path, staffed):
    with Orthanc(tmp_path / "orthanc") as running:
        staffed.configure(
            destinations=(DicomDestination(ae_title="PACS", host="127.0.0.1", port=running.dicom_port),)
        )
        yield running


def test_a_reader_works_through_the_list(staffed, orthanc, page):
    node, ada = staffed, Reader(page)
    node.process([view(1, StudyInstanceUID="1.2.1", PatientName=MARKUP)])
    node.process([view(2, StudyInstanceUID="1.2.2")])
    node.process(node.scan("R", "L"))
    node.decline_radiographs()
    node.process([view(4, StudyInstanceUID="1.2.4")])
    automatic = orthanc.instances(StudyInstanceUID="1.2.1")

    with console(node.site):
        ada.open(node.settings.console.port)
        ada.look("worklist")

        # The declined view is doubtful, so it comes first. The whole image, 50 by 60 pixels, fills the stage.
        ada.leave("Enter")
        stage = page.locator("#stage").bounding_box()
        centre = np.array([stage["width"] / 2, stage["y"] + stage["height"] / 2])
        for point in CORRECTED:
            page.mouse.click(*centre + (np.array(point) - [25, 30]) * stage["height"] / 60)
        ada.wait()
        ada.press("Enter")
        assert "Choose the side." in page.wait_for_selector("#message .fault").inner_text()
        ada.press("s")
        assert float(ada.number(CSA).rstrip("°")) == pytest.approx(36.9, abs=0.3)
        ada.leave("Enter")

        # Zooming and windowing move no mark, and a change outlasts a reload.
        assert "<script>" in page.inner_text("h1") and ada.number(CSA) == "33.0°"
        ada.drag(centre, centre + 40, button="right")
        ada.press("+")
        assert page.inner_text("#accept span") == "Accept" and "W 1000" not in page.inner_text(".window")
        ada.drag(ada.place_of("acromion"), ada.place_of("acromion") - [30, 0])
        dragged = ada.number(CSA)
        ada.press("z")
        assert ada.number(CSA) == "33.0°" != dragged
        ada.press("y")
        page.reload()
        ada.wait()
        assert ada.number(CSA) == dragged
        ada.look("radiograph")
        ada.leave("Enter")

        ada.press("r")
        page.keyboard.type("Rotated by 30°")
        ada.leave("Enter")

        # Both shoulders have to be seen.
        area = int(ada.number("Premorbid area"))
        ada.drag(ada.place_of("supraspinatus"), ada.place_of("supraspinatus") - [25, 0])
        pulled = int(ada.number("Premorbid area"))
        ada.look("ct")
        ada.press("k")
        page.wait_for_function("() => document.querySelector('#pictures[open] img')?.naturalWidth > 500")
        ada.press("k")
        ada.press("Enter")
        assert pulled > area and page.inner_text("h2") == "Left shoulder"
        ada.leave("Enter")
        assert "Nothing is waiting" in page.inner_text("main") and "corrected" in page.inner_text("#message")
    assert not ada.complaints

    node.deliver()
    first, second, placed = (orthanc.instances(StudyInstanceUID=f"1.2.{n}") for n in (1, 2, 4))
    verified = [each for each in first if each.SOPInstanceUID not in uids(automatic)]
    assert (signed_by(verified), f"{csa_of(verified)}°") == ("ada", dragged) and rejected(first) == uids(
        automatic
    )
    assert any("Rotated by 30" in each for each in texts(*withdrawal_reports(second)))
    [report] = [each for each in placed if each.get("VerificationFlag") == "VERIFIED"]
    assert numbers(report)["CSA"] == pytest.approx(36.9, abs=0.3)
    assert round(node.studies[2].findings[0].muscles["supraspinatus"]["premorbid_area_mm2"]) == pulled
