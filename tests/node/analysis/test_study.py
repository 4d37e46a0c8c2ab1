import json
import weakref
from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid

from node.analysis.study import analyze_study
from pipelines.catalogue.radiograph import CSA
from pipelines.findings import Declined, Reason
from tests.builders import AXIAL, changed, ct_series, phantom, radiograph, write
from tests.fakes import MODELS, FakeModels, cuff, no_shoulder

DERIVED = ["DERIVED", "SECONDARY", "MPR"]


@pytest.fixture
def analyze(tmp_path):
    def analyze(images, models=None, with_results=False, **options):
        files = write(images, tmp_path)
        return analyze_study(files, models or FakeModels(), with_results=with_results, **options)

    return analyze


def uid_of(series):
    return series[0].SeriesInstanceUID


def shoulders(analysis):
    return sorted((finding.side, finding.source) for finding in analysis.findings)


def both(series):
    return [cuff(uid_of(series), side) for side in "RL"]


@pytest.mark.parametrize(
    "worse",
    [
        {"SliceThickness": 3},
        {"ConvolutionKernel": "BONE"},
        {"ImageType": DERIVED},
        {"LossyImageCompression": "01"},
        {"ContrastBolusAgent": "Iohexol"},
        {"PixelSpacing": [1.2, 1.2]},
        {"SeriesDescription": "MIP"},
    ],
    ids=str,
)
def test_only_the_best_series_is_examined(analyze, worse):
    best = ct_series(series=2, BodyPartExamined="KNEE")
    models = FakeModels({uid_of(best): both(best)})
    analysis = analyze(ct_series(**worse) + best, models)
    assert [volume.source for volume in models.seen] == [uid_of(best)]
    assert [(choice.source == uid_of(best), choice.used) for choice in analysis.choices] == [
        (True,) * 2,
        (False,) * 2,
    ]
    assert {finding.models for finding in analysis.findings} == {MODELS}


def test_pixels_overrule_the_ranking(analyze):
    abdomen, chest = ct_series(), ct_series(series=2, SliceThickness=3)
    analysis = analyze(abdomen + chest, FakeModels({uid_of(abdomen): [no_shoulder(uid_of(abdomen))]}))
    assert shoulders(analysis) == [("R", uid_of(chest))]
    assert "No scapula" in analysis.choices[0].reason


@pytest.mark.parametrize(
    ("levels_mm", "first", "stop"), [([900, 920], 569, 850), ([100], 0, 231), ([-500], 0, 231)]
)
def test_of_a_long_scan_only_the_part_round_the_shoulders_is_decoded(analyze, levels_mm, first, stop):
    hu, models = phantom(850, 16, 16), FakeModels(notches_mm=[(0, 0, level) for level in levels_mm])
    analysis = analyze(ct_series(hu, AXIAL * [0.5, 1, 1, 1]), models)
    searched, measured = models.seen
    assert np.array_equal(searched.hu, hu[::4]) and np.array_equal(measured.hu, hu[first:stop])
    assert (measured.to_patient[2, 3], measured.slice_mm) == (100 + first, 1)
    assert "850 slices" in analysis.choices[0].reason


def test_separate_series_for_right_and_left(analyze):
    moved = AXIAL.copy()
    moved[0, 3] += 250
    right, left, left_again = (
        ct_series(),
        ct_series(None, moved, 2),
        ct_series(None, moved, 3, SliceThickness=3),
    )
    models = FakeModels({uid_of(each): [cuff(uid_of(each), "L")] for each in (left, left_again)})
    analysis = analyze(right + left + left_again, models)
    assert shoulders(analysis) == [("L", uid_of(left)), ("R", uid_of(right))]


@pytest.mark.parametrize(
    ("other", "examined"),
    [
        ({"ConvolutionKernel": "BONE"}, 1),
        ({"ImageType": DERIVED, "AcquisitionNumber": None}, 1),
        ({"SliceThickness": 3, "AcquisitionNumber": 2}, 2),
        ({"SliceThickness": 3, "SeriesDescription": "Shoulder LT"}, 2),
        ({"SliceThickness": 3, "PixelSpacing": [1, 6]}, 2),
    ],
    ids=str,
)
def test_one_shoulder_is_reported_once(analyze, other, examined):
    best, models = ct_series(), FakeModels()
    assert shoulders(analyze(best + ct_series(series=2, **other), models)) == [("R", uid_of(best))]
    assert len(models.seen) == examined


