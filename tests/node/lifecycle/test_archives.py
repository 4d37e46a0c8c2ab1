"""What an archive with dcm4chee's rules answers and forwards, and what `status` then says."""

import time
from contextlib import contextmanager

import pytest
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit

from node.admin import actions
from node.admin.status import status_of
from node.delivery import folder
from node.delivery.statuses import after_failure
from node.lifecycle.outbox import Attempt
from node.lifecycle.reconcile import reconcile
from node.records.tables import Study
from node.spool.retention import apply_retention
from pipelines.dicom.tags import Tags
from pipelines.errors import InputError
from sr_templates.kinds import SOP_CLASSES, ResultKind
from tests.builders import changed
from tests.node.archive import REVOKE, note_on
from tests.node.review.reading import reports, view
from tests.node.stepped import notes, rejected, results, uids, withdrawal_reports

DAY = 86_400
OTHER = {"PatientID": "P2", "PatientName": "Roe^Joe"}


def titles(objects):
    return {each.ConceptNameCodeSequence[0].CodeValue for each in notes(objects)}


def concerns(node):
    return " ".join(each.what for each in status_of(node.site).concerns)


@contextmanager
def down(monkeypatch):
    def connect(destination):
        raise InputError("No connection.")

    with monkeypatch.context() as patch:
        patch.setattr(folder, "connect", connect)
        yield


@pytest.mark.parametrize("status", [0xA770, 0xA771, 0xA778, 0xA77B])
def test_its_own_statuses_are_answers_and_keep_no_images(node, monkeypatch, status):
    monkeypatch.setattr(folder, "_store", lambda *_: after_failure(status, "It answered with status"))
    node.process([view()])
    outcomes = {(each.state, each.attempts) for each in node.studies[0].deliveries}
    assert outcomes == {("delivered" if status == 0xA770 else "refused", 1)}
    assert "out of resources" not in concerns(node) and bool(concerns(node)) == (status != 0xA770)
    apply_retention(node.site, time.time() + 15 * DAY)
    assert not node.site.folder.study_keys()


def test_a_note_on_our_results_ends_them_and_gets_no_answer(node):
    sent = node.process([view()])
    assert not node.process([note_on(sent)]) and node.states == ["withdrawn"]
    actions.retry(node.site, 1, "test")
    assert not node.process([view()]) and not actions.resend(node.site, 1, "test")
    again = node.process([note_on(sent, REVOKE)])
    assert rejected(again) == uids(sent) and len(reports(again)) == 1 and node.states == ["measured"]


def test_no_report_revives_a_wholly_rejected_study(node):
    sent = node.process([view()])
    node.receive([note_on([view()])])
    node.receive([note_on(sent)])
    assert not node.process() and not concerns(node)


def test_a_note_on_one_key_image_leaves_the_report(node):
    sent = node.process([view()])
    assert not node.process([note_on([each for each in sent if each.Modality == "SC"])])
    assert [each.kind for each in node.studies[0].results if each.current] == ["presentation_state", "report"]


def test_after_an_object_that_it_lacks_each_gets_its_own_note(node, monkeypatch):
    sent, store = node.process([view()]), folder._store
    lost = sent[0].SOPInstanceUID
    monkeypatch.setattr(
        folder,
        "_store",
        lambda root, each: after_failure(0xA772, "") if lost in rejected([each]) else store(root, each),
    )
    assert rejected(node.reject()) == uids(sent) - {lost} and not concerns(node)


@pytest.mark.parametrize(
    ("reason", "title"),
    [
        ("The wrong side or the wrong patient", "113037"),
        ("Patient is wrong", "113037"),
        ("The marks are wrong on this shoulder", "113001"),
    ],
)
def test_a_wrong_side_or_patient_is_rejected_for_safety(node, reason, title):
    node.process([view()])
    assert titles(node.reject(reason=reason)) == {title}


def test_so_is_a_side_that_a_reader_or_the_pacs_corrects(node):
    node.process([view()])
    assert titles(node.correct(side="L")) == titles(node.process([view(side="L")])) == {"113037"}


@pytest.mark.parametrize(
    "cause",
    [changed(view(), StudyInstanceUID="1.2.3", **OTHER), note_on([view()], **OTHER)],
    ids=["correction", "note"],
)
def test_once_the_name_is_purged_notices_bear_the_patient_of_their_cause(node, cause):
    [*_, first] = node.process([view()])
    apply_retention(node.site, time.time() + 366 * DAY)
    sent = node.process([cause])
    notices = [*notes(sent), *withdrawal_reports(sent)]
    assert [(each.PatientID, each.StudyInstanceUID) for each in notices] == [
        ("P2", first.StudyInstanceUID)
    ] * 2


