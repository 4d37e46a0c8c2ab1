"""The glenoid's numbers and the bones' masks against the labels, and the intervals that follow from that."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from pipelines.catalogue.ct import CSA_ON_CT, GLENOID_INCLINATION, GLENOID_VERSION, HUMERAL_SUBLUXATION
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.bone_angles import ON_BONES, bone_numbers, rim_normal
from pipelines.ct.glenoid import DEFAULT_LIMITS, limits_of
from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.findings import STRUCTURES, CuffFinding, Ellipsoid, Glenoid, Points, Thresholds
from pipelines.images import Volume
from pipelines.networks.store import LIMITS, Settings, update_settings
from training.ct.cases import (
    HUMERUS,
    LABELS,
    RIM,
    SCAPULA,
    Shoulder,
    bones_path,
    read_bones,
    read_landmarks,
    with_volumes,
)
from training.ct.evaluation.joints import JOINTS
from training.ct.evaluation.labels import dice, finding_for
from training.ct.evaluation.rescans import RESCANS, cropped
from training.ct.evaluation.warps import JointWarp, with_osteophytes
from training.rebuild.provenance import provenance
from training.statistics import regression

REAL, TILTED, OSTEOPHYTES = "real", "tilted", "osteophytes"
# The largest mean errors with which a measurement is still reported: in a warp's known change, and for an
# angle also against the labels of the real shoulders.
WARP_TARGETS = {GLENOID_VERSION: 2.0, GLENOID_INCLINATION: 2.0, HUMERAL_SUBLUXATION: 0.04, CSA_ON_CT: 2.0}
LABEL_TARGETS = {GLENOID_VERSION: 3.0, GLENOID_INCLINATION: 3.0, CSA_ON_CT: 3.0}
SEED = 0
# Of the shoulders with a labelled head, which are those with the arm down.
OTHER_SCANS = {
    name: RESCANS[name] for name in ("4 mm slices", "sharp kernel", "cut at the medial border")
} | JOINTS
VERSIONS_DEG = (-10.0, -22.0, -33.0)


@dataclass(frozen=True)
class BoneComparison:
    """`measured` is None where the number was withheld."""

    shoulder: str
    shape: str
    row: Measurement
    true: float
    measured: float | None


def evaluate(
    shoulders: Sequence[Shoulder], images: Path, models: CtModels, out: Path | None
) -> Iterator[str]:
    """With `out`, the limits are fitted anew and stored with the glenoid's model in that folder."""
    comparisons = list(compare_glenoids(shoulders, images, models))
    limits = fit_limits(comparisons) if out else limits_of(models.glenoid)
    if out:
        update_settings(out / "ct_glenoid", {LIMITS: limits}, provenance(SEED))
    yield from glenoid_lines(comparisons, limits)
    yield from bone_lines(shoulders, images, models)


def _warps(rng: np.random.Generator) -> Iterator[tuple[str, JointWarp]]:
    for version in VERSIONS_DEG:
        step_mm, turn_deg = rng.uniform(3, 6), version + 9
        yield TILTED, JointWarp(inclination_deg=rng.uniform(-12, 12), acromion_mm=rng.uniform(-6, 6))
        yield "sheared", JointWarp(version_deg=version, inclination_deg=rng.uniform(-10, 10))
        yield "turned", JointWarp(turn_deg=version)
        yield "biconcave", JointWarp(turn_deg=turn_deg, step_mm=step_mm)
        yield OSTEOPHYTES, JointWarp(turn_deg=turn_deg, step_mm=step_mm)


def _labelled(shoulder: Shoulder) -> tuple[dict[str, Points], float]:
    """The marks in the labelled frame, and the head's radius. Only some shoulders have a labelled head."""
    marks = read_landmarks(shoulder, LABELS / "test_landmarks")
    names, radius_mm = list(marks.keys() - {"version"}), math.nan
    if bones_path(shoulder.case, LABELS / "test").exists():
        marks = read_landmarks(shoulder, LABELS / "test" / "landmarks") | marks
        names, radius_mm = [*names, "head_centre_mm"], float(marks["head_radius_mm"])
    return {name.removesuffix("_mm"): shoulder.frame.from_patient(marks[name]) for name in names}, radius_mm


def _glenoid(marks: dict[str, Points], radius_mm: float) -> Glenoid:
    rim_mm = np.array([marks[name] for name in RIM])
    head = Ellipsoid(marks["head_centre"], radius_mm * np.eye(3)) if "head_centre" in marks else None
    return Glenoid(rim_mm.mean(axis=0), rim_normal(rim_mm), rim_mm, head, marks.get("acromion_lateral"))


def _variants(
    volume: Volume, shoulder: Shoulder, rng: np.random.Generator
) -> Iterator[tuple[str, Volume, Glenoid]]:
    marks, radius_mm = _labelled(shoulder)
    labelled = _glenoid(marks, radius_mm)
    yield REAL, volume, labelled
    for shape, warp in _warps(rng):
        true, warped = _glenoid(warp.of_landmarks(marks), radius_mm), warp.of_volume(volume, shoulder.frame)
        if shape == OSTEOPHYTES:
            warped = with_osteophytes(warped, shoulder.frame, true.rim_mm, rng)
        yield shape, warped, true
    for name, rescan in OTHER_SCANS.items() if labelled.head else ():
        yield name, rescan(volume, shoulder.frame), labelled


