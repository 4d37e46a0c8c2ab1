import copy
import pickle
from dataclasses import replace
from datetime import timedelta

import pytest

from pipelines.catalogue.ct import SECTION
from pipelines.findings import SOFTWARE_VERSION, Caution, ModelId, Thresholds
from sr_templates.history import issued_report
from sr_templates.kinds import is_own_result, result_kind
from sr_templates.results import build_results
from sr_templates.uids import is_own_uid
from tests.builders import STUDY_UID, changed, ct_series, write
from tests.sr_templates.examples import (
    GAP,
    NO_INDEX,
    NOW,
    angles,
    cuff,
    declined,
    dx,
    of_kind,
    parsed,
    partly_measured,
    results,
    stored,
    texts,
)
from tests.sr_templates.validators import dicom3tools_errors, save


def uids(datasets):
    return [ds.SOPInstanceUID for ds in datasets]


def history(*sets):
    return [issued_report(of_kind(each, "report")[0]) for each in sets]


@pytest.fixture(scope="module")
def everything():
    return results(cuff("L"), angles(), cuff("R"))


def test_each_kind_has_its_series_and_a_report_comes_after_what_it_names(everything):
    assert [(result_kind(ds), ds.SeriesNumber) for ds in everything] == [
        ("section", 9011), ("segmentation", 9012), ("segmentation", 9013),
        ("section", 9021), ("segmentation", 9022), ("segmentation", 9023),
        ("key_image", 9001), ("key_image", 9001), ("report", 9002),
        ("presentation_state", 9053), ("key_image", 9051), ("report", 9052),
    ]  # fmt: skip
    assert len({ds.SeriesInstanceUID for ds in everything}) == 11
    assert len(set(uids(everything))) == 12


def test_every_object_says_whose_it_is_and_what_made_it(everything):
    for ds in everything:
        assert (ds.PatientName, ds.PatientID, ds.AccessionNumber) == ("Doe^Jane", "P1", "A1")
        assert ds.StudyInstanceUID == STUDY_UID
        assert "automatic, research use" in ds.SeriesDescription
        assert ds.SoftwareVersions == [
            f"shoulder-node {SOFTWARE_VERSION}",
            "outliner 0123456789ab",
            "locator ba9876543210",
        ]


def test_results_are_recognised_when_they_come_back(everything):
    for ds in everything:
        assert is_own_uid(ds.SOPInstanceUID)
        assert is_own_result(changed(ds, SOPInstanceUID="1.2.3"))
        assert is_own_result(changed(ds, ManufacturerModelName=None))
    assert not is_own_result(dx())


@pytest.mark.parametrize(
    "findings",
    [
        [cuff("R"), cuff("L"), angles()],
        [partly_measured(), declined()],
        [declined(side=None), declined("radiograph", view="axillary", side_assumed=True)],
        [angles(NO_INDEX, side_assumed=True), angles(side="L")],
        [
            cuff(voxel_labels=None, values=tuple(v for v in cuff().values if v.measurement.group is SECTION)),
            angles(GAP, pixel_aspect=1.5),
        ],
    ],
    ids=["measured", "partly measured", "declined", "two on one image", "section only"],
)
def test_dicom3tools_find_no_error(findings, tmp_path):
    sources = write([ct_series()[0], dx()], tmp_path / "sources")
    assert dicom3tools_errors(save(results(*findings), tmp_path), *sources) == []


def test_a_declined_shoulder_gets_a_key_image_and_a_report():
    assert [result_kind(ds) for ds in results(declined())] == ["key_image", "report"]


def test_nothing_is_sent_without_a_shoulder_or_without_dicom():
    assert results(declined(shows_shoulder=False), angles(source="picture.png")) == []


def test_two_patients_never_share_a_report():
    other = [dx(number=2, PatientID="P2")]
    reports = of_kind(results(angles(), angles(source="other", csa_deg=41.0), other=other), "report")
    assert [(r.PatientID, "41.0" in texts(r, "Summary")[0]) for r in reports] == [("P1", False), ("P2", True)]


