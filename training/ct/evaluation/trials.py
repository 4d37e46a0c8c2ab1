"""Runs the whole pipeline on changed copies of the development shoulders, whose right answers are known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from pipelines.catalogue.ct import BONE_LOSS, CSA_ON_CT, DEGENERATION, FAT_FRACTION, FAT_FRACTION_3D, RATIOS
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.bone_angles import ON_BONES
from pipelines.findings import INJURY_CODES, CuffFinding, Measured, Muscle, Reason, Thresholds
from pipelines.images import Volume
from training.ct.cases import LABELS, RIM, bones_path, read_bones, read_landmarks
from training.ct.evaluation.defects import with_defects
from training.ct.evaluation.fatty import LabelledVoxels, mix_fat
from training.ct.evaluation.implanted import implant_disease
from training.ct.evaluation.joints import HEAD_MM, JOINTS
from training.ct.evaluation.masks import score_bones, score_whole_muscles
from training.ct.evaluation.rescans import FOR_FAT, RESCANS, THICKER, Rescan, cropped, cut_below
from training.ct.evaluation.trauma import INJURIES, Bones, bone_loss, subluxed
from training.ct.evaluation.warps import JointWarp, with_osteophytes
from training.report.ct import glenoid_truth, labelled_glenoid
from training.report.scores import Bench, Quantity, Score, Simulation, Truth, numbers_of, shoulder_in
from training.sets.cases import Case, by_image
from training.sets.project import ARMS_DOWN

FIELD_MM = 220
CLASS = Quantity("Share that is right", 3, "", ideal=1)
INJURED, SOUND = "injured", "sound"
_DISPLACEMENTS_MM = (5.0, 15.0)
_VERSIONS_DEG = (-10.0, -22.0, -33.0)


@dataclass(frozen=True)
class Trial:
    """One labelled shoulder, with its whole scan. `field` is the part of the scan round that shoulder."""

    bench: Bench
    case: Case
    volume: Volume

    @cached_property
    def field(self) -> Volume:
        return cropped(self.volume, self.case.frame, FIELD_MM)

    def measure(self, volume: Volume, with_masks: bool = False) -> Measured | Reason:
        """A changed copy of the scan holds one shoulder, and may have been mirrored."""
        findings = replace(self.bench.models, with_voxel_labels=with_masks).measure_ct(volume, Thresholds())
        is_alone = len(findings) == 1 and volume is not self.volume
        return shoulder_in(findings, None if is_alone else self.case.side)

    def compare(self, condition: str, volume: Volume, truth: Truth) -> Iterator[Score]:
        return self.bench.reading(self.case, condition).values(self.measure(volume), truth)

    def changes(self, volume: Volume, changes: Mapping[str, Rescan], *rows: Measurement) -> Iterator[Score]:
        """What the unchanged scan reads counts as true."""
        truth = {key: number for key, number in _numbers(self.measure(volume)).items() if key[0] in rows}
        for name, change in changes.items():
            yield from self.compare(name, change(volume, self.case.frame), truth)


def _numbers(finding: Measured | Reason) -> Truth:
    return {} if isinstance(finding, Reason) else numbers_of(finding.values)


def trials(bench: Bench, arms_down: bool = True, held_out: bool = True) -> Iterator[Trial]:
    cases = [case for case in bench.cases if case.kind == "ct" and case.held_out == held_out]
    for group in by_image([case for case in cases if case.group == ARMS_DOWN or not arms_down]):
        volume = group[0].read_volume()
        yield from (Trial(bench, case, volume) for case in group)


def masks(bench: Bench) -> Iterator[Score]:
    """Nothing is simulated here: the 3D muscles on further labelled sections, and the labelled bones."""
    for trial in trials(bench, arms_down=False):
        if isinstance(finding := trial.measure(trial.volume, with_masks=True), CuffFinding):
            yield from score_whole_muscles(bench.reading(trial.case), finding, trial.volume)
            yield from score_bones(bench.reading(trial.case), finding, trial.volume)


def disease(bench: Bench) -> Iterator[Score]:
    """Atrophy, fat and bone put into the muscles of the arms-down scans."""
    for trial in trials(bench):
        for _ in range(bench.repeats):
            severities = {muscle: float(np.clip(bench.rng.uniform(-0.08, 1.08), 0, 1)) for muscle in Muscle}
            volume, ratios = implant_disease(trial.field, trial.case.shoulder, severities, bench.rng)
            truth: Truth = {(row, each): getattr(ratios[each], row.key) for row in RATIOS for each in ratios}
            yield from trial.compare(f"{volume.slice_mm:g} mm slices", volume, truth)


def fat(bench: Bench) -> Iterator[Score]:
    """Diffuse and marbled fat mixed into whole muscles, and scanned in several ways."""
    for trial in trials(bench):
        voxels = LabelledVoxels.of(trial.field, trial.case.shoulder)
        for name, rescan in FOR_FAT.items():
            for marbled in (False, True):
                shares = {muscle: bench.rng.uniform(0.02, 0.6) for muscle in Muscle}
                volume, mixed = mix_fat(voxels, shares, marbled, bench.rng)
                truth: Truth = {
                    (row, each): mixed[each] for row in (FAT_FRACTION, FAT_FRACTION_3D) for each in mixed
                }
                yield from trial.compare(name, rescan(volume, trial.case.frame), truth)


def slices(bench: Bench) -> Iterator[Score]:
    """Marbled muscles on thicker slices, against the same on thin ones."""
    for trial in trials(bench):
        voxels = LabelledVoxels.of(trial.field, trial.case.shoulder)
        for _ in range(bench.repeats if trial.volume.slice_mm < 2 else 0):
            shares = {muscle: bench.rng.uniform(0.02, 0.6) for muscle in Muscle}
            yield from trial.changes(mix_fat(voxels, shares, True, bench.rng)[0], THICKER, *RATIOS)


def rescans(bench: Bench) -> Iterator[Score]:
    """Other fields, kernels and slices, and contrast or an anchor in the joint, against the first scan."""
    for trial in trials(bench):
        yield from trial.changes(trial.field, RESCANS | JOINTS, DEGENERATION, FAT_FRACTION, *ON_BONES)
        # A healthy muscle reads zero whatever is done to it, so the changes are tried on atrophic ones too.
        atrophic, _ = implant_disease(trial.field, trial.case.shoulder, dict.fromkeys(Muscle, 0.4), bench.rng)
        yield from trial.changes(atrophic, RESCANS | JOINTS, DEGENERATION, FAT_FRACTION)


def postures(bench: Bench) -> Iterator[Score]:
    """The arm's posture, on scans that end above the humeral shaft."""
    for trial in trials(bench, arms_down=False):
        true = "down" if trial.case.group == ARMS_DOWN else "raised"
        for below_mm in (35, 25, 15, 5):
            finding = trial.measure(cut_below(trial.field, trial.case.frame.to_patient(HEAD_MM), below_mm))
            found = str(finding.arm) if isinstance(finding, CuffFinding) else "declined"
            yield bench.reading(trial.case, f"{below_mm} mm below the head").classes(CLASS, true, found)


