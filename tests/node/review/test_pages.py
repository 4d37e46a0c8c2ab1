"""What the review page's script asks of the console."""

import html
import json
import re

import numpy as np
import pytest

from node.admin import actions
from node.console.app import create_app
from tests.node.console.desk import PASSWORD
from tests.node.review.reading import csa_of, signed_by, view


def exam_in(page):
    return json.loads(html.unescape(re.search(r"data-exam='(.*?)'>", page.text)[1]))


def moved(finding, **shapes):
    return finding["marks"] | {"shapes": finding["marks"]["shapes"] | shapes}


class Script:
    def __init__(self, app, name):
        self.client = app.test_client()
        self.client.post("/login", data={"name": name, "password": PASSWORD})

    def open(self, key="1"):
        page = self.client.get(f"/review/{key}", follow_redirects=True)
        self.path, self.exam, self.text = page.request.path, exam_in(page), page.text
        return self.exam["findings"][0]

    def post(self, path, body):
        return self.client.post(path, json=body, headers={"X-Token": self.exam["token"]})

    def sign(self, marks=None):
        own = {each["id"]: marks or each["marks"] for each in self.exam["findings"]}
        return self.post(self.path, {"version": self.exam["version"], "marks": own})


@pytest.fixture
def app(staffed):
    staffed.set(hold="always").process([view()])
    return create_app(staffed.site, staffed.settings.console, lambda: None)


def test_only_readers_review_and_what_they_see_is_logged(app, staffed):
    ada = Script(app, "ada")
    finding = ada.open()
    for path in ("/review", ada.path, finding["image"]):
        assert app.test_client().get(path).status_code == 303
        assert Script(app, "root").client.get(path).status_code == 403
    assert ada.client.post(ada.path, json={}).status_code == 403

    image = ada.client.get(finding["image"])
    assert json.loads(image.headers["X-Image"])["size"] == [50, 60]
    assert np.corrcoef(np.frombuffer(image.data, "<u2"), view().pixel_array.ravel())[0, 1] > 0.99
    assert ada.post(finding["key_images"], finding["marks"]).mimetype == "image/png"
    assert [(each.actor, each.study_id) for each in staffed.events("viewed")] == [("console ada", 1)] * 3


def test_the_numbers_follow_the_marks_and_bad_marks_are_named(app, staffed):
    ada = Script(app, "ada")
    finding = ada.open()
    [table] = ada.post(finding["measure"], moved(finding, acromion=[[15, 20]])).json["tables"]
    assert table["rows"][0]["cells"] == [{"text": "36.9°", "was": "33.0°"}]
    for marks, words in [
        (moved(finding, acromion=[[1e300, 20]]), "outside the image"),
        (moved(finding, acromion=[[1, 1], [2, 2]]), "one point"),
        (moved(finding, acromion=[[1, 1, 1]]), "one point"),
        (moved(finding, elbow=[[1, 1]]), "no mark 'elbow'"),
        (moved(finding, elbow=[[1, 1]]) | {"rejected": "Oblique"}, "no mark 'elbow'"),
        (moved(finding, inferior_rim=[]), "Place the inferior"),
    ]:
        assert words in ada.post(finding["measure"], marks).json["fault"]
        assert words in ada.sign(marks).json["error"]
    for marks in ([], {"side": "up"}, moved(finding, acromion=[[1, 1]] * 5001), {"rejected": "x" * 201}):
        assert ada.post(finding["measure"], marks).status_code == ada.sign(marks or [1]).status_code == 400
    assert ada.post(finding["measure"], {"rejected": "x" * 2**20}).status_code == 413
    assert not staffed.deliver()


def test_two_readers_are_kept_apart_and_lose_nothing(app, staffed):
    staffed.process([view(StudyInstanceUID="1.2.3", number=2)])
    ada, ben = Script(app, "ada"), Script(app, "ben")
    finding = ada.open("next")
    ben.open("next")
    assert (ada.path, ben.path) == ("/review/1-radiograph", "/review/2-radiograph")
    ben.open("1")
    assert "ada has this study open too." in ben.text

    assert ada.sign(moved(finding, acromion=[[15, 20]])).status_code == 200
    assert ben.sign().status_code == 412
    assert ben.open("1")["marks"]["shapes"]["acromion"] == [[15, 20]] and ben.sign().status_code == 200
    verified = staffed.deliver()
    assert (signed_by(verified), csa_of(verified)) == ("ben", 36.9)


def test_a_page_outlasts_a_measurement_only_if_that_changes_nothing(app, staffed):
    ada = Script(app, "ada")
    ada.open()
    actions.retry(staffed.site, 1, "test")
    assert "while its state is waiting" in ada.sign().json["error"]
    staffed.process()
    assert ada.sign().status_code == 200
    ada.open()
    staffed.process([view(2, "L")])
    assert ada.sign().status_code == 412


def test_a_study_that_cannot_be_opened_does_not_block_the_way_to_the_next(app, staffed):
    staffed.process([view(StudyInstanceUID="1.2.3", number=2)])
    staffed.exams().open("1").proposals[0].file.unlink()
    ada = Script(app, "ada")
    assert ada.client.get("/review/next", follow_redirects=True).status_code == 409
    ada.open("next?onward")
    assert ada.path == "/review/2-radiograph"


def test_a_blank_rejection_is_not_an_acceptance(app, staffed):
    ada = Script(app, "ada")
    assert "needs a reason" in ada.sign(ada.open()["marks"] | {"rejected": " "}).json["error"]
    assert not staffed.deliver()


def test_a_reader_has_only_one_study_open_and_start_always_opens_one(app, staffed):
    staffed.process([view(StudyInstanceUID="1.2.3", number=2)])
    ada, ben = Script(app, "ada"), Script(app, "ben")
    ada.open("next")
    ada.open("next?onward")
    ben.open("next")
    assert (ada.path, ben.path) == ("/review/2-radiograph", "/review/1-radiograph")
    assert "open too" not in ben.text and ben.sign().status_code == 200
    ben.open("next")
    assert ben.path == ada.path and "ada has this study open too." in ben.text
    assert "has it open" in ben.client.get("/review").text
    assert "has it open" not in ada.client.get("/review").text + ben.client.get("/review").text
