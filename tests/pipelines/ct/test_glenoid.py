"""The glenoid's numbers and each guard on them, shown on the generated shoulder."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from pipelines.catalogue.ct import (
    BONE_LOSS,
    CSA_ON_CT,
    GLENOID_HEIGHT,
    GLENOID_INCLINATION,
    GLENOID_VERSION,
    GLENOID_WIDTH,
    HUMERAL_SUBLUXATION,
)
from pipelines.ct import glenoid_face
from pipelines.ct.anatomy import Anatomy, segment
from pipelines.ct.artefacts import Artefacts
from pipelines.ct.bone_angles import ON_BONES
from pipelines.ct.glenoid import DEFAULT_LIMITS, measure_glenoid
from pipelines.ct.humeral_head import fit_head
from pipelines.ct.models import CtModels
from pipelines.ct.posture import find_head
from pipelines.ct.sampling import Grid, Scan, frame_affine, in_patient
from pipelines.findings import Arm, Frame
from pipelines.images import Volume
from pipelines.networks.store import LIMITS
from training.ct.evaluation.defects import Defect
from training.ct.evaluation.warps import JointWarp, with_osteophytes
from training.demo.mean_shoulder import GRID as PHANTOM
from training.demo.mean_shoulder import MeanShoulder
from training.demo.phantom import bone_hu, bone_share

FINE = Grid((-60.0, -46.0, -52.0), (144, 104, 104), 1.0)
COARSE = Grid((-59.0, -43.0, -49.0), (72, 48, 48), 2.0)
HEAD_MM = np.array([43, 9, -2.0])
RIGHT = Frame(np.zeros(3), np.array([-1.0, 0, 0]), np.array([0, -1.0, 0]), np.array([0, 0, 1.0]))
LEFT = replace(RIGHT, lateral=-RIGHT.lateral)


@dataclass(frozen=True)
class Joint:
    volume: Volume
    anatomy: Anatomy
    models: CtModels

    def measure(self, metal_mm=(), limits=None, arm=Arm.DOWN, arthrogram=False):
        """The marks, and for each measurement its value."""
        models, metal_mm = self.models, self.anatomy.frame.to_patient(np.reshape(metal_mm, (-1, 3)))
        if limits is not None:
            settings = {**models.glenoid.settings, LIMITS: limits}
            models = replace(models, glenoid=replace(models.glenoid, settings=settings))
        artefacts = Artefacts(metal_mm, False, arthrogram, np.zeros((0, 0), bool))
        coarse = Scan.of(self.volume, voxel_mm=2)
        marks, values = measure_glenoid(
            self.volume, coarse, self.anatomy, find_head(self.anatomy), arm, artefacts, models
        )
        return marks, {value.measurement: value for value in values}

    def withheld(self, **options):
        return {row: value.reason.code for row, value in self.measure(**options)[1].items() if value.reason}

    def unscanned(self, where):
        hu = np.where(where(*np.moveaxis(COARSE.points().numpy(), -1, 0)), np.nan, self.anatomy.hu)
        return replace(self, anatomy=replace(self.anatomy, hu=hu))

    def with_share(self, bone, share):
        shares, masks = {**self.anatomy.shares, bone: share}, {**self.anatomy.masks, bone: share > 0.5}
        return replace(self, anatomy=replace(self.anatomy, shares=shares, masks=masks))


@pytest.fixture(scope="module")
def scan():
    """Scans the phantom's bones in soft tissue, after a warp."""
    shoulder, models = MeanShoulder.load(), CtModels.load()
    depth_mm = shoulder.bone_depth_mm
    hu = (40 + bone_share(depth_mm, 1) * (bone_hu(depth_mm, shoulder.bone_hu, 1) - 40)).astype(np.int16)
    phantom = Scan.of(Volume("", hu, frame_affine(RIGHT) @ PHANTOM.to_mm, 1))

    def scanned(warp, frame=RIGHT, osteophytes_at=None):
        values = phantom.sample(in_patient(RIGHT, warp.source(FINE.points()))).short().numpy()
        volume = Volume("", values, frame_affine(frame) @ FINE.to_mm, 1)
        if osteophytes_at is not None:
            volume = with_osteophytes(volume, frame, osteophytes_at, np.random.default_rng(0))
        return Joint(volume, segment(Scan.of(volume, voxel_mm=2), frame, models.segmenter, COARSE), models)

    return scanned


@pytest.fixture(scope="module")
def joint(scan):
    return scan(JointWarp())


@pytest.fixture(scope="module")
def before(joint):
    return {row: value.number for row, value in joint.measure()[1].items()}


def everything(code):
    return dict.fromkeys(ON_BONES, code)


