"""Holds, and what becomes of a reader's work when the study changes."""

import shutil
import time
from dataclasses import replace

import pytest

from node.admin import actions
from node.records.tables import Study
from node.spool.retention import apply_retention
from pipelines.catalogue.radiograph import CSA
from pipelines.errors import InputError
from pipelines.findings import Value
from tests.builders import changed
from tests.node.review.reading import csa_of, reports, signed_by, view
from tests.node.stepped import rejected, results, uids

NEXT_YEAR = time.time() + 400 * 86_400


def retry(node, number=1):
    actions.retry(node.site, number, "test")
    return node.process()


def change_model(node, csa_deg=25.0):
    measure = node.models.measure_radiographs
    node.models.measure_radiographs = lambda images: [
        each.with_values([replace(each.value(CSA), number=csa_deg)]) for each in measure(images)
    ]


def test_a_held_result_outlasts_resend_retry_and_retention(node):
    assert not node.set(hold="always").process([view()])
    since = node.studies[0].held_since
    with pytest.raises(InputError, match="held until a reader"):
        actions.resend(node.site, 1, "test")
    apply_retention(node.site, NEXT_YEAR)
    assert not retry(node)
    assert since and node.studies[0].held_since == since

    verified = node.accept()
    assert signed_by(verified) == "ada" and results(verified) == verified
    assert "PredecessorDocumentsSequence" not in reports(verified)[0]
    apply_retention(node.site, NEXT_YEAR)
    assert node.studies[0].purged and not node.studies[0].held_since
    with pytest.raises(InputError, match="have been deleted"):
        node.accept()


def test_rejecting_a_held_result_sends_nothing(node):
    node.set(hold="always").process([view()])
    assert not node.reject() and not node.studies[0].held_since


def test_only_the_doubtful_modality_is_held_and_it_comes_first(node):
    node.set(hold="doubtful").process([view(StudyInstanceUID="1.2.3")])
    sent = node.process([*node.scan("R"), view(side=None)])
    assert [each.SeriesNumber for each in reports(sent)] == [9002]
    assert node.waiting == ["2-radiograph", "1-radiograph", "2-ct"]
    assert node.exams().worklist().waiting[0].remark == "The side is assumed."


def test_the_page_names_a_doubt_even_if_nothing_is_held(node):
    node.process([view(side=None)])
    assert node.exams().open("1").notices == ["The side is assumed."]


def test_a_doubtful_late_view_leaves_the_results_that_are_still_true(node):
    automatic = node.set(hold="doubtful").process([view(side="L")])
    assert not node.process([view(2, side=None)]) and node.studies[0].held_since
    assert rejected(node.accept()) == uids(automatic)


def test_a_doubtful_new_measurement_withdraws_the_numbers_that_it_changes(node):
    automatic = node.set(hold="doubtful").process([view()])
    measure = node.models.measure_radiographs
    node.models.measure_radiographs = lambda images: [
        each.with_values([Value(CSA, 25.0, 9.0, graphic_px=each.value(CSA).graphic_px)])
        for each in measure(images)
    ]
    notices = retry(node)
    assert not results(notices) and rejected(notices) == uids(automatic)


def test_switching_the_hold_on_takes_nothing_back_and_switching_it_off_releases(node):
    node.process([view()])
    assert not retry(node.set(hold="always")) and not node.studies[0].held_since
    assert not node.process([view(StudyInstanceUID="1.2.3")])
    assert csa_of(retry(node.set(hold="never"), 2)) == 33.0


@pytest.mark.parametrize("verdict", ["correct", "reject"])
def test_a_verdict_outlasts_a_retry_a_new_model_and_retention(node, verdict):
    node.process([view()])
    getattr(node, verdict)()
    findings = node.studies[0].findings
    assert not node.process([view()])
    change_model(node)
    assert not retry(node)
    apply_retention(node.site, NEXT_YEAR)
    assert not node.process([view()])
    assert node.studies[0].findings == findings and not node.waiting
    assert len(node.events("kept")) == 3


def test_what_the_reader_saw_is_what_a_second_reader_gets(node):
    node.process([view()])
    node.accept()
    change_model(node)
    retry(node)
    assert csa_of(node.accept(by="ben")) == 33.0


def test_a_late_image_waits_for_a_reader_and_the_correction_stays(node):
    node.process([view()])
    node.correct()
    assert not node.process([view(2, "L")])
    assert node.waiting == ["1-radiograph"] and node.studies[0].held_since
    assert signed_by(node.accept(by="ben")) == "ben"
    angles = {each.side: round(each.csa_deg, 1) for each in node.studies[0].findings}
    assert angles == {"R": 36.9, "L": 33.0}


def test_a_late_slice_that_changes_no_number_changes_nothing(node):
    series = node.scan("R")
    node.process(series[:-1])
    node.accept()
    assert not node.process(series[-1:]) and not node.waiting


