"""What the pipeline declines, shown on the generated shoulder."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pipelines.catalogue import ct, possible_values
from pipelines.ct.guidance import Guidance
from pipelines.ct.pipeline import measure_ct
from pipelines.findings import STRUCTURES, Arm, Declined, Muscle, Thresholds
from pipelines.images import NO_DATA, SliceGap, Volume
from tests.pipelines.ct.drawn import HEAD_MM, ball, painted
from training.ct.evaluation.joints import with_anchor
from training.ct.evaluation.rescans import cropped, moved

SUBSCAPULARIS_MM = np.array([0, 24, -25.0])
SSP, SSC, ISP, TM = Muscle


def test_a_clean_shoulder_gets_every_measurement(clean):
    assert clean.side == "R"
    assert sorted(value.column for value in clean.values) == sorted(
        row.column(muscle) for row, muscle in possible_values("ct")
    )
    assert [
        value.measurement for value in clean.values if value.reason and value.reason.code != "indeterminate"
    ] == []
    assert all(clean.value(row, muscle).uncertainty for row in ct.RATIOS for muscle in Muscle)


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
def test_only_the_affected_muscle_is_left_out(volume, points_mm, measure, hu, radius_mm, words):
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
    assert finding.number(ct.TANGENT_SIGN, Muscle.SUPRASPINATUS) is None


def test_a_muscle_cut_medially_has_ratios_but_no_volume(study, measure):
    (finding,) = measure(cropped(*study, 120))
    assert finding.number(ct.DEGENERATION, Muscle.INFRASPINATUS) is not None
    assert finding.value(ct.VOLUME, Muscle.INFRASPINATUS).reason.code == "partly_scanned"
    assert not finding.cut_short


def test_an_unusual_voltage_is_named(volume, measure):
    assert any("80 kV" in caution for caution in measure(replace(volume, kvp=80))[0].cautions)


def test_the_wasted_supraspinatus_reads_true(clean):
    assert clean.arm is Arm.DOWN and not clean.cut_short
    assert clean.number(ct.DEGENERATION, SSP) == pytest.approx(0.29, abs=0.04)
    assert clean.number(ct.FAT_FRACTION_3D, ISP) > 0.15 > 2 * clean.number(ct.FAT_FRACTION_3D, SSC)


def test_a_raised_arm_leaves_supraspinatus_its_area_and_its_fat_fraction_in_3d(volume, points_mm, ct_models):
    shaft = (points_mm[..., 0] > 24) & (points_mm[..., 2] < -26) & (volume.hu > -300)
    # The shaft is only taken away, and its stump looks broken.
    unbroken = Guidance(overruled=("fracture",))
    (finding,) = measure_ct(painted(volume, shaft, 50), ct_models, Thresholds(), guidance=unbroken)
    assert finding.arm is Arm.RAISED
    given = {each.measurement for each in finding.values if each.muscle is SSP and not each.reason}
    assert given == {ct.PREMORBID_AREA, ct.FAT_FRACTION_3D}


def test_a_scan_that_ends_above_the_shaft_gives_supraspinatus_and_waits_for_more(study, measure):
    volume, frame = study
    first = round(
        np.linalg.solve(volume.to_patient, [*frame.to_patient(HEAD_MM), 1])[0] - 25 / volume.slice_mm
    )
    shift = np.eye(4)
    shift[0, 3] = first
    (finding,) = measure(replace(volume, hu=volume.hu[first:], to_patient=volume.to_patient @ shift))
    assert finding.arm is Arm.DOWN and finding.cut_short
    assert list(finding.outlines) == [SSP]
    assert finding.number(ct.DEGENERATION, SSP) == pytest.approx(0.29, abs=0.06)


@pytest.mark.parametrize(("hu", "above_mm", "sign"), [(-100, 11, True), (52, 14, False)])
def test_the_tangent_sign_is_positive_where_supraspinatus_stays_low(
    volume, points_mm, measure, hu, above_mm, sign
):
    over_fossa = ball(points_mm[..., 1:], [4, 16], 13 if hu > 0 else 20) & (points_mm[..., 2] > above_mm)
    (finding,) = measure(painted(volume, over_fossa & (np.abs(volume.hu) < 150), hu))
    assert finding.number(ct.TANGENT_SIGN, SSP) == sign
    assert (finding.number(ct.ABOVE_TANGENT, SSP) < 0) == sign


def test_the_streaks_of_an_anchor_do_not_count_as_fat_in_3d(study, measure, clean):
    volume, frame = study
    anchored = with_anchor(volume, frame, np.array([34, 9, -14]), 0)
    in_its_slices = (anchored.hu > 3000).any(axis=(1, 2), keepdims=True) & (np.abs(volume.hu - 50) < 60)
    (finding,) = measure(painted(anchored, in_its_slices, volume.hu - 120))
    assert finding.number(ct.FAT_FRACTION_3D, SSC) == pytest.approx(
        clean.number(ct.FAT_FRACTION_3D, SSC), abs=0.04
    )
    assert finding.number(ct.DEGENERATION, SSP) is not None


def test_noise_is_smoothed_away_and_named(volume, measure, clean):
    noise = np.random.default_rng(0).integers(-110, 111, volume.hu.shape, np.int16)
    (finding,) = measure(painted(volume, volume.hu != NO_DATA, volume.hu + noise))
    assert any("smoothed" in caution for caution in finding.cautions)
    assert finding.number(ct.FATTY_INFILTRATION, SSC) < 0.01
    assert finding.number(ct.FAT_FRACTION, SSC) == pytest.approx(clean.number(ct.FAT_FRACTION, SSC), abs=0.04)


def test_a_quality_phantom_shows_no_shoulder(measure):
    y, x = np.ogrid[-100:100, -100:100]
    disc = np.select([np.hypot(np.abs(x) - 35, np.abs(y) - 35) < 10, np.hypot(x, y) < 80], [950, 0], -1000)
    phantom = Volume(
        "", np.tile(disc, (40, 1, 1)).astype(np.int16), np.diag([5, 1.2, 1.2, 1])[[2, 1, 0, 3]], 5
    )
    assert [finding.shows_shoulder for finding in measure(phantom)] == [False]


def test_no_tangent_is_drawn_where_the_scan_cuts_the_coracoid(volume, points_mm, measure):
    (finding,) = measure(painted(volume, (points_mm[..., 1] > 27) & (points_mm[..., 2] > 5), NO_DATA))
    assert "cuts off" in finding.value(ct.TANGENT_SIGN, SSP).reason


def test_two_shoulders_measured_side_by_side_read_as_one_after_the_other(volume, measure):
    medial_end = 1 if volume.to_patient[0, 2] > 0 else -1
    chest = replace(volume, hu=np.dstack([volume.hu, volume.hu[..., ::-1]][::medial_end]))
    threads, found = torch.get_num_threads(), []
    for count in (1, 2):
        torch.set_num_threads(count)
        try:
            found.append(
                {(f.side, v.column): v.number for f in measure(chest) for v in f.values if not v.reason}
            )
        finally:
            torch.set_num_threads(threads)
    assert {side for side, _ in found[0]} == {"R", "L"}
    assert found[1] == pytest.approx(found[0], rel=0.01, abs=0.05)