def test_the_headers_are_left_alone():
    sources = {"ct": ct_series(PatientSex="U"), "dx": [dx()]}
    before = copy.deepcopy(sources)
    build_results([cuff(), angles()], parsed(sources))
    assert sources == before


def test_objects_survive_pickling_and_implicit_vr():
    for ds in build_results([cuff(), angles()], parsed({"ct": ct_series(), "dx": [dx()]})):
        explicit, travelled = stored(ds), pickle.loads(pickle.dumps(ds))
        travelled.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2"
        implicit = stored(travelled)
        assert implicit.pop("PixelData", None) is None or explicit.pop("PixelData")
        assert implicit == explicit


def test_a_resend_has_the_same_uids_at_any_time_order_or_path(everything):
    findings = cuff("R"), cuff("L"), angles(source="elsewhere")
    again = results(*findings, now=NOW + timedelta(1), ct=ct_series()[::-1], elsewhere=[dx()])
    assert uids(again) == uids(everything)


@pytest.mark.parametrize(
    "change",
    [
        {"thresholds": Thresholds(-20)},
        {"models": (ModelId("outliner", "ffffffffffff"),)},
        {"cautions": (Caution("thick_slices", "Slices are thick."),)},
        {"values": tuple(replace(each, number=each.number and each.number * 1.1) for each in cuff().values)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_shoulder_has_new_uids_and_the_other_keeps_its_images(everything, change):
    new = results(cuff("R", **change), cuff("L"))
    assert [ds.SeriesNumber for ds in new if ds.SOPInstanceUID in uids(everything)] == [9021, 9022, 9023]


def test_digits_that_are_not_shown_change_no_uid():
    finding = angles()
    nudged = angles(csa_deg=29.600003, landmarks_px=finding.landmarks_px + 1e-4)
    assert uids(results(nudged)) == uids(results(finding))


def test_a_withdrawn_uid_is_never_made_again():
    first = results(angles())
    withdrawn = [replace(report, withdrawn=uids(first)) for report in history(first)]
    second = results(angles(), predecessors=withdrawn)
    assert not set(uids(first)) & set(uids(second))
    assert uids(results(angles(), predecessors=withdrawn + history(second))) == uids(second)


def test_other_images_have_other_uids():
    assert not set(uids(results(angles()))) & set(uids(results(angles(), dx=[dx(number=2)])))


def test_a_changed_result_names_what_it_replaces():
    first = results(angles())
    _, key_image, report = results(angles(csa_deg=35.0), predecessors=history(first), now=NOW + timedelta(1))
    [series] = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == first[-1].SeriesInstanceUID
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == first[-1].SOPInstanceUID
    assert "2025-03-04 05:06:07" in texts(report, "REPLACES")[0]
    assert "Replaces the key images of 2025-03-04 05:06:07" in key_image.ImageComments
    assert key_image.Rows > first[1].Rows


def test_an_unchanged_rerun_gives_the_latest_set_again():
    first = results(angles())
    second = results(angles(csa_deg=35.0), predecessors=history(first), now=NOW + timedelta(1))
    assert results(angles(), predecessors=history(first), now=NOW + timedelta(2)) == first
    assert (
        results(angles(csa_deg=35.0), predecessors=history(first, second), now=NOW + timedelta(2)) == second
    )


def test_a_result_that_changes_back_is_a_third_report():
    first = results(angles())
    second = results(angles(csa_deg=35.0), predecessors=history(first))
    third = results(angles(), predecessors=history(first, second))
    assert len({each[-1].SOPInstanceUID for each in (first, second, third)}) == 3


def test_only_a_report_of_the_same_patient_and_kind_is_replaced():
    others = history(results(declined()), results(angles(), dx=[dx(PatientID="P2")]))
    assert [each.kind for each in others] == ["ct", "radiograph"]
    assert "PredecessorDocumentsSequence" not in results(angles(), predecessors=others)[-1]
