import html
import re
from datetime import date, timedelta
from io import BytesIO

import numpy as np
from PIL import Image
from sqlalchemy import delete, text

from node.admin import actions
from node.lifecycle.measured import store_outcome
from node.records import audit
from node.records.tables import Identity, Study
from node.work.job import Failure
from pipelines.catalogue.ct import FAT_FRACTION, RATIOS
from pipelines.catalogue.radiograph import CSA
from pipelines.findings import Muscle
from sr_templates.kinds import ResultKind
from tests.node.console.desk import DECLINED, FAILED, MEASURED, invoke, measured
from tests.sr_templates.examples import declined, of_kind


def listed(page):
    return [int(number) for number in re.findall(r">Study (\d+)</a>", page.text)]


def older(page):
    link = re.search(r'href="([^"]+)" rel="next"', page.text)
    return link and html.unescape(link[1])


def done_by_ada(desk):
    return [
        (each.action, each.study_id, each.summary) for each in desk.events() if each.actor == "console ada"
    ]


def test_a_study_shows_its_numbers_or_why_there_are_none(ada):
    (cuff, angles), _ = measured()
    page = html.unescape(ada.get(f"/studies/{MEASURED}").text)
    assert f"<td>Critical shoulder angle<td>{angles.value(CSA).text}" in page and "2.1 s" in page
    for row in (*RATIOS, FAT_FRACTION):
        cells = re.search(rf"<td>{row.label}<td>(.+?)</?t[rb]", page)[1].split("<td>")
        assert cells == [cuff.value(row, muscle).text.replace("not measured", "–") for muscle in Muscle]
    assert all(value.reason in page for value in cuff.values if value.reason)
    assert declined().reason in html.unescape(ada.get(f"/studies/{DECLINED}").text)
    assert "The worker stopped: Killed." in ada.get("/studies").text


def test_stored_numbers_stay_in_sight_and_say_that_they_are_from_an_earlier_run(desk, ada):
    def shown(words):
        said = (html.unescape(ada.get(f"/studies/{MEASURED}").text), invoke(desk, "show", MEASURED))
        return all(words in each and "Critical shoulder angle" in each for each in said)

    assert shown("Zoë") and not shown("last finished measurement")
    ada.submit(f"/studies/{MEASURED}/retry")
    assert shown("from the last finished measurement. The study is being measured again")
    with desk.site.database.writing() as session:
        store_outcome(desk.site, session, session.get(Study, MEASURED), Failure("The worker stopped."))
    assert shown("A later one failed")
    ada.submit(f"/studies/{MEASURED}/discard")
    assert shown("The study's files have been discarded since.")


def test_key_images_are_those_that_the_pacs_gets_until_they_are_deleted(desk, ada):
    addresses = re.findall(r'class="key" src="(.+?)"', ada.get(f"/studies/{MEASURED}").text)
    for address, dataset in zip(addresses, of_kind(measured()[1], ResultKind.KEY_IMAGE), strict=True):
        assert np.array_equal(Image.open(BytesIO(ada.get(address).content)), dataset.pixel_array)
        assert done_by_ada(desk)[-1] == ("viewed", MEASURED, f"Saw the key image {dataset.SOPInstanceUID}.")
    assert ada.get(addresses[0].replace(f"/{MEASURED}/", f"/{DECLINED}/")).status_code == 404
    assert "now deleted" in ada.submit(f"/studies/{MEASURED}/discard").text
    assert ada.get(addresses[0]).status_code == 404
    refusal = ada.submit(f"/studies/{MEASURED}/resend")
    assert refusal.status_code == 409 and "Send or pull it again" in refusal.text


def test_a_study_whose_identity_is_purged_still_opens(desk, ada):
    with desk.site.database.writing() as session:
        session.execute(delete(Identity))
    assert "Deleted by retention" in ada.get("/studies").text
    assert "Deleted by retention" in ada.get(f"/studies/{FAILED}").text


