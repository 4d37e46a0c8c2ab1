import copy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pipelines.catalogue import ct
from pipelines.ct.anatomy import HEADS
from pipelines.ct.correction import with_outlines
from pipelines.ct.guidance import Guidance
from pipelines.ct.injuries import find_injuries, withhold_injured
from pipelines.ct.pipeline import measure_ct
from pipelines.ct.posture import find_head
from pipelines.ct.shoulders import Shoulders
from pipelines.findings import INJURY_CODES, STRUCTURES, Arm, Declined, Muscle, Reason, Thresholds
from sr_templates.summary import sentences, summary_of
from tests.pipelines.ct.drawn import HEAD_MM, POINTS_MM, anatomy, ball, painted
from training.ct.bodies import box_of
from training.ct.cases import HUMERUS, SCAPULA
from training.ct.evaluation import trauma

FACE_MM = np.array([20, 9.5, -4])
NECK = (np.linalg.norm(POINTS_MM[..., 1:] - FACE_MM[1:], axis=-1) < 14) & (POINTS_MM[..., 0] < 18)


def drawn_injuries(shift_mm=(0, 0, 0), unscanned=False, neck=NECK, **broken):
    head = ball(POINTS_MM, HEAD_MM + shift_mm, 22) & ~neck
    drawn = anatomy(
        np.select([unscanned, head | neck], [np.nan, 300], 40),
        scapula=neck | broken.get("scapula", False),
        humerus=head,
        subscapularis=ball(POINTS_MM, [0, 36, -10], 10),
    )
    chances = {bone: broken.get(bone, head & False).astype(np.float32) for bone in ("scapula", "humerus")}
    return find_injuries(replace(drawn, broken=chances), find_head(drawn))


def withheld(finding):
    return {each.column for each in finding.values if each.reason and each.reason.code in INJURY_CODES}


@pytest.mark.parametrize(
    ("shift_mm", "words"), [((-8, 26, -8), "in front of"), ((0, -22, 0), "behind"), ((0, 3, -28), "below")]
)
def test_a_head_out_of_the_socket_is_dislocated(shift_mm, words):
    (injury,) = drawn_injuries(shift_mm)
    assert injury.reason.code == "dislocated" and f"{words} the glenoid" in injury.reason


@pytest.mark.parametrize(("shift_mm", "is_covered"), [((-10, 22, 0), True), ((0, 36, 0), False)])
def test_a_dislocated_head_withholds_the_glenoid_only_where_it_covers_the_face(clean, shift_mm, is_covered):
    finding = withhold_injured(clean, drawn_injuries(shift_mm))
    assert (finding.number(ct.GLENOID_VERSION) is None) == is_covered


@pytest.mark.parametrize("shift_mm", [(0, 0, 0), (-2, -12, 0), (0, 0, 12)])
def test_a_subluxed_head_is_not(shift_mm):
    assert not drawn_injuries(shift_mm)


@pytest.mark.parametrize("shift_mm", [(0, 3, 0), (-5, -18, 0)])
def test_a_head_on_a_glenoid_that_is_worn_backwards_is_not(shift_mm):
    worn = NECK & (POINTS_MM[..., 0] < 10 + 0.7 * (POINTS_MM[..., 1] - FACE_MM[1]))
    assert not drawn_injuries(shift_mm, neck=worn)


def test_a_head_that_the_scan_cuts_is_not():
    assert not drawn_injuries(unscanned=POINTS_MM[..., 2] > -14)


@pytest.mark.parametrize(
    ("bone", "place_mm", "part", "lost", "kept"),
    [
        ("scapula", (22, 4, -8), "glenoid or its neck", [ct.GLENOID_VERSION, ct.CSA_ON_CT], []),
        ("scapula", (-25, 8, -45), "scapular body", [ct.GLENOID_VERSION], [ct.CSA_ON_CT]),
        ("scapula", (40, 0, 32), "acromion", [ct.CSA_ON_CT], [ct.GLENOID_VERSION, ct.HUMERAL_SUBLUXATION]),
        (
            "humerus",
            HEAD_MM,
            "proximal humerus",
            [ct.HUMERAL_SUBLUXATION],
            [ct.GLENOID_VERSION, ct.CSA_ON_CT],
        ),
    ],
)
def test_a_fracture_withholds_what_rests_on_the_part(clean, bone, place_mm, part, lost, kept):
    finding = withhold_injured(clean, drawn_injuries(**{bone: ball(POINTS_MM, place_mm, 15)}))
    assert summary_of(finding).startswith(f"Right shoulder: the {part} looks broken or destroyed.")
    assert {finding.value(row).reason.code for row in lost} == {"fracture"}
    assert all(finding.number(row) == clean.number(row) for row in kept)
    assert all(finding.number(ct.DEGENERATION, muscle) is not None for muscle in Muscle)


def test_a_muscle_against_a_fragment_stays_withheld_under_a_readers_outline(clean):
    muscle = Muscle.SUBSCAPULARIS
    finding = withhold_injured(clean, drawn_injuries(scapula=ball(POINTS_MM, (14, 20, -10), 14)))
    assert finding.glenoid is None and finding.number(ct.FAT_FRACTION_3D, muscle) is None
    assert finding.number(ct.DEGENERATION, Muscle.SUPRASPINATUS) is not None
    corrected = with_outlines(finding, {muscle: finding.outlines[muscle].points_px})
    assert corrected.value(ct.DEGENERATION, muscle).reason.code == "fracture"