def _warps(rng: np.random.Generator) -> Iterator[tuple[str, JointWarp]]:
    for version in _VERSIONS_DEG:
        step_mm, turn_deg = rng.uniform(3, 6), version + 9
        yield "tilted", JointWarp(inclination_deg=rng.uniform(-12, 12), acromion_mm=rng.uniform(-6, 6))
        yield "sheared", JointWarp(version_deg=version, inclination_deg=rng.uniform(-10, 10))
        yield "turned", JointWarp(turn_deg=version)
        yield "biconcave", JointWarp(turn_deg=turn_deg, step_mm=step_mm)
        yield "osteophytes", JointWarp(turn_deg=turn_deg, step_mm=step_mm)


def warps(bench: Bench) -> Iterator[Score]:
    """Known changes to the glenoid and the acromion, against the labels that moved with them. The rows of the
    change leave out the error that the unwarped shoulder has against its labels."""
    for trial in trials(bench, arms_down=False):
        frame, before = trial.case.frame, _numbers(trial.measure(trial.field))
        labelled = glenoid_truth(labelled_glenoid(trial.case.shoulder))
        for shape, warp in _warps(bench.rng):
            true = labelled_glenoid(trial.case.shoulder, warp.of_landmarks)
            volume = warp.of_volume(trial.field, frame)
            if shape == "osteophytes":
                volume = with_osteophytes(volume, frame, true.rim_mm, bench.rng)
            truth = glenoid_truth(true)
            if shape != "tilted":
                # Once the face has turned, another point of the acromion is its outer edge.
                truth.pop((CSA_ON_CT, None), None)
            finding, reading = trial.measure(volume), bench.reading(trial.case, shape)
            yield from reading.values(finding, {**truth, (BONE_LOSS, None): 0.0})
            moved = {key: before[key] + each - labelled[key] for key, each in truth.items() if key in before}
            yield from replace(reading, reader="The change").values(finding, moved)