def compare_glenoids(
    shoulders: Sequence[Shoulder], images: Path, models: CtModels
) -> Iterator[BoneComparison]:
    """The whole pipeline runs on each shoulder as it is and after each change. No measurement is withheld for
    having missed its target before."""
    rng = np.random.default_rng(SEED)
    models = replace(
        models, glenoid=replace(models.glenoid, settings={**models.glenoid.settings, LIMITS: {}})
    )
    for volume, group in with_volumes(shoulders, images):
        for shoulder in group:
            for shape, changed, true in _variants(cropped(volume, shoulder.frame, 220), shoulder, rng):
                finding = finding_for(
                    shoulder, measure_ct(changed, models, Thresholds(), with_voxel_labels=False)
                )
                for row, number in bone_numbers(true).items():
                    # Once the face has turned, another point of the acromion is its outer edge.
                    if row is not CSA_ON_CT or shape in (REAL, TILTED, *OTHER_SCANS):
                        measured = finding.number(row) if finding else None
                        yield BoneComparison(shoulder.name, shape, row, number, measured)


def fit_limits(comparisons: Sequence[BoneComparison]) -> Settings:
    """A measurement that meets its targets gets an interval: the error against the labels that 90% of the
    comparisons stay within, rounded up. So few patients cannot justify one narrower than a target."""
    uncertainty = {}
    for row in ON_BONES:
        errors = [(c, c.measured - c.true) for c in comparisons if c.row is row and c.measured is not None]
        real = {c.shoulder: error for c, error in errors if c.shape == REAL}
        changes = [
            error - real[c.shoulder] for c, error in errors if _is_warp(c.shape) and c.shoulder in real
        ]
        if (
            changes
            and np.abs(changes).mean() <= WARP_TARGETS[row]
            and np.abs([*real.values()]).mean() <= LABEL_TARGETS.get(row, math.inf)
        ):
            margin = float(np.quantile([abs(error) for _, error in errors], 0.9))
            steps = row.unit.scale * 10**row.decimals
            least = LABEL_TARGETS.get(row, WARP_TARGETS[row])
            uncertainty[row.key] = math.ceil(steps * max(margin, least)) / steps
    return {**DEFAULT_LIMITS, "uncertainty": uncertainty}


def _is_warp(shape: str) -> bool:
    return shape != REAL and shape not in OTHER_SCANS


def glenoid_lines(comparisons: Sequence[BoneComparison], limits: Settings) -> Iterator[str]:
    """The error of a change leaves out the error that the unwarped shoulder has against its label."""
    for row in ON_BONES:
        own, margin = [each for each in comparisons if each.row is row], limits["uncertainty"].get(row.key, 0)
        before = {c.shoulder: c.measured - c.true for c in own if c.shape == REAL and c.measured is not None}
        groups = {
            shape: [c for c in own if c.shape == shape] for shape in dict.fromkeys(c.shape for c in own)
        }
        yield f"{row.label}, interval ±{margin}" if margin else f"{row.label}, withheld"
        groups["all warps"] = [c for c in own if _is_warp(c.shape)]
        groups["all other scans"] = [c for c in own if c.shape in OTHER_SCANS]
        for shape, group in groups.items():
            found = [
                (c.true, c.measured, before.get(c.shoulder, math.nan))
                for c in group
                if c.measured is not None
            ]
            line = f"  {shape} (n = {len(found)}, {len(group) - len(found)} withheld)"
            if found:
                true, measured, offset = np.array(found).T
                errors, changes = np.abs(measured - true), np.abs(measured - true - offset)
                line += f": true {true.min():.2g} to {true.max():.2g}, MAE {errors.mean():.2g}"
                line += f", worst {errors.max():.2g}, covered {(errors <= margin).mean():.0%}"
                if shape == "all warps":
                    line += f", slope {regression(true, measured)[0]:.2f}"
                if shape != REAL:
                    line += f"; change: MAE {np.nanmean(changes):.2g}, worst {np.nanmax(changes):.2g}"
            yield line


def bone_lines(shoulders: Sequence[Shoulder], images: Path, models: CtModels) -> Iterator[str]:
    labelled = [each for each in shoulders if bones_path(each.case, LABELS / "test").exists()]
    for volume, group in with_volumes(labelled, images):
        findings, bones = measure_ct(volume, models, Thresholds()), read_bones(group[0].case, LABELS / "test")
        for shoulder in group:
            if finding := finding_for(shoulder, findings):
                yield f"Bones of {shoulder.name}: {'; '.join(_overlaps(finding, volume, bones))}"


def _overlaps(finding: CuffFinding, volume: Volume, bones: np.ndarray) -> Iterator[str]:
    assert finding.voxel_labels
    values = finding.voxel_labels.values
    first = np.linalg.solve(volume.to_patient, finding.voxel_labels.to_patient[:, 3])[:3].round().astype(int)
    bones = bones[tuple(map(slice, first, first + values.shape))]
    for name, label in (("scapula", SCAPULA), ("humerus", HUMERUS)):
        masks = values == 1 + STRUCTURES.index(name), bones == label
        ours, theirs = (mask & ~ndimage.binary_erosion(mask) for mask in masks)
        apart_mm = ndimage.distance_transform_edt(~theirs, volume.spacing_mm)[ours]
        yield f"{name} Dice {dice(*masks):.3f}, {(apart_mm <= 1).mean():.0%} of its surface within 1 mm"