@pytest.mark.parametrize(
    ("correction", "number", "csa_deg"),
    [
        ({"PatientID": "P2"}, 2, 36.9),
        ({"ImageLaterality": "L"}, 1, 36.9),
        ({"PixelData": view(2).PixelData}, 1, 25.0),
    ],
)
def test_a_corrected_image_takes_the_verified_results_back_and_waits(node, correction, number, csa_deg):
    node.process([view()])
    verified = results(node.correct())
    change_model(node)
    notices = node.process([changed(view(), **correction)])
    assert not results(notices) and rejected(notices) == uids(verified)
    assert node.waiting == [f"{number}-radiograph"] and node.events("reopened")
    assert not retry(node, number)
    again = node.accept(number)
    assert csa_of(again) == csa_deg and reports(again)[0].PatientID == correction.get("PatientID", "P1")
    assert node.studies[-1].findings[0].side == correction.get("ImageLaterality", "R")


def test_another_patient_s_image_with_the_same_uids_gets_nobody_s_marks(node):
    node.process([view()])
    node.correct()
    assert csa_of(node.process([changed(view(), PatientID="P2", PixelData=view(2).PixelData)])) == 33.0


@pytest.mark.parametrize("has_journal", [True, False])
@pytest.mark.parametrize("verdict", ["correct", "reject"])
def test_a_restored_backup_does_not_undo_a_verdict(node, verdict, has_journal):
    """Without the journal, as when the backup and the verdict are older than release 0.4.0."""
    node.process([view()])
    if not has_journal:
        with node.site.database.writing() as session:
            session.get_one(Study, 1).serial = 0
    backup = node.back_up()
    getattr(node, verdict)()
    findings = node.studies[0].findings
    node.restart(backup, has_journal)
    sent, [study] = node.process(), node.studies
    assert (
        (not sent and study.findings == findings) if has_journal else (not results(sent) and study.held_since)
    )


def test_a_damaged_image_cannot_be_verified(node):
    node.process([view()])
    [image] = node.site.folder.image_files(node.studies[0].key)
    image.write_bytes(image.read_bytes()[:-2] + b"xx")
    with pytest.raises(InputError, match="missing or damaged"):
        node.accept()


def test_images_are_kept_for_training_only_if_the_settings_ask(node):
    node.process([view(StudyInstanceUID="1.2.3")])
    node.correct()
    training = node.site.folder.training
    assert not training.exists()

    node.set(keep_for_training=True).process([view(2), *node.scan("R")])
    node.accept(2)
    apply_retention(node.site, NEXT_YEAR)
    assert len(list(training.glob("images/*/*.dcm"))) == 21 and len(list(training.glob("reviews/*"))) == 2
    node.process([changed(view(2), PatientID="P2")])
    assert len(list(training.glob("images/*/*.dcm"))) == 20


def test_a_corrected_accession_number_waits_for_a_new_signature(node):
    node.process([changed(view(), AccessionNumber="A1")])
    verified = node.accept()
    assert not node.process([changed(view(), AccessionNumber="A2")]) and node.waiting == ["1-radiograph"]
    again = node.accept()
    assert rejected(again) == uids(results(verified)) and reports(again)[0].AccessionNumber == "A2"
    assert not retry(node) and not node.waiting


def test_discarding_deletes_the_training_images_that_outlasted_retention(node):
    node.set(keep_for_training=True).process([view()])
    node.accept()
    apply_retention(node.site, NEXT_YEAR)
    actions.discard(node.site, 1, "test")
    assert not list(node.site.folder.training.glob("*/*"))
    with pytest.raises(InputError, match="have been deleted"):
        actions.discard(node.site, 1, "test")


@pytest.mark.parametrize("mishap", ["damaged", "discarded"])
def test_verified_results_that_were_lost_before_they_left_can_be_signed_again(node, mishap):
    node.set(hold="always").process([view()])
    exam = node.exams().open("1")
    node.exams().sign(exam, {each.id: each.marks for each in exam.proposals})
    if mishap == "damaged":
        shutil.rmtree(node.site.folder.results(node.studies[0].key))
        assert not node.deliver() and not retry(node)
    else:
        actions.discard(node.site, 1, "test")
        assert not node.process([view()])
    assert node.waiting == ["1-radiograph"] and node.studies[0].held_since
    assert signed_by(node.accept()) == "ada"
    assert not retry(node) and not node.waiting


def test_the_same_reader_can_issue_results_again_that_retention_has_deleted(node):
    node.process([view()])
    node.accept()
    apply_retention(node.site, NEXT_YEAR)
    assert not node.process([view()]) and not node.waiting
    node.accept()
    assert actions.resend(node.site, 1, "test")
