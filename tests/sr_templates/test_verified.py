"""The results of findings that a reader has given a verdict on."""

from dataclasses import replace
from datetime import datetime

import pytest

from pipelines.findings import Review
from sr_templates.history import issued_report
from tests.sr_templates.examples import angles, cuff, declined, of_kind, report_of, results, texts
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
