"""The results of findings that a reader has given a verdict on."""

from dataclasses import replace
from datetime import datetime

import pytest

from pipelines.findings import Reason, Review
from sr_templates import wording
from sr_templates.history import issued_report
from sr_templates.withdrawal import Grounds, SentResult, rejection_note, withdrawal_report
from tests.sr_templates.examples import angles, cuff, declined, dx, of_kind, report_of, results, stored, texts
from tests.sr_templates.validators import dicom3tools_errors, save

AT = datetime(2025, 3, 5, 9, 30)


def signed(finding, verdict="accepted", by="Okafor^Ada"):
    return replace(finding, review=Review(verdict, by, AT))


def test_a_verified_report_names_its_reader_and_the_automatic_report(tmp_path):
    automatic = report_of(angles())
    datasets = results(signed(angles()), predecessors=[issued_report(automatic)])
    [report] = of_kind(datasets, "report")
    assert (report.VerificationFlag, report.CompletionFlag, report.PreliminaryFlag) == (
        "VERIFIED",
        "COMPLETE",
        "FINAL",
    )
    [observer] = report.VerifyingObserverSequence
    assert (observer.VerifyingObserverName, observer.VerificationDateTime) == ("Okafor^Ada", "20250305093000")
    [series] = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == automatic.SOPInstanceUID
    assert "verified by Okafor Ada on 2025-03-05" in " ".join(texts(report))
    assert not dicom3tools_errors(save(datasets, tmp_path))


@pytest.mark.parametrize("finding", [angles, cuff])
def test_no_corrected_result_calls_itself_unchecked(finding):
    for dataset in results(signed(finding(), "corrected")):
        words = " ".join(
            each.value for each in dataset.iterall() if each.VR in ("LT", "ST", "UT") and each.value
        )
        assert "Corrected and verified" in f"{words} {dataset.get('ContentDescription')}"
        assert "not checked" not in words and "Automatic analysis" not in words
        assert all(
            each.SegmentAlgorithmType == "SEMIAUTOMATIC" for each in dataset.get("SegmentSequence", ())
        )


def test_a_report_is_verified_only_if_every_finding_in_it_is():
    assert report_of(signed(cuff()), declined()).VerificationFlag == "UNVERIFIED"
    assert report_of(signed(cuff()), signed(declined(), "rejected")).VerificationFlag == "VERIFIED"


@pytest.mark.parametrize(
    "patient",
    [
        {},
        {"PatientName": "Müller^Zoë", "SpecificCharacterSet": "ISO_IR 100"},
        {"PatientName": "홍^길동", "SpecificCharacterSet": ["", "ISO 2022 IR 149"]},
    ],
)
@pytest.mark.parametrize(("reader", "why"), [("Søren", "Zu schräg"), ("김민수", "Косая проекция")])
def test_a_readers_words_are_kept_in_any_script(patient, reader, why):
    image = stored(dx(**patient))
    rejected = signed(declined("radiograph", reason=Reason("rejected", why)), "rejected", reader)
    report = report_of(signed(angles(), by=reader), rejected, dx=[image])
    sent = [SentResult(report.SOPClassUID, report.SOPInstanceUID, report.SeriesInstanceUID, AT)]
    withdrawal = stored(withdrawal_report(image, sent, Grounds(f"{reader}: {why}"), AT))
    for each in (report, withdrawal):
        words = " ".join(texts(each))
        assert reader in words and why in words and each.PatientName == image.PatientName
    note = stored(rejection_note(image, sent, Grounds("Too oblique.", reader=reader), AT))
    assert reader in [each.get("PersonName") for each in note.ContentSequence]


def test_words_that_a_key_image_cannot_show_are_left_out_whole():
    assert wording.drawable("by Weiß Иванов 김 민수 on") == "by Weiß Иванов [see the report] on"
    assert "by [see the report] Zoe on" in wording.ascii_notice(signed(angles(), by="Weiß^Zoë"))