def test_what_was_seen_and_done_is_logged_without_naming_a_patient(desk, ada, caplog):
    caplog.set_level("DEBUG", "node")
    ada.get("/studies")
    found = ada.submit("/studies", query=" ID-2 ")
    assert listed(found) == [DECLINED] and "ID-2" not in found.url
    ada.submit(f"/studies/{FAILED}/retry")
    assert done_by_ada(desk) == [
        ("logged_in", None, "Logged in from 127.0.0.1."),
        ("viewed", None, "Listed studies: 1-3."),
        ("viewed", None, "Listed studies: 2."),
        ("retried", FAILED, "The study will be measured again."),
        ("viewed", FAILED, "Saw the study."),
    ]
    assert "retried" in caplog.text and "ID-2" not in caplog.text
    assert audit.verify(desk.site.database).fault is None


def test_what_cannot_be_logged_is_not_shown(ada, monkeypatch, caplog):
    def fail(*_):
        raise ValueError("Doe^Jane")

    monkeypatch.setattr(actions, "note", fail)
    for path in ("/studies", f"/studies/{FAILED}", "/audit"):
        page = ada.get(path)
        assert page.status_code == 500 and "Doe" not in page.text
    assert "ValueError" in caplog.text and "Doe" not in caplog.text


def test_paging_keeps_the_search_and_skips_nothing_while_rows_arrive(desk, ada):
    def add(first, last):
        with desk.site.database.writing() as session:
            session.execute(
                text(
                    "WITH RECURSIVE n(i) AS (SELECT :first UNION SELECT i + 1 FROM n WHERE i < :last) "
                    "INSERT INTO studies (id, key, study_uid, state, reason, caller, images, has_ct, "
                    "revision, cut_short, received_at, quiet_since, purged, findings, seconds) "
                    "SELECT i, i, i, "
                    "iif(i % 2, 'failed', 'no_shoulder'), '', '', 1, 0, 0, 0, 0, 0, 0, '[]', '{}' FROM n"
                ),
                {"first": first, "last": last},
            )

    add(4, 201)
    firsts = [ada.submit("/studies", state="failed"), ada.get("/studies?state=failed")]
    add(202, 210)
    for first in firsts:
        second = ada.get(older(first))
        assert listed(first) + listed(second) == list(range(201, 2, -2)) and not older(second)
    assert listed(ada.get("/studies?undelivered=on")) == [MEASURED]


def test_the_audit_log_can_be_searched(desk, ada):
    def listed(page):
        return set(re.findall(r'<td class="whole">(\w+)\n *<td>', page.text))

    assert listed(ada.submit("/audit", study="ACC-3")) == listed(ada.get("/audit?number=3")) == {"failed"}
    assert listed(ada.submit("/audit", text="console ada")) == {"logged_in", "viewed_log"}
    assert listed(ada.submit("/audit", user="ada", no_views="on")) == {"logged_in"}
    assert "<option>failed</option>" in ada.get("/audit").text
    day = date.fromtimestamp(desk.events("failed")[0].at)
    assert listed(ada.submit("/audit", action="failed", since=day, until=day)) == {"failed"}
    assert "No row matches." in ada.submit("/audit", until=day - timedelta(days=2)).text
    for wrong in ("yesterday", "9999-12-31"):
        assert ada.submit("/audit", until=wrong).status_code == 400


def test_page_views_are_left_out_of_a_study_s_events_and_kept_in_the_log(ada):
    ada.get(f"/studies/{FAILED}")
    assert "Saw the study." not in ada.get(f"/studies/{FAILED}").text
    assert ada.get(f"/audit?number={FAILED}").text.count("Saw the study.") == 2


def test_a_destination_can_be_tested(ada, pacs):
    assert "Destination PACS passed the test." in ada.submit("/check", destination="PACS").text
    pacs.entity.shutdown()
    assert "Destination PACS failed the test." in ada.submit("/check", destination="PACS").text
    assert ada.submit("/check", destination="OTHER").status_code == 404


def test_a_mistaken_address_gets_a_plain_page(ada):
    for path in ("/studies/99", f"/studies/{10**30}", "/studies?search=old", "/nowhere"):
        assert ada.get(path).status_code == 404, path
    for path in ("/studies?before=x", f"/audit?before={10**30}", "/audit?number=-1"):
        assert ada.get(path).status_code == 400, path