def test_a_fracture_at_the_notch_withholds_every_muscle(clean):
    finding = withhold_injured(clean, drawn_injuries(scapula=ball(POINTS_MM, (0, 9, -8), 14)))
    assert (finding.status, finding.reason.code, finding.tangent) == ("partial", "fracture", None)


def test_what_looks_broken_away_from_the_bone_is_no_fracture():
    assert not drawn_injuries(humerus=ball(POINTS_MM, (20, 40, -60), 14))


def test_a_speck_is_no_fracture():
    assert not drawn_injuries(scapula=ball(POINTS_MM, FACE_MM, 8))


def test_a_series_that_misses_the_injury_does_not_replace_one_that_shows_it(clean):
    broken, shoulders = Declined("ct", "", Reason("fracture", "Broken."), side=clean.side), Shoulders()
    shoulders.add(SimpleNamespace(), [broken, clean])
    assert shoulders.findings()[0][0] is broken


@pytest.fixture(scope="module")
def bones(volume, clean):
    """The demo's bones, as the node labels them."""
    box, labels = clean.voxel_labels, np.zeros(volume.hu.shape, np.uint8)
    part = labels[box_of(box, volume)]
    for label, name in ((SCAPULA, "scapula"), (HUMERUS, "humerus")):
        part[box.values == 1 + STRUCTURES.index(name)] = label
    return trauma.Bones(volume, labels, clean.frame, clean.glenoid.head.centre_mm, clean.glenoid.centre_mm)


def test_a_dislocated_shoulder_says_so_first_and_keeps_its_glenoid(bones, measure, clean, ct_models):
    volume = trauma.INJURIES["posterior dislocation"](bones, 10, np.random.default_rng(0))
    (finding,) = measure(volume)
    assert summary_of(finding).startswith("Right shoulder: the humeral head appears to lie out of the socket")
    assert finding.value(ct.HUMERAL_SUBLUXATION).reason.code == "dislocated"
    assert finding.number(ct.GLENOID_VERSION) == pytest.approx(clean.number(ct.GLENOID_VERSION), abs=3)
    assert "arthrogram" not in [caution.code for caution in finding.cautions]

    (overruled,) = measure_ct(volume, ct_models, Thresholds(), False, Guidance(overruled=INJURY_CODES))
    assert not overruled.injuries and not withheld(overruled)


def test_dense_material_in_an_injured_joint_is_not_called_contrast(bones, points_mm, measure):
    volume = trauma.INJURIES["posterior dislocation"](bones, 10, np.random.default_rng(0))
    (finding,) = measure(painted(volume, ball(points_mm, [6, 34, -4], 11), 1500))
    assert "arthrogram" not in [caution.code for caution in finding.cautions]
    assert finding.value(ct.BONE_LOSS).reason.code in INJURY_CODES
    assert finding.value(ct.DEGENERATION, Muscle.SUBSCAPULARIS).reason.code in INJURY_CODES


@pytest.mark.parametrize(
    ("kind", "lost", "kept"),
    [
        ("glenoid", ct.BONE_LOSS, None),
        ("scapular neck", ct.CSA_ON_CT, None),
        ("scapular body", ct.GLENOID_VERSION, ct.GLENOID_WIDTH),
        ("split head", ct.HUMERAL_SUBLUXATION, ct.GLENOID_VERSION),
    ],
)
def test_a_displaced_fracture_is_found(bones, measure, kind, lost, kept):
    (finding,) = measure(trauma.INJURIES[kind](bones, 10, np.random.default_rng(0)))
    assert "broken or destroyed" in sentences(finding)[0]
    assert finding.value(lost).reason.code == "fracture"
    assert kept is None or finding.number(kept) is not None


def test_a_shaft_that_has_broken_away_is_not_called_raised(volume, points_mm, measure):
    shaft = (points_mm[..., 0] > 24) & (points_mm[..., 2] < -26) & (volume.hu > -300)
    split = np.abs(points_mm[..., 1] - HEAD_MM[1]) < 5
    (finding,) = measure(painted(volume, shaft | (split & ball(points_mm, HEAD_MM + 4, 26)), 50))
    assert finding.injuries and finding.arm is Arm.UNKNOWN


def test_bone_loss_without_a_fragment_is_measured(bones, measure):
    (finding,) = measure(trauma.bone_loss(bones, 7, np.random.default_rng(0)))
    assert not finding.injuries and finding.number(ct.BONE_LOSS) > 0.1


def test_a_segmenter_that_has_not_learnt_injuries_leaves_them_to_the_shipped_one(bones, ct_models):
    network = copy.deepcopy(ct_models.segmenter.network)
    head, count = network.head, sum(HEADS)
    head.weight.data, head.bias.data = head.weight.data[:count], head.bias.data[:count]
    models = replace(ct_models, segmenter=replace(ct_models.segmenter, network=network))
    volume = trauma.broken_glenoid(bones, 10, np.random.default_rng(0))
    (finding,) = measure_ct(volume, models, Thresholds(), False)
    assert finding.value(ct.GLENOID_VERSION).reason.code == "fracture"