def test_a_fallback_withdrawal_names_the_report_that_the_archive_has(node, monkeypatch):
    store, refusal = folder._store, Attempt("refused", "Not this class.")
    monkeypatch.setattr(
        folder,
        "_store",
        lambda root, each: (
            refusal if each.SOPClassUID == SOP_CLASSES[ResultKind.REPORT] else store(root, each)
        ),
    )
    [report] = reports(node.process([view()]))
    [words] = withdrawal_reports(node.reject())
    [named] = words.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert named.ReferencedSOPInstanceUID == report.SOPInstanceUID


@pytest.mark.parametrize(
    ("character_set", "encoded", "patient", "reader"),
    [
        ("ISO_IR 13", b"\xd4\xcf^\xc0\xdb", "ﾔﾏ^ﾀﾛ", "山田^花子"),
        (["", "ISO 2022 IR 58"], b"Zhang=\x1b$)A\xd5\xc5", "Zhang=张", "王^芳"),
        ("ISO_IR 100", b"M\xfcller", "Müller", "Иванов^Иван"),
    ],
)
def test_a_reader_s_name_survives_the_patient_s_character_set(node, character_set, encoded, patient, reader):
    [automatic] = reports(node.process([view(SpecificCharacterSet=character_set, PatientName=encoded)]))
    [verified] = reports(node.accept(by=reader))
    [words] = withdrawal_reports(node.reject(by=reader))
    assert verified.VerifyingObserverSequence[0].VerifyingObserverName == reader
    assert reader in [each.get("PersonName") for each in words.ContentSequence]
    assert {Tags(each).text("PatientName") for each in (automatic, verified, words)} == {patient}


def test_a_renamed_destination_gets_the_withdrawal_with_resend(node):
    sent, [destination] = node.process([view()]), node.settings.destinations
    node.configure(destinations=(destination.model_copy(update={"name": "NEW"}),))
    node.receive([note_on([view()])])
    assert "PACS lacks 2 results" in concerns(node)
    actions.resend(node.site, 1, "test", all_results=False)
    assert rejected(node.deliver()) == uids(sent) and not concerns(node)


def test_reconciling_again_changes_nothing_and_a_new_destination_gets_nothing(node):
    node.process([view()])
    node.correct()
    [before], [destination] = node.studies, node.settings.destinations
    node.configure(destinations=(destination, destination.model_copy(update={"name": "NEW"})))
    with node.site.database.writing() as session:
        reconcile(node.site, session, session.get_one(Study, 1))
    assert node.studies[0].serial == before.serial


def test_status_counts_all_that_is_lacking_even_just_after_a_resend(node, monkeypatch):
    with down(monkeypatch):
        node.process([view()])
    node.receive([view(2, StudyInstanceUID="1.2.3")])
    node.measure()
    actions.resend(node.site, 1, "test", all_results=False)
    assert concerns(node) == "PACS lacks 6 results. No connection."


def test_results_that_wait_for_a_choice_are_not_blamed_on_the_connection(node, monkeypatch):
    with down(monkeypatch):
        node.process([view()])
        node.process([view(**OTHER)], caller="OTHER@127.0.0.1")
    assert "in conflict" in concerns(node) and "No connection" not in concerns(node)
    assert not any(each.reason for each in node.studies[0].deliveries)


def test_a_sender_that_is_turned_away_is_a_concern_until_it_is_served(node):
    actions.note(node.site, "rejected", "Rejected PACS@127.0.0.1. It is not a caller.", "PACS@127.0.0.1")
    assert "turned away 1 sender" in concerns(node)
    node.process([view()])
    assert not concerns(node)


def test_an_unreadable_radiograph_fails_its_study(node):
    damaged = view(BodyPartExamined=None, StudyDescription=None, SeriesDescription=None)
    damaged.file_meta.TransferSyntaxUID, damaged.PixelData = (
        JPEGBaseline8Bit,
        encapsulate([b"\xff\xd8" + bytes(40)]),
    )
    damaged["PixelData"].is_undefined_length = True
    assert not results(node.process([damaged])) and node.states == ["failed"]
    assert "cannot be read" in node.studies[0].reason and "could not be measured" in concerns(node)
