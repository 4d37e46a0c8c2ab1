"""What the pipeline declines, shown on the generated shoulder."""

from dataclasses import replace

import numpy as np
import pytest

from pipelines.ct.sampling import Scan, in_frame
from pipelines.files import read_ct
from pipelines.findings import STRUCTURES, Declined, Muscle, UnmeasuredMuscle
from pipelines.images import NO_DATA, SliceGap
from training.ct.evaluation.rescans import cropped, moved
from training.demo import generate_study

SUBSCAPULARIS_MM = np.array([0, 24, -25.0])
HEAD_MM = np.array([43, 9, -2.0])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    truth = generate_study(folder)
    truth.files[-1].unlink()
    return read_ct(folder), truth.frame


@pytest.fixture(scope="module")
def volume(study):
    return study[0]


@pytest.fixture(scope="module")
def points_mm(study):
    return in_frame(study[1], Scan.of(study[0]).points()[1:-1, 1:-1, 1:-1]).numpy()


@pytest.fixture(scope="module")
def clean(volume, measure):
    (finding,) = measure(volume)
    return finding


def painted(volume, where, hu):
    return replace(volume, hu=np.where(where, hu, volume.hu).astype(np.int16))


def ball(points_mm, centre_mm, radius_mm):
    return np.linalg.norm(points_mm - centre_mm, axis=-1) < radius_mm


def test_a_clean_shoulder_gets_every_measurement(clean):
    assert clean.side == "R"
    assert all(muscle.ratios and muscle.margins for muscle in clean.muscles.values())
    assert clean.y_view.occupation_ratio == pytest.approx(
        1 - clean.muscles[Muscle.SUPRASPINATUS].ratios.atrophy, abs=0.06
    )
    assert set(clean.whole_muscles) == set(Muscle)
    assert list(clean.bone_angles_deg) == ["glenoid_version"]


def test_the_3d_labels_lie_on_the_scans_own_voxels(clean, volume):
    labels = clean.voxel_labels
    first = np.linalg.solve(volume.to_patient, labels.to_patient[:, 3])[:3].round().astype(int)
    hu = volume.hu[tuple(map(slice, first, first + labels.values.shape))]
    medians = {name: np.median(hu[labels.values == index]) for index, name in enumerate(STRUCTURES, 1)}
    assert all(20 < medians[muscle] < 80 for muscle in Muscle)
    assert min(medians["scapula"], medians["humerus"]) > 100


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"age_years": 15}, "child"),
        ({"slice_mm": 5.0}, "5 mm thick"),
        ({"gaps": (SliceGap(0, 159, "all of them"),)}, "through the shoulder: all of them"),
    ],
)
def test_a_scan_past_the_limits_is_declined_with_its_side(volume, measure, change, words):
    (finding,) = measure(replace(volume, **change))
    assert (finding.side, finding.shows_shoulder) == ("R", True)
    assert words in finding.reason


def test_wide_pixels_are_declined(volume, measure):
    (finding,) = measure(
        replace(volume, hu=volume.hu[:, ::2, ::2], to_patient=volume.to_patient * [1, 2, 2, 1])
    )
    assert "mm wide" in finding.reason


def test_a_childs_scapula_is_declined_without_an_age(volume, measure):
    assert all(
        isinstance(each, Declined)
        for each in measure(moved(replace(volume, age_years=None), 0.68 * np.eye(3)))
    )


@pytest.mark.parametrize("hu", [-1000, 40, NO_DATA])
def test_a_scan_without_bones_shows_no_shoulder(volume, measure, hu):
    (finding,) = measure(painted(volume, True, hu))
    assert not finding.shows_shoulder


def test_a_prosthesis_is_declined(volume, points_mm, measure):
    (finding,) = measure(painted(volume, ball(points_mm, HEAD_MM, 21), 3071))
    assert "Metal" in finding.reason


@pytest.mark.parametrize(("hu", "radius_mm", "words"), [(3071, 3, "Metal"), (-700, 5, "gas")])
def test_only_the_spoilt_muscle_is_left_out(volume, points_mm, measure, hu, radius_mm, words):
    (finding,) = measure(painted(volume, ball(points_mm, SUBSCAPULARIS_MM, radius_mm), hu))
    assert words in finding.muscles[Muscle.SUBSCAPULARIS].reason
    assert Muscle.SUBSCAPULARIS not in finding.whole_muscles
    assert finding.muscles[Muscle.SUPRASPINATUS].ratios


def test_arthrographic_contrast_in_a_muscle_is_not_bone(volume, points_mm, measure):
    joint = ball(points_mm, HEAD_MM, 29) | ball(points_mm, [4, 24, -8], 9)
    (finding,) = measure(painted(volume, joint & (volume.hu < 110) & ~ball(points_mm, HEAD_MM, 22), 900))
    assert "arthrogram" in finding.muscles[Muscle.SUBSCAPULARIS].reason


def test_a_loose_body_is_bone_and_a_vessel_is_not(volume, points_mm, measure):
    vessel = ball(points_mm[..., 1:], SUBSCAPULARIS_MM[1:], 3) & (np.abs(points_mm[..., 0]) < 22)
    body, tube = (
        measure(painted(volume, where, 350))[0].muscles[Muscle.SUBSCAPULARIS]
        for where in (ball(points_mm, SUBSCAPULARIS_MM, 4), vessel)
    )
    assert body.ratios.secondary_bone * body.premorbid_area_mm2 == pytest.approx(np.pi * 4**2, rel=0.35)
    assert tube.ratios.secondary_bone < 0.002


@pytest.mark.parametrize("filling", [NO_DATA, -1000])
def test_a_muscle_at_the_edge_is_left_out(volume, points_mm, measure, filling):
    (finding,) = measure(painted(volume, points_mm[..., 2] > 16, filling))
    assert finding.muscles[Muscle.SUPRASPINATUS] == UnmeasuredMuscle(
        "The muscle reaches the edge of the scan."
    )
    assert finding.muscles[Muscle.TERES_MINOR].ratios
    assert finding.y_view is None


def test_a_muscle_cut_medially_has_ratios_but_no_volume(study, measure):
    (finding,) = measure(cropped(*study, 120))
    assert finding.muscles[Muscle.INFRASPINATUS].ratios
    assert finding.whole_muscles[Muscle.INFRASPINATUS].volume_ml is None


def test_an_unusual_voltage_is_named(volume, measure):
    assert any("80 kV" in caution for caution in measure(replace(volume, kvp=80))[0].cautions)