def test_the_mean_shoulder_reads_as_the_mean_of_its_labels_on_either_side(scan, before):
    labelled = {GLENOID_VERSION: -1, GLENOID_INCLINATION: 10, HUMERAL_SUBLUXATION: 0.5, CSA_ON_CT: 33}
    labelled |= {GLENOID_HEIGHT: 36, GLENOID_WIDTH: 30, BONE_LOSS: 0}
    _, left = scan(JointWarp(), LEFT).measure()
    for row, value in left.items():
        assert value.number == pytest.approx(labelled[row], abs=value.uncertainty)
        assert value.number == pytest.approx(before[row], rel=0.01, abs=0.01)


def test_a_retroverted_biconcave_glenoid_with_osteophytes_reads_its_known_change(scan, joint, before):
    warp, marks = JointWarp(turn_deg=-22, step_mm=4), joint.measure()[0]
    rim_mm = np.array(list(warp.of_landmarks(dict(enumerate(marks.rim_mm))).values()))
    _, after = scan(warp, osteophytes_at=rim_mm).measure()
    true_change = -22 - np.degrees(np.arctan(4 / 28))
    assert after[GLENOID_VERSION].number - before[GLENOID_VERSION] == pytest.approx(true_change, abs=2)
    assert after[HUMERAL_SUBLUXATION].number > before[HUMERAL_SUBLUXATION] + 0.15
    assert after[BONE_LOSS].text == "none detected"
    assert after[GLENOID_WIDTH].number == pytest.approx(before[GLENOID_WIDTH], abs=3)


@pytest.mark.parametrize(
    "defect", [Defect(0.15, 40, cortex_hu=400), Defect(0.25), Defect(0.33, 20, curvature=0.03, lean_deg=20)]
)
def test_a_defect_in_the_front_reads_its_width_and_does_not_move_the_head(joint, before, defect):
    volume = defect.of_volume(joint.volume, RIGHT, joint.measure()[0])
    after = {row: value.number for row, value in replace(joint, volume=volume).measure()[1].items()}
    assert after[BONE_LOSS] == pytest.approx(defect.loss, abs=DEFAULT_LIMITS["uncertainty"]["bone_loss"])
    assert after[HUMERAL_SUBLUXATION] == pytest.approx(before[HUMERAL_SUBLUXATION], abs=0.02)
    assert after[GLENOID_VERSION] == pytest.approx(before[GLENOID_VERSION], abs=3)
    assert after[GLENOID_HEIGHT] == pytest.approx(before[GLENOID_HEIGHT], abs=1.5)
    assert after[GLENOID_WIDTH] < before[GLENOID_WIDTH]


@pytest.mark.parametrize(("arm", "code"), [(Arm.RAISED, "arm_raised"), (Arm.UNKNOWN, "arm_unknown")])
def test_subluxation_needs_the_arm_down(joint, arm, code):
    assert joint.withheld(arm=arm) == {HUMERAL_SUBLUXATION: code}


def test_an_arthrogram_gives_no_size_or_bone_loss(joint):
    sizes = (GLENOID_HEIGHT, GLENOID_WIDTH, BONE_LOSS)
    assert joint.withheld(arthrogram=True) == dict.fromkeys(sizes, "dense_material")


def test_a_face_that_is_tilted_upwards_gains_inclination_and_csa(scan, before):
    _, after = scan(JointWarp(inclination_deg=10)).measure()
    assert after[GLENOID_INCLINATION].number - before[GLENOID_INCLINATION] == pytest.approx(9.5, abs=2)
    assert after[CSA_ON_CT].number > before[CSA_ON_CT] + 3


@pytest.mark.parametrize(
    ("where", "withheld"),
    [
        (lambda lateral, anterior, superior: superior < -32, everything("partly_scanned")),
        (lambda lateral, anterior, superior: lateral < -38, everything("partly_scanned")),
        (lambda lateral, anterior, superior: superior > 12, everything("scan_edge")),
        (lambda lateral, anterior, superior: superior > 30, {CSA_ON_CT: "no_acromion"}),
        (
            lambda lateral, anterior, superior: lateral > 34,
            {HUMERAL_SUBLUXATION: "no_humeral_head", CSA_ON_CT: "no_acromion"},
        ),
    ],
    ids=["only the top", "no fossa", "top of the glenoid", "acromion", "head"],
)
def test_what_the_scan_cuts_off_is_withheld(joint, where, withheld):
    assert joint.unscanned(where).withheld() == withheld


def test_metal_withholds_the_glenoid_only_where_it_lies_at_the_face(joint):
    anterior_rim_mm = joint.measure()[0].rim_mm[2]
    assert joint.withheld(metal_mm=anterior_rim_mm - [3, 0, 0]) == everything("metal")
    assert joint.withheld(metal_mm=[62, 9, 12]) == {}


