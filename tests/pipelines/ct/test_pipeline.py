"""What the pipeline declines, shown on the generated shoulder."""

from dataclasses import replace

import numpy as np
import pytest

from pipelines.catalogue import ct, possible_values
from pipelines.ct.sampling import Scan, in_frame
from pipelines.files import read_ct
from pipelines.findings import STRUCTURES, Declined, Muscle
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
    assert sorted(value.column for value in clean.values) == sorted(
        row.column(muscle) for row, muscle in possible_values("ct")
    )
    assert [
        value.measurement for value in clean.values if value.reason and value.reason.code != "indeterminate"
    ] == []
    assert all(clean.value(row, muscle).uncertainty for row in ct.RATIOS for muscle in Muscle)
    assert clean.number(ct.OCCUPATION_RATIO, Muscle.SUPRASPINATUS) == pytest.approx(
        1 - clean.number(ct.ATROPHY, Muscle.SUPRASPINATUS), abs=0.06
    )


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
    assert words in finding.value(ct.DEGENERATION, Muscle.SUBSCAPULARIS).reason
    assert finding.number(ct.MEAN_HU_3D, Muscle.SUBSCAPULARIS) is None
    assert finding.number(ct.DEGENERATION, Muscle.SUPRASPINATUS) is not None


def test_arthrographic_contrast_in_a_muscle_is_not_bone(volume, points_mm, measure, clean):
    joint = ball(points_mm, HEAD_MM, 29) | ball(points_mm, [4, 24, -8], 9)
    (finding,) = measure(painted(volume, joint & (volume.hu < 110) & ~ball(points_mm, HEAD_MM, 22), 900))
    for row in (ct.DEGENERATION, ct.FAT_FRACTION, ct.FAT_FRACTION_3D):
        for muscle in Muscle:
            assert finding.number(row, muscle) == pytest.approx(clean.number(row, muscle), abs=0.05)


def test_a_loose_body_is_bone_and_a_vessel_is_not(volume, points_mm, measure):
    vessel = ball(points_mm[..., 1:], SUBSCAPULARIS_MM[1:], 3) & (np.abs(points_mm[..., 0]) < 22)
    body, tube = (
        measure(painted(volume, where, 350))[0] for where in (ball(points_mm, SUBSCAPULARIS_MM, 4), vessel)
    )
    assert body.number(ct.SECONDARY_BONE, Muscle.SUBSCAPULARIS) * body.number(
        ct.PREMORBID_AREA, Muscle.SUBSCAPULARIS
    ) == pytest.approx(np.pi * 4**2, rel=0.35)
    assert tube.number(ct.SECONDARY_BONE, Muscle.SUBSCAPULARIS) < 0.002


@pytest.mark.parametrize("filling", [NO_DATA, -1000])
def test_a_muscle_at_the_edge_is_left_out(volume, points_mm, measure, filling):
    (finding,) = measure(painted(volume, points_mm[..., 2] > 16, filling))
    assert finding.value(ct.PREMORBID_AREA, Muscle.SUPRASPINATUS).reason.code == "scan_edge"
    assert finding.number(ct.DEGENERATION, Muscle.TERES_MINOR) is not None
    assert finding.number(ct.OCCUPATION_RATIO, Muscle.SUPRASPINATUS) is None


def test_a_muscle_cut_medially_has_ratios_but_no_volume(study, measure):
    (finding,) = measure(cropped(*study, 120))
    assert finding.number(ct.DEGENERATION, Muscle.INFRASPINATUS) is not None
    assert finding.value(ct.VOLUME, Muscle.INFRASPINATUS).reason.code == "partly_scanned"


def test_an_unusual_voltage_is_named(volume, measure):
    assert any("80 kV" in caution for caution in measure(replace(volume, kvp=80))[0].cautions)
