"""In Chromium: the page signs only what the reader has seen and meant."""

import numpy as np
import pytest

from node.console.server import console
from tests.node.review.hands import Reader
from tests.node.review.reading import ISP, SSP, csa_of, view
from tests.sr_templates.examples import cuff

AREA = "Premorbid area"


@pytest.fixture
def ada(staffed, page):
    reader = Reader(page)
    with console(staffed.set(hold="always").site):
        yield reader
    assert not [each for each in reader.complaints if "Failed to load resource" not in each]


def verdicts(node):
    return [each.review and each.review.verdict for study in node.studies for each in study.findings]


def test_keys_do_not_run_on_into_the_next_study(staffed, ada, page):
    for number in (1, 2):
        staffed.process([view(number, StudyInstanceUID=f"1.2.{number}")])
    ada.open(staffed.settings.console.port, "1")
    ada.press("a", "Shift+Enter", "Control+Alt+Enter", "Space", "r")
    page.keyboard.type("2 anchors in the head")
    assert verdicts(staffed) == [None, None]
    # The keys come from within the page, because the pace of Playwright's own depends on the machine.
    page.add_init_script("""if (location.pathname.includes("2-")) addEventListener("load", () => {
        const keys = [..."r1rs", "Enter", "Enter", "n", "Enter"];
        const typing = setInterval(() => {
            const key = keys.shift();
            if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
            else { clearInterval(typing); document.body.dataset.typed = ""; }
        }, 100);
    })""")
    ada.leave("Enter")
    page.wait_for_selector("body[data-typed]")
    assert staffed.studies[0].findings[0].review.reason == "2 anchors in the head"
    assert verdicts(staffed) == ["rejected", None] and not page.locator("dialog[open]").count()
    assert page.inner_text("#accept span") == "Accept" and "were ignored" in page.inner_text("#message")

    # A rejection stays in sight until the reader corrects the finding.
    ada.open(staffed.settings.console.port, "1")
    assert page.inner_text("#accept span") == "Keep rejection"
    ada.pull("acromion", (-30, 0))
    assert page.inner_text("#accept span") == "Save" and page.is_hidden("#rejected")
    ada.press("r", "2")
    ada.look("reasons")
    ada.leave("Enter")
    assert staffed.studies[0].findings[0].review.reason == "The marks are not on the right structures"


def test_the_number_that_is_signed_is_the_one_shown_also_after_a_loss_of_network(staffed, ada, page):
    staffed.process([view(1), view(2)])
    ada.open(staffed.settings.console.port, "1")
    assert page.inner_text("#sent") == "Goes to the PACS"
    ada.press("Enter")
    assert page.inner_text("#sent") == "Not in the report" and "angle 33.0°" in page.inner_text("#report")

    page.context.set_offline(True)
    ada.pull("acromion", (-30, 0))
    ada.press("Enter")
    assert "did not answer" in page.wait_for_selector("#message .fault").inner_text()
    page.context.set_offline(False)
    page.wait_for_selector("#sent.sent")
    page.wait_for_selector("#numbers table")
    shown = ada.number("Critical shoulder angle")
    assert shown != "33.0°" and f"angle {shown}" in page.inner_text("#report")
    assert ["PACS" in each for each in page.locator("#tabs button").all_inner_texts()] == [False, True]
    ada.look("two-views")

    # Rejecting this view puts the other's number in the report, so that is not signed at once.
    ada.press("r", "1", "Enter")
    page.wait_for_selector("#message :text('The report has changed')")
    assert "angle 33.0°" in page.inner_text("#report") and verdicts(staffed) == [None, None]
    ada.press("z")
    ada.leave("Enter")
    assert f"{csa_of(staffed.deliver())}°" == shown


def test_the_second_reader_sees_the_first_s_work_and_chooses(staffed, ada, page):
    staffed.process(staffed.scan("R"))
    ada.open(staffed.settings.console.port, "1")
    automatic = int(ada.number(AREA))
    for _ in range(3):
        ada.press("-")
    ada.pull(SSP, (-20, 0))
    mine = int(ada.number(AREA))
    points = cuff().outlines[SSP].points_px.copy()
    points[0, 0] += 8
    staffed.correct(kind="ct", muscles={SSP: {"outline_mm": cuff().section.to_patient(points).tolist()}})
    theirs = staffed.studies[0].findings[0].as_json()["muscles"][SSP]["premorbid_area_mm2"]

    ada.leave("Enter")
    ada.press("Enter")
    assert page.locator(".theirs").count() == 1 and "First choose" in page.inner_text("#message")
    ada.look("two-readers")
    page.get_by_text("Keep both").click()
    ada.wait()
    assert min(mine, theirs) > automatic + 4
    assert int(ada.number(AREA)) == pytest.approx(mine + theirs - automatic, abs=3)

    staffed.reject(by="ben")
    ada.leave("Enter")
    assert "has rejected this: Too oblique" in page.inner_text("#dispute")
    page.get_by_text("Keep mine").click()
    ada.wait()
    ada.leave("Enter")
    assert verdicts(staffed) == ["corrected"]


def test_a_neighbour_gives_way_and_a_stretch_that_misses_is_joined(staffed, ada, page):
    staffed.process(staffed.scan("R", muscles=(SSP, ISP)))
    ada.open(staffed.settings.console.port, "1")
    area, top = int(ada.number(AREA)), ada.place_of(ISP, (-0.5, -0.85))
    ada.press("1", "d")
    start, end = (ada.place_of(SSP, towards) for towards in ((-1, -1), (-1, 1)))
    ada.drag(start, (start + end) / 2 - (60, 0), end - (25, 0))
    ada.press("Enter")
    assert area < int(ada.number(AREA)) < 1.3 * area

    ada.pull(SSP, (45, 75))
    assert np.linalg.norm(ada.points_of(ISP) - top, axis=1).min() > 10
    ada.look("neighbour")
    ada.press("z")
    assert np.linalg.norm(ada.points_of(ISP) - top, axis=1).min() < 1


def test_reset_on_a_declined_view_asks_for_the_first_point(staffed, ada, page):
    staffed.decline_radiographs()
    staffed.process([view()])
    ada.open(staffed.settings.console.port, "1")
    for count in (2, 4):
        for number in range(count):
            page.mouse.click(400, 200 + 10 * number)
        ada.wait()
        assert page.locator("[data-mark]").count() == count
        ada.press("u")
        assert page.inner_text("#hint").endswith("click the inferior glenoid rim")


def test_a_view_is_overruled_and_named_on_the_page(staffed, ada, page):
    staffed.doubt_true_ap()
    staffed.process([view()])
    ada.open(staffed.settings.console.port, "1")
    assert "angle 3" not in page.inner_text("#report")
    page.get_by_role("button", name="True AP").click()
    ada.wait()
    assert "critical shoulder angle 30.6°" in page.inner_text("#report")
    page.get_by_role("button", name="Axillary").click()
    ada.wait()
    assert not page.locator("[data-mark]").count() and "named this an axillary" in page.inner_text("#report")
    ada.leave("Enter")
    assert staffed.studies[0].findings[0].view == "axillary"