def test_a_face_that_is_not_on_the_scapula_is_withheld(joint):
    share = joint.anatomy.shares["scapula"] * (COARSE.points()[..., 0].numpy() < 5)
    assert joint.with_share("scapula", share).withheld() == everything("unsure_landmarks")


def test_an_acromion_whose_mask_misses_the_bones_edge_gives_no_csa(joint):
    share = joint.anatomy.shares["scapula"]
    short = share * (COARSE.points()[..., 0].numpy() < joint.measure()[0].acromion_mm[0] - 7)
    assert joint.with_share("scapula", short).withheld() == {CSA_ON_CT: "no_acromion"}
    points = COARSE.points().numpy()
    without_bone = np.where((points[..., 0] > 36) & (points[..., 2] > 22), 40, joint.anatomy.hu)
    joint = replace(joint, anatomy=replace(joint.anatomy, hu=without_bone))
    assert joint.withheld() == {CSA_ON_CT: "no_acromion"}


def test_a_scan_in_which_the_face_cannot_be_seen_gets_no_number(joint):
    blank = replace(joint.volume, hu=np.full(FINE.shape, 40, np.int16))
    assert replace(joint, volume=blank).withheld() == everything("unsure_landmarks")


def test_a_face_that_is_drawn_where_the_ct_values_show_no_bone_is_withheld(joint, monkeypatch):
    face = glenoid_face.find_face(joint.volume, joint.anatomy, joint.models.glenoid)
    monkeypatch.setattr("pipelines.ct.glenoid.find_face", lambda *_: face)
    destroyed = replace(joint.volume, hu=np.where(FINE.points()[..., 2] < -5, 40, joint.volume.hu))
    assert replace(joint, volume=destroyed).withheld() == everything("unsure_landmarks")


def test_a_face_that_does_not_stay_put_is_withheld(joint, monkeypatch):
    monkeypatch.setattr(glenoid_face, "CONVERGED_MM", 0)
    assert joint.withheld() == everything("unsure_landmarks")


@pytest.mark.parametrize(
    ("limits", "withheld"),
    [
        ({"face_mm2": [1200, 1700]}, everything("unsure_landmarks")),
        ({"face_mm2": [350, 400]}, everything("unsure_landmarks")),
        ({"blur_mm": 0.1}, everything("unsure_landmarks")),
        ({"uncertainty": {"glenoid_version": 4}}, dict.fromkeys(ON_BONES[1:], "not_validated")),
    ],
)
def test_the_limits_stored_with_the_weights_hold(joint, limits, withheld):
    assert joint.withheld(limits=limits) == withheld


def test_intervals_come_from_the_model_or_else_from_the_defaults(joint):
    assert joint.measure(limits={"uncertainty": {"csa": 9}})[1][CSA_ON_CT].uncertainty == 9
    assert joint.measure(limits={})[1][CSA_ON_CT].uncertainty == DEFAULT_LIMITS["uncertainty"]["csa"]


def head_of(joint, radii_mm, shear=0.0, order=2, bone_hu=300):
    lateral, anterior, superior = np.moveaxis(COARSE.points().numpy() - HEAD_MM, -1, 0)
    scaled = np.stack([lateral + shear * anterior, anterior, superior], axis=-1) / radii_mm
    depth_mm = np.mean(radii_mm) * (1 - np.linalg.norm(scaled, order, axis=-1))
    share = np.clip(0.5 + depth_mm / 3, 0, 1)
    return fit_head(replace(joint.with_share("humerus", share).anatomy, hu=bone_hu * share), HEAD_MM + 2)


def test_a_head_that_the_ct_values_do_not_show_gets_no_fit(joint):
    assert head_of(joint, [23] * 3) and not head_of(joint, [23] * 3, bone_hu=50)


def test_a_flattened_head_keeps_its_centre_and_depth(joint):
    head = head_of(joint, [19, 26, 24], shear=0.4)
    assert head.centre_mm == pytest.approx(HEAD_MM, abs=0.3)
    assert np.linalg.norm(head.axes_mm[:, 1]) == pytest.approx(26, abs=1)


@pytest.mark.parametrize(("radius_mm", "order"), [(12, 2), (22, 0.7)], ids=["too small", "no head's shape"])
def test_what_is_no_head_gets_no_fit(joint, radius_mm, order):
    assert head_of(joint, [radius_mm * (1 if order == 2 else 1.9)] * 3, order=order) is None


def test_a_head_wholly_outside_the_scan_gets_no_fit(joint):
    assert fit_head(joint.unscanned(lambda lateral, anterior, superior: lateral > 0).anatomy, HEAD_MM) is None
