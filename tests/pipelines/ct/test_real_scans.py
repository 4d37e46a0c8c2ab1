from dataclasses import replace

import numpy as np
import pytest

from pipelines.catalogue import ct
from pipelines.ct.alignment import frame_difference
from pipelines.ct.composition import classify_tissues, tissue_ratios
from pipelines.ct.sampling import Scan, in_frame
from pipelines.ct.section import cut_section
from pipelines.files import read_ct
from pipelines.findings import Muscle
from tests.pipelines.ct.labelled import degeneration, dices
from training.ct.cases import read_shoulders, with_volumes
from training.ct.evaluation.fatty import LabelledVoxels, mix_fat
from training.ct.evaluation.implanted import implant_disease
from training.ct.evaluation.rescans import RESCANS, cropped
from training.ct.painting import outline_mask
from training.report.scores import shoulder_in

ARMS_DOWN = ("lung1_003", "ricord_a")


@pytest.fixture(scope="module")
def results(data_dir, measure):
    """By shoulder: its label, its scan and its finding."""
    images, results = data_dir / "ct" / "test", {}
    for volume, shoulders in with_volumes(read_shoulders(images / "labels"), images):
        findings = measure(volume)
        assert [finding.side for finding in findings] == ["R", "L"]
        results |= {each.name: (each, volume, shoulder_in(findings, each.side)) for each in shoulders}
    return results


@pytest.fixture(scope="module")
def rows(results):
    return [(shoulder, finding) for shoulder, _, finding in results.values()]


def test_the_section_is_the_labelled_one(rows):
    along_mm, degrees = np.array([frame_difference(label.frame, found.frame) for label, found in rows]).T
    assert len(rows) == 8
    assert np.median(along_mm) <= 1.5 and along_mm.max() <= 4
    assert np.median(degrees) <= 3 and degrees.max() <= 8


@pytest.mark.parametrize(("cases", "least"), [("", 0.90), (ARMS_DOWN, 0.88)])
def test_the_outlines_are_the_labelled_ones(rows, cases, least):
    dice = [score for label, found in rows if label.name.startswith(cases) for score in dices(label, found)]
    assert np.mean(dice) >= least


def test_healthy_muscles_with_the_arm_down_read_near_zero(rows):
    values = [
        value
        for label, found in rows
        if label.name.startswith(ARMS_DOWN)
        for value in degeneration(found).values()
    ]
    assert len(values) >= 15
    assert np.median(values) < 0.03 and max(values) < 0.1


def test_a_raised_arm_gets_areas_but_no_ratios_for_the_muscles_that_it_moves(results):
    for shoulder, _, finding in results.values():
        if shoulder.case not in ARMS_DOWN:
            assert finding.number(ct.PREMORBID_AREA, Muscle.SUPRASPINATUS) > 300
            for row in (ct.DEGENERATION, ct.TANGENT_SIGN, ct.FAT_SHARE_3D):
                assert "arm is raised" in finding.value(row, Muscle.SUPRASPINATUS).reason


@pytest.mark.parametrize(
    "rescan", ["mirrored", "rotated by 20°", "15 cm field", "3 mm slices", "sharp kernel"]
)
def test_a_rescan_reads_the_same(results, measure, rescan):
    shoulder, volume, before = results["ricord_a_R"]
    (after,) = measure(RESCANS[rescan](volume, shoulder.frame))
    assert after.side == ("L" if rescan == "mirrored" else "R")
    assert len(degeneration(before)) == 4
    assert degeneration(after) == pytest.approx(degeneration(before), abs=0.03)


def test_the_outline_stays_put_while_the_muscle_wastes(results, measure):
    shoulder, volume, _ = results["ricord_a_L"]
    severities = dict(zip(Muscle, (1.0, 0.3, 0.8, 0.5), strict=True))
    wasted, _ = implant_disease(
        cropped(volume, shoulder.frame, 220), shoulder, severities, np.random.default_rng(0)
    )
    (finding,) = measure(wasted)
    assert np.mean(dices(shoulder, finding)) > 0.88
    section = cut_section(wasted, shoulder.frame)
    for muscle, line in shoulder.outlines_mm.items():
        labelled = tissue_ratios(classify_tissues(section, outline_mask(line), finding.thresholds))
        assert degeneration(finding)[muscle] == pytest.approx(labelled.degeneration, abs=0.08)


def test_a_muscle_that_the_scan_cuts_is_left_out_and_the_others_are_measured(data_dir, measure):
    findings = measure(read_ct(data_dir / "ct" / "test" / "ricord_b.nii.gz"))
    assert len(findings) == 2
    for finding in findings:
        left_out = [muscle for muscle in Muscle if muscle not in finding.outlines]
        assert left_out == [Muscle.SUPRASPINATUS]


def test_a_pelvis_shows_no_shoulder(data_dir, measure):
    (finding,) = measure(read_ct(data_dir / "ct" / "train" / "no_shoulder_pelvis.nii.gz"))
    assert not finding.shows_shoulder


@pytest.mark.parametrize("contrast_hu", [600, 1500])
def test_an_arthrogram_reads_as_the_plain_scan_does(results, measure, contrast_hu):
    shoulder, volume, before = results["lung1_003_L"]
    field = cropped(volume, shoulder.frame, 220)
    points = in_frame(shoulder.frame, Scan.of(field).points()[1:-1, 1:-1, 1:-1]).numpy()
    head, recess = (np.linalg.norm(points - centre, axis=-1) for centre in ([46, 14, 2], [4, 28, -8]))
    joint = ((head > 24) & (head < 31) | (recess < 9)) & (np.abs(field.hu) < 150)
    (after,) = measure(replace(field, hu=np.where(joint, contrast_hu, field.hu).astype(np.int16)))
    assert degeneration(after) == pytest.approx(degeneration(before), abs=0.05)


def test_fat_mixed_evenly_into_each_muscle_is_its_fat_fraction(results, measure):
    shoulder, volume, _ = results["ricord_a_R"]
    voxels = LabelledVoxels.of(cropped(volume, shoulder.frame, 220), shoulder)
    (finding,) = measure(mix_fat(voxels, dict.fromkeys(Muscle, 0.2), False, np.random.default_rng(0))[0])
    for row in (ct.FAT_FRACTION, ct.FAT_FRACTION_3D):
        assert [finding.number(row, muscle) for muscle in Muscle] == pytest.approx([0.2] * 4, abs=0.05)


def test_marbled_muscles_of_full_size_are_mostly_infiltrated(data_dir, measure):
    (finding,) = measure(read_ct(data_dir / "faults" / "marbled.nii.gz"))
    for muscle in (Muscle.SUPRASPINATUS, Muscle.INFRASPINATUS):
        assert finding.number(ct.FATTY_INFILTRATION, muscle) > 2 * finding.number(ct.ATROPHY, muscle)
    assert not finding.cautions


def test_no_plain_scan_is_taken_for_an_arthrogram(results):
    assert not any(
        "contrast" in caution for _, _, finding in results.values() for caution in finding.cautions
    )


def test_an_adult_whose_humeral_head_is_cut_off_is_not_taken_for_a_child(data_dir, measure):
    findings = measure(read_ct(data_dir / "ct" / "train" / "4dlung_113.nii.gz"))
    assert [finding.number(ct.PREMORBID_AREA, Muscle.SUBSCAPULARIS) > 900 for finding in findings] == [
        True,
        True,
    ]