@pytest.mark.parametrize(
    "first",
    [
        lambda source: Declined("ct", source, Reason("slices_missing", "A gap."), side="R"),
        lambda source: cuff(source, muscles=3),
    ],
)
def test_a_later_series_wins_the_shoulder_that_it_measures_better(analyze, first):
    thin, thick = ct_series(), ct_series(series=2, SliceThickness=3)
    answers = {uid_of(thin): [first(uid_of(thin)), cuff(uid_of(thin), "L")], uid_of(thick): both(thick)}
    assert shoulders(analyze(thin + thick, FakeModels(answers))) == [
        ("L", uid_of(thin)),
        ("R", uid_of(thick)),
    ]


def test_a_study_without_a_shoulder_sends_nothing(analyze):
    knee = ct_series()
    models = FakeModels({uid_of(knee): [no_shoulder(uid_of(knee))]})
    analysis = analyze(knee + ct_series(series=2, SeriesDescription="MIP"), models, with_results=True)
    assert [finding.shows_shoulder for finding in analysis.findings] == [False]
    assert analysis.results == ()


@pytest.mark.parametrize("part", ["", "SHOULDER"])
def test_a_water_phantom_gets_no_report(analyze, part):
    analysis = analyze(ct_series(np.minimum(phantom(), 15), BodyPartExamined=part), with_results=True)
    assert ["no bone" in finding.reason for finding in analysis.findings] == [True]
    assert analysis.results == ()


@pytest.mark.parametrize(
    ("tags", "reported"),
    [
        ({"BodyPartExamined": "SHOULDER"}, True),
        ({"BodyPartExamined": "CHEST"}, True),
        ({"BodyPartExamined": "EXTREMITY", "StudyDescription": "CT Épaule droite"}, True),
        ({"BodyPartExamined": "EXTREMITY"}, False),
        ({"BodyPartExamined": "HEAD"}, False),
        ({"BodyPartExamined": "SHOULDER", "QualityControlSubject": "YES"}, False),
        ({"StudyDescription": "Daily QA"}, False),
    ],
)
def test_a_study_with_nothing_in_hu_is_reported_only_on_evidence_of_a_shoulder(analyze, tags, reported):
    analysis = analyze(ct_series(RescaleType="MGML", **tags), with_results=True)
    assert ["Hounsfield" in finding.reason for finding in analysis.findings] == [True]
    assert bool(analysis.results) == reported