def defects(bench: Bench) -> Iterator[Score]:
    """Bone taken from the front of every real glenoid. The angles should stay as they were."""
    for trial in chain(trials(bench, arms_down=False), trials(bench, arms_down=False, held_out=False)):
        if isinstance(intact := trial.measure(trial.field), CuffFinding):
            for volume, truth in with_defects(trial.field, intact, bench.repeats, bench.rng):
                group = "development" if trial.case.held_out else "training"
                yield from trial.compare(group, volume, {(row, None): true for row, true in truth.items()})


def _changed_bones(trial: Trial) -> Iterator[tuple[str, str, Volume]]:
    """Changes that must not be taken for an injury, and then injuries: each with its class and its kind."""
    field, frame, rng = trial.field, trial.case.frame, trial.bench.rng
    marks = read_landmarks(trial.case.shoulder, LABELS / "test" / "landmarks")
    labels = replace(trial.volume, hu=read_bones(trial.case.shoulder.case, LABELS / "test").astype(np.int16))
    rim_mm = frame.from_patient(np.array([marks[f"{name}_mm"] for name in RIM]))
    head_mm = frame.from_patient(marks["head_centre_mm"])
    bones = Bones(field, cropped(labels, frame, FIELD_MM).hu, frame, head_mm, rim_mm.mean(axis=0))
    biconcave = JointWarp(turn_deg=-rng.uniform(10, 30), step_mm=rng.uniform(3, 6))
    for warp in (biconcave, JointWarp(version_deg=-25)):
        warped_mm = np.array([*warp.of_landmarks(dict(zip(RIM, rim_mm, strict=True))).values()])
        yield SOUND, "arthritis", with_osteophytes(warp.of_volume(field, frame), frame, warped_mm, rng)
    for shift_mm in ([-2, -rng.uniform(6, 11), 0], [-1, 0, rng.uniform(5, 9)]):
        yield SOUND, "subluxation", subluxed(bones, np.array(shift_mm))
    for depth_mm in (rng.uniform(3, 6), rng.uniform(6, 10)):
        yield SOUND, "bone loss", bone_loss(bones, depth_mm, rng)
    for name, change in JOINTS.items():
        yield SOUND, name.partition(",")[0], change(field, frame)
    for name in ("4 mm slices", "sharp kernel", "15 cm field"):
        yield SOUND, "rescan", RESCANS[name](field, frame)
    for kind, injure in [*INJURIES.items()] * trial.bench.repeats:
        yield INJURED, kind, injure(bones, rng.uniform(*_DISPLACEMENTS_MM), rng)


def _injury_class(finding: Measured | Reason) -> str:
    if isinstance(finding, Reason):
        return INJURED if finding.code in INJURY_CODES else "declined for another reason"
    return INJURED if getattr(finding, "injuries", ()) else SOUND


def injuries(bench: Bench) -> Iterator[Score]:
    """Fractures and dislocations, changes that are no injury, and every real shoulder as it is."""
    for trial in chain(trials(bench, arms_down=False), trials(bench, arms_down=False, held_out=False)):
        changed = (
            _changed_bones(trial) if bones_path(trial.case.shoulder.case, LABELS / "test").exists() else ()
        )
        for true, kind, volume in chain([(SOUND, "real", trial.volume)], changed):
            yield bench.reading(trial.case, kind).classes(CLASS, true, _injury_class(trial.measure(volume)))


SIMULATIONS: dict[str, Simulation] = {
    each.__name__: each for each in (masks, disease, fat, slices, rescans, postures, warps, defects, injuries)
}
