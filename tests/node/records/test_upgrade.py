"""A data folder that release 0.2.0 began, and in which 0.3.0 then saw every kind of event.

| Study | Its UID ends in | What happened |
|---|---|---|
| 1, 2 | 1 | The patient was corrected under 0.2.0, which kept both. |
| 3, 4 | 3, 4 | A reader corrected them, and retention deleted the first. |
| 5 | 5 | A reader rejected it. |
| 6, 7 | 6 | A reader corrected it, and the PACS then corrected the patient. |
| 8 | 8 | A late image waits for a reader. |
| 9, 10 | 9 | They are in conflict. |
| 11 | 11 | The PACS rejected one of its two images. |
| 12 | 12 | A reader rejected it, and the notices have not left. |
"""

import tarfile
from pathlib import Path

import pytest
from PIL import Image

from node.admin import actions
from node.lifecycle.reconcile import reconcile
from node.records import audit
from node.records.tables import Study
from tests.node.review.reading import ReviewedNode, csa_of, reports, signed_by, view
from tests.node.stepped import rejected, results, withdrawal_reports


def image(study, number=None, **attributes):
    return view(number or study, StudyInstanceUID=f"1.2.3.{study}", **attributes)


def current(study):
    return {each.sop_instance_uid for each in study.results if each.current}


def seen(node):
    return [
        (each.state, each.findings, each.held_since, current(each)) for each in node.studies
    ], node.waiting


@pytest.fixture
def upgraded(tmp_path, monkeypatch):
    monkeypatch.setattr("sr_templates.results.render_all", lambda *_: {"": Image.new("RGB", (16, 16))})
    with tarfile.open(Path(__file__).with_name("eventful-0.3.0.tar.xz")) as archive:
        archive.extractall(tmp_path / "data", filter="data")
    return ReviewedNode(tmp_path)


@pytest.fixture
def node(upgraded):
    upgraded.restart()
    upgraded.process()
    return upgraded


def test_the_rule_gives_what_the_earlier_release_had_decided(upgraded):
    before = seen(upgraded)
    upgraded.restart()
    with upgraded.site.database.writing() as session:
        reconcile(upgraded.site, session, session.get_one(Study, 3))
    sent = upgraded.process()
    assert seen(upgraded) == before and upgraded.waiting == [f"{each}-radiograph" for each in (7, 8, 11)]
    assert [each.StudyInstanceUID for each in sent] == ["1.2.3.12"] * 2 and not results(sent)
    assert audit.verify(upgraded.site.database).fault is None


@pytest.mark.parametrize("wrong", [1, 9])
def test_a_patient_who_was_corrected_under_0_2_0_is_in_conflict_like_any_other(node, wrong):
    assert [each.id for each in node.studies if each.state == "conflict"] == [1, 2, 9, 10]
    earlier = current(node.studies[wrong - 1])
    actions.choose(node.site, [wrong + 1], "test")
    sent = node.process()
    assert earlier <= rejected(sent) and {each.PatientID for each in sent} == {"P2"}
    assert node.states[wrong - 1 : wrong + 1] == ["withdrawn", "measured"]


def test_verdicts_and_rejections_outlast_a_resend(node):
    before = seen(node)[0][2:5]
    assert not node.process([image(3), image(4), image(5)]) and seen(node)[0][2:5] == before
    node.process([image(11, 21, side="L")])
    assert [each.side for each in node.studies[10].findings] == ["R"]


@pytest.mark.parametrize("study", [3, 4])
def test_verified_results_are_withdrawn_with_their_patient_and_the_marks_follow(node, study):
    verified = current(node.studies[study - 1])
    sent = node.process([image(study, PatientID="P2")])
    assert rejected(sent) == verified and withdrawal_reports(sent) and not results(sent)
    assert csa_of(node.accept(13)) == 36.9


def test_held_studies_can_be_signed_even_after_a_retry(node):
    actions.retry(node.site, 7, "test")
    assert not node.process() and csa_of(node.accept(7)) == 36.9
    verified = node.accept(8, by="ben")
    assert signed_by(verified) == "ben" and len(reports(verified)) == 1 and len(node.studies[7].findings) == 2
