"""A CT in, a finding for each shoulder out."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import torch

from pipelines.ct import limits
from pipelines.ct.alignment import align
from pipelines.ct.anatomy import AIR_HU, Anatomy, segment
from pipelines.ct.artefacts import find_artefacts
from pipelines.ct.bone_angles import bone_angles_deg
from pipelines.ct.cuff import Conditions, Muscles, measure_cuff, notch_fat_share
from pipelines.ct.locator import Sighting, find_scapulae
from pipelines.ct.noise import choose_filter_mm
from pipelines.ct.posture import Arm, arm_posture, find_head
from pipelines.ct.sampling import Grid, Scan, corners
from pipelines.ct.section import cut_section, project_overview
from pipelines.ct.voxel_labels import label_voxels
from pipelines.ct.whole_muscles import measure_whole_muscle
from pipelines.ct.y_view import measure_y_view
from pipelines.findings import (
    CuffFinding,
    Declined,
    Finding,
    MeasuredMuscle,
    ModelId,
    Muscle,
    Thresholds,
    UnmeasuredMuscle,
)
from pipelines.images import Volume
from pipelines.networks.store import SHIPPED, Model, load_model
from pipelines.networks.unet import build_unet

LEAST_AGREEMENT = 0.5
POOR_FIT = (
    "The scapula could not be aligned reliably. It may be cut off, broken, deformed or hidden by artefacts."
)
_SECTION_SLAB_MM = corners(np.array([-8, -60, -105]), np.array([4, 72, 60]))


class _Decline(Exception):
    """The whole shoulder gets no number."""


@dataclass(frozen=True)
class CtModels:
    locator: Model
    aligner: Model
    segmenter: Model
    outliner: Model

    @staticmethod
    def load(folder: Path = SHIPPED) -> "CtModels":
        return CtModels(*(load_model(folder / f"ct_{field.name}", build_unet) for field in fields(CtModels)))

    @property
    def ids(self) -> tuple[ModelId, ...]:
        return tuple(getattr(self, field.name).id for field in fields(self))


def measure_ct(volume: Volume, models: CtModels, thresholds: Thresholds) -> list[Finding]:
    findings: list[Finding] = []
    sightings = [
        sighting for sighting in find_scapulae(volume, models.locator) if sighting.agreement > LEAST_AGREEMENT
    ]
    for sighting in sightings:
        try:
            if reason := limits.gap_in_shoulder(volume, sighting.frame):
                raise _Decline(reason)
            if _holds_notch(volume, sighting):
                findings.append(_measure_shoulder(volume, sighting, models, thresholds))
        except _Decline as decline:
            findings.append(
                Declined("ct", volume.source, str(decline), side=sighting.frame.side, models=models.ids)
            )
    reason = (
        "The scan holds part of a scapula, but not the shoulder."
        if sightings
        else "No scapula was found in the scan."
    )
    return findings or [Declined("ct", volume.source, reason, shows_shoulder=False, models=models.ids)]


def _holds_notch(volume: Volume, sighting: Sighting) -> bool:
    around = sighting.frame.to_patient(corners(np.full(3, -8), np.full(3, 8)))
    return bool((Scan.of(volume, around).sample(torch.tensor(around).float()) > AIR_HU).any())


def _measure_shoulder(
    volume: Volume, sighting: Sighting, models: CtModels, thresholds: Thresholds
) -> CuffFinding:
    if reason := limits.refusal(volume):
        raise _Decline(reason)
    device, grid = models.segmenter.device, Grid.of(models.segmenter.settings["grid"])
    coarse = Scan.of(volume, sighting.frame.to_patient(1.1 * grid.corners()), grid.voxel_mm, device)
    frame = align(coarse, sighting.frame, models.aligner)
    if frame is None:
        raise _Decline(POOR_FIT)
    anatomy = segment(coarse, frame, models.segmenter)
    fine = Scan.of(volume, frame.to_patient(_SECTION_SLAB_MM), device=device)
    conditions = _assess(volume, fine, anatomy, thresholds)
    section, muscles = measure_cuff(fine, frame, models.outliner, conditions)
    if all(isinstance(muscle, UnmeasuredMuscle) for muscle in muscles.values()):
        raise _Decline(
            " ".join(f"{name.label.capitalize()}: {muscle.reason}" for name, muscle in muscles.items())
        )
    measured = [name for name, muscle in muscles.items() if isinstance(muscle, MeasuredMuscle)]
    supraspinatus = muscles[Muscle.SUPRASPINATUS]
    has_ratios = isinstance(supraspinatus, MeasuredMuscle) and supraspinatus.ratios is not None
    whole = {name: measure_whole_muscle(anatomy, name, thresholds) for name in measured}
    return CuffFinding(
        source=volume.source,
        side=frame.side,
        frame=frame,
        section=section,
        overview=project_overview(coarse, frame),
        muscles=muscles,
        thresholds=thresholds,
        models=models.ids,
        cautions=(*_cautions(conditions, muscles), *limits.scan_cautions(volume)),
        y_view=measure_y_view(fine, anatomy, models.outliner, conditions) if has_ratios else None,
        whole_muscles={name: muscle for name, muscle in whole.items() if muscle},
        voxel_labels=label_voxels(volume, anatomy, [*Muscle, "scapula", "humerus"]),
        bone_angles_deg=bone_angles_deg(anatomy.landmarks_mm),
    )


def _assess(volume: Volume, fine: Scan, anatomy: Anatomy, thresholds: Thresholds) -> Conditions:
    head = find_head(anatomy)
    artefacts = find_artefacts(anatomy, head)
    if artefacts.implant:
        raise _Decline(
            "Metal or very dense contrast lies at the joint, and its artefacts falsify the CT values."
        )
    filter_mm = choose_filter_mm(cut_section(fine, anatomy.frame).hu)
    if filter_mm is None:
        raise _Decline("The scan is too noisy to tell fat from muscle.")
    return Conditions(thresholds, arm_posture(anatomy, head), artefacts, volume.slice_mm, filter_mm)


def _cautions(conditions: Conditions, muscles: Muscles) -> list[str]:
    cautions = []
    if conditions.arm is Arm.RAISED:
        cautions.append(
            "The arm is raised, which changes the muscles' areas on the section. The method is for the arm down."
        )
    if conditions.artefacts.arthrogram:
        cautions.append("The joint appears to hold contrast.")
    if conditions.filter_mm:
        cautions.append(
            f"The section was smoothed (σ {conditions.filter_mm:g} mm) down to the noise of a soft kernel."
        )
    infraspinatus = muscles[Muscle.INFRASPINATUS]
    if (
        isinstance(infraspinatus, MeasuredMuscle)
        and infraspinatus.ratios
        and (share := notch_fat_share(infraspinatus)) >= 0.03
    ):
        cautions.append(
            f"Of the degeneration of infraspinatus, {share:.2f} is fat at the notch, where some is normal."
        )
    return cautions
