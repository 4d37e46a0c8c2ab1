"""Simulated injuries, and changes that must not be taken for one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipelines.findings import INJURY_CODES, Measured, Points, Reason
from pipelines.images import Volume
from training.ct.cases import LABELS, Shoulder, read_bones, read_landmarks
from training.ct.evaluation.joints import JOINTS
from training.ct.evaluation.rescans import RESCANS, cropped
from training.ct.evaluation.trauma import INJURIES, Bones, bone_loss, subluxed
from training.ct.evaluation.warps import JointWarp, with_osteophytes

FIELD_MM = 220
INJURED, SOUND = "injured", "sound"
SHIFTS_MM = (5.0, 15.0)


def labelled_bones(volume: Volume, shoulder: Shoulder) -> tuple[Bones, Points]:
    """In a field that holds one shoulder. Also gives the glenoid's rim."""
    frame, marks = shoulder.frame, read_landmarks(shoulder, LABELS / "test" / "landmarks")
    whole = read_bones(shoulder.case, LABELS / "test").astype(np.int16)
    labels = cropped(replace(volume, hu=whole), frame, FIELD_MM).hu
    names = ("superior", "inferior", "anterior", "posterior")
    rim_mm = frame.from_patient(np.array([marks[f"glenoid_{name}_mm"] for name in names]))
    head_mm = frame.from_patient(marks["head_centre_mm"])
    return Bones(cropped(volume, frame, FIELD_MM), labels, frame, head_mm, rim_mm.mean(axis=0)), rim_mm


def injured(bones: Bones, repeats: int, rng: np.random.Generator) -> Iterator[tuple[str, Volume]]:
    for kind, injure in [*INJURIES.items()] * repeats:
        yield kind, injure(bones, rng.uniform(*SHIFTS_MM), rng)


def uninjured(bones: Bones, rim_mm: Points, rng: np.random.Generator) -> Iterator[tuple[str, Volume]]:
    volume, frame = bones.volume, bones.frame
    for warp in (
        JointWarp(turn_deg=-rng.uniform(10, 30), step_mm=rng.uniform(3, 6)),
        JointWarp(version_deg=-25),
    ):
        warped_mm = np.array([*warp.of_landmarks(dict(zip("siap", rim_mm, strict=True))).values()])
        yield "arthritis", with_osteophytes(warp.of_volume(volume, frame), frame, warped_mm, rng)
    for shift_mm in ([-2, -rng.uniform(6, 11), 0], [-1, 0, rng.uniform(5, 9)]):
        yield "subluxation", subluxed(bones, np.array(shift_mm))
    for depth_mm in (rng.uniform(3, 6), rng.uniform(6, 10)):
        yield "bone loss", bone_loss(bones, depth_mm, rng)
    for name, change in JOINTS.items():
        yield name.partition(",")[0], change(volume, frame)
    for name in ("4 mm slices", "sharp kernel", "15 cm field"):
        yield "rescan", RESCANS[name](volume, frame)


def changed(
    volume: Volume, shoulder: Shoulder, repeats: int, rng: np.random.Generator
) -> Iterator[tuple[str, str, Volume]]:
    """Each with what it should be called, and its kind."""
    bones, rim_mm = labelled_bones(volume, shoulder)
    yield from ((SOUND, *each) for each in uninjured(bones, rim_mm, rng))
    yield from ((INJURED, *each) for each in injured(bones, repeats, rng))


def called(finding: Measured | Reason) -> str:
    if isinstance(finding, Reason):
        return INJURED if finding.code in INJURY_CODES else "declined for another reason"
    return INJURED if getattr(finding, "injuries", ()) else SOUND