def test_other_objects_are_accounted_for(analyze):
    localizer = ct_series(series=2, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[:1]
    dose = radiograph(SOPClassUID=uid.XRayRadiationDoseSRStorage, Modality="SR", PixelData=None)
    mr = ct_series(series=3, SOPClassUID=uid.MRImageStorage, Modality="MR")
    analysis = analyze([*ct_series(), *localizer, dose, *mr])
    assert len(analysis.findings) == 1
    for choice, word in zip(analysis.choices, ["Measured", "localizer", "Dose", "MR Image"], strict=True):
        assert word in choice.reason


def test_waiting_for_missing_slices(analyze):
    series, models = ct_series(), FakeModels()
    waiting = analyze(series[:6] + series[11:], models, wait_for_slices=True)
    assert (waiting.lacks_slices, waiting.findings, models.seen) == (True, (), [])
    assert analyze(series[:6] + series[11:], models).findings
    assert len(models.seen[0].gaps) == 1
    assert not analyze(series, wait_for_slices=True).lacks_slices


def test_a_scan_whose_end_costs_a_ratio_is_waited_for(analyze):
    series = ct_series()
    models = FakeModels({uid_of(series): [replace(cuff(uid_of(series), muscles=2), cut_short=True)]})
    assert analyze(series, models, wait_for_slices=True).lacks_slices
    assert analyze(series, models).findings
    models.answers[uid_of(series)] = [replace(no_shoulder(uid_of(series)), cut_short=True)]
    assert not analyze(series, models, wait_for_slices=True).lacks_slices


def test_radiographs_are_decoded_one_at_a_time(analyze):
    models, alive = FakeModels(), []

    def measure(images):
        pictures = []
        for image in images:
            pictures.append(weakref.ref(image.pixels))
            alive.append(sum(picture() is not None for picture in pictures))
        return []

    models.measure_radiographs = measure
    analyze([radiograph(number=number) for number in range(4)], models)
    assert alive == [1] * 4


def test_damaged_slices_are_missing_slices(tmp_path):
    files, models = write(ct_series(), tmp_path), FakeModels()
    for path, length in zip(files[5:8], (-100, -100, 300), strict=True):
        path.write_bytes(path.read_bytes()[:length])
    analysis = analyze_study(files, models, with_results=False)
    assert sorted(analysis.unreadable) == files[5:8]
    assert [(gap.first_slice, gap.last_slice) for gap in models.seen[0].gaps] == [(5, 7)]
    assert not any(tmp_path.name in choice.reason for choice in analysis.choices)


def test_a_garbled_attribute_is_a_missing_one(tmp_path):
    (path,) = write([radiograph(ManufacturerModelName="X")], tmp_path)
    garbled = (
        path.read_bytes().replace(b"\x20\0\x0e\0UI", b"\x20\0\x0e\0UK").replace(b"\x90\x10LO", b"\x90\x10LK")
    )
    path.write_bytes(garbled)
    assert [finding.number(CSA) for finding in analyze_study([path], FakeModels()).findings] == [33]


def test_a_damaged_series_of_the_other_side_is_reported(analyze):
    right, left = ct_series(), ct_series(series=2, SliceThickness=3, Laterality="L", PixelData=b"\0\0")
    measured, declined = analyze(right + left).findings
    assert (measured.source, declined.source) == (uid_of(right), uid_of(left))
    assert "damaged" in declined.reason


def test_an_unprocessed_copy_counts_only_when_alone(analyze):
    shown = radiograph()
    raw = radiograph(number=2, SOPClassUID=uid.DigitalXRayImageStorageForProcessing)
    assert [finding.source for finding in analyze([raw, shown]).findings] == [shown.SOPInstanceUID]
    assert [finding.source for finding in analyze([raw]).findings] == [raw.SOPInstanceUID]


def test_a_copied_file_counts_once_and_a_reused_uid_twice(analyze):
    assert len(analyze([radiograph(), radiograph()]).findings) == 1
    assert (
        len({finding.source for finding in analyze([radiograph(), radiograph(Laterality="L")]).findings}) == 2
    )


@pytest.mark.parametrize("other", [{"PatientID": "P2"}, {"PatientName": "Roe^Ann"}])
def test_two_patients_under_one_study_uid(analyze, other):
    models = FakeModels()
    analysis = analyze(ct_series() + ct_series(phantom() + 20, **other), models, with_results=True)
    assert [(volume.hu - phantom()).mean() for volume in models.seen] == [0, 20]
    assert len({(result.PatientID, str(result.PatientName)) for result in analysis.results}) == 2
    assert len({result.SOPInstanceUID for result in analysis.results}) == len(analysis.results)


def test_our_own_results_coming_back(analyze):
    images = [*ct_series(), radiograph()]
    first = analyze(images, with_results=True)
    alone = analyze(first.results, with_results=True)
    assert (alone.findings, alone.results) == ((), ())
    assert all("own results" in choice.reason for choice in alone.choices)
    again = analyze([*images, *first.results], with_results=True)
    assert [result.SOPInstanceUID for result in again.results] == [
        result.SOPInstanceUID for result in first.results
    ]


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_anonymisers_leavings_give_results_and_no_warning(analyze):
    blank = dict.fromkeys(
        ["StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID"], ""
    )
    series = [
        changed(each, PatientAge="ANON", PatientSex="U", StudyDate="REMOVED", **blank) for each in ct_series()
    ]
    analysis = analyze(series, with_results=True)
    assert len(analysis.findings) == 1
    assert len({result.StudyInstanceUID for result in analysis.results}) == 1


def test_findings_json_leaves_out_what_was_not_measured(analyze):
    series = ct_series()
    answers = {
        uid_of(series): [
            cuff(uid_of(series), muscles=3),
            Declined("ct", uid_of(series), Reason("metal", "Metal."), side="L"),
        ]
    }
    entries = [each.as_json() for each in analyze(series, FakeModels(answers)).stored_findings()]
    measured, declined = json.loads(json.dumps(entries, allow_nan=False))
    assert measured["section"] == {
        "notch_mm": [0, 0, 110],
        "lateral": [-1, 0, 0],
        "anterior": [0, -1, 0],
        "superior": [0, 0, 1],
    }
    assert measured["muscles"]["teres_minor"] == {}
    assert measured["not_measured"]["teres_minor_degeneration"]["reason"] == "The scan cuts it."
    assert measured["muscles"]["supraspinatus"] == {
        "premorbid_area_mm2": 32,
        "atrophy": 0.25,
        "fatty_infiltration": 0.125,
        "secondary_bone": 0,
        "degeneration": 0.375,
        "mean_hu": -5,
        "outline_mm": [[0, 2, 109], [0, 9.5, 109], [0, 9.5, 105.5], [0, 2, 105.5]],
    }
    assert (declined["status"], declined["side"], declined["reason"]) == ("declined", "L", "Metal.")
    assert "muscles" not in declined
