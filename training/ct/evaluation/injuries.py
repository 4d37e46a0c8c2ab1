"""How many simulated injuries are caught, and how many sound shoulders are called injured."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.findings import CuffFinding, Finding, Points, Thresholds, injuries_of
from pipelines.images import Volume
from training.ct.cases import LABELS, Shoulder, bones_path, read_bones, read_landmarks, with_volumes
from training.ct.evaluation.joints import JOINTS
from training.ct.evaluation.rescans import RESCANS, cropped
from training.ct.evaluation.trauma import INJURIES, Bones, bone_loss, subluxed
from training.ct.evaluation.warps import JointWarp, with_osteophytes

FIELD_MM = 220
SHIFTS_MM = (5.0, 15.0)


def labelled_bones(volume: Volume, shoulder: Shoulder) -> tuple[Bones, Points]:
    """In a field that holds one shoulder. Also gives the glenoid's rim."""
    frame, marks = shoulder.frame, read_landmarks(shoulder, LABELS / "test" / "landmarks")
    labels = cropped(replace(volume, hu=read_bones(shoulder.case, LABELS / "test")), frame, FIELD_MM).hu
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


def evaluate(
    real: Sequence[tuple[Sequence[Shoulder], Path]], models: CtModels, repeats: int, seed: int
) -> Iterator[str]:
    """`real` pairs shoulders with their scans' folder. Those with test labels of their bones are changed."""
    rng = np.random.default_rng(seed)
    sound: dict[str, Counter[str]] = defaultdict(Counter)
    harmed: dict[str, Counter[str]] = defaultdict(Counter)

    def measure(volume: Volume) -> list[Finding]:
        return measure_ct(volume, models, Thresholds(), with_voxel_labels=False)

    for shoulders, images in real:
        for volume, group in with_volumes(shoulders, images):
            findings = measure(volume)
            for shoulder in group:
                _count(sound["real"], shoulder, findings)
                if bones_path(shoulder.case, LABELS / "test").exists():
                    bones, rim_mm = labelled_bones(volume, shoulder)
                    for kind, changed in uninjured(bones, rim_mm, rng):
                        _count(sound[kind], shoulder, measure(changed))
                    for kind, changed in injured(bones, repeats, rng):
                        _count(harmed[kind], shoulder, measure(changed))
    for title, counts in (("Simulated injuries", harmed), ("No injury", sound)):
        yield title
        for kind, count in (*counts.items(), ("all", sum(counts.values(), Counter[str]()))):
            size = count.pop("n", 0)
            yield f"  {kind} (n = {size}): " + ", ".join(f"{n} {what}" for what, n in sorted(count.items()))


def _count(count: Counter[str], shoulder: Shoulder, findings: Sequence[Finding]) -> None:
    finding = next((each for each in findings if each.side == shoulder.side), None)
    count["n"] += 1
    if finding and (injuries := injuries_of(finding)):
        count[f"called {' and '.join(sorted({injury.code for injury in injuries}))}"] += 1
    else:
        count[
            "not called injured" if isinstance(finding, CuffFinding) else "declined for another reason"
        ] += 1
    if finding and any(caution.code == "arthrogram" for caution in getattr(finding, "cautions", ())):
        count["with contrast in the joint"] += 1
