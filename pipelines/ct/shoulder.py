"""One shoulder, from its rough frame to its finding."""

import numpy as np

from pipelines.ct.alignment import align
from pipelines.ct.anatomy import Anatomy, segment
from pipelines.ct.artefacts import find_artefacts
from pipelines.ct.bone_angles import bone_angles_deg, find_landmarks
from pipelines.ct.cautions import cautions
from pipelines.ct.cuff import Conditions, measure_cuff
from pipelines.ct.limits import POOR_FIT, Refusal, check_scan, check_scapula
from pipelines.ct.models import CtModels
from pipelines.ct.noise import choose_filter_mm
from pipelines.ct.posture import arm_posture, find_head
from pipelines.ct.sampling import Grid, Scan, corners
from pipelines.ct.section import cut_section, project_overview
from pipelines.ct.voxel_labels import label_voxels
from pipelines.ct.whole_muscles import measure_whole_muscles
from pipelines.ct.y_view import measure_y_view
from pipelines.findings import CuffFinding, Frame, MeasuredMuscle, Muscle, Thresholds
from pipelines.images import Volume

_SECTION_SLAB_MM = corners(np.array([-8, -60, -105]), np.array([4, 72, 60]))


def measure_shoulder(volume: Volume, rough: Frame, models: CtModels, thresholds: Thresholds) -> CuffFinding:
    """Raises `Refusal` where the whole shoulder gets no number."""
    check_scan(volume)
    device, grid = models.segmenter.device, Grid.of(models.segmenter.settings["grid"])
    coarse = Scan.of(volume, rough.to_patient(1.1 * grid.corners()), grid.voxel_mm, device)
    frame = align(coarse, rough, models.aligner)
    if frame is None:
        raise Refusal(POOR_FIT)
    anatomy = segment(coarse, frame, models.segmenter)
    fine = Scan.of(volume, frame.to_patient(_SECTION_SLAB_MM), device=device)
    conditions = _assess(volume, fine, anatomy, thresholds)
    section, muscles = measure_cuff(fine, frame, models.outliner, conditions)
    measured = {name: muscle for name, muscle in muscles.items() if isinstance(muscle, MeasuredMuscle)}
    if not measured:
        raise Refusal(" ".join(f"{name.label.capitalize()}: {each.reason}" for name, each in muscles.items()))
    angles = bone_angles_deg(find_landmarks(coarse, anatomy, models.landmarker))
    fossa_is_valid = Muscle.SUPRASPINATUS in measured and measured[Muscle.SUPRASPINATUS].ratios is not None
    return CuffFinding(
        source=volume.source,
        side=frame.side,
        frame=frame,
        section=section,
        overview=project_overview(coarse, frame),
        muscles=muscles,
        thresholds=thresholds,
        models=models.ids,
        cautions=tuple(cautions(volume, conditions, muscles)),
        y_view=measure_y_view(fine, anatomy, models.outliner, conditions) if fossa_is_valid else None,
        whole_muscles=measure_whole_muscles(anatomy, measured, conditions),
        voxel_labels=label_voxels(volume, anatomy),
        bone_angles_deg={
            name: value for name, value in angles.items() if name in models.landmarker.settings["angles"]
        },
    )


def _assess(volume: Volume, fine: Scan, anatomy: Anatomy, thresholds: Thresholds) -> Conditions:
    head = find_head(anatomy)
    artefacts = find_artefacts(anatomy, head)
    if artefacts.implant:
        raise Refusal(
            "Metal or very dense contrast lies at the joint, and its streaks falsify the CT values."
        )
    check_scapula(anatomy, head, volume.age_years)
    filter_mm = choose_filter_mm(cut_section(fine, anatomy.frame).hu)
    if filter_mm is None:
        raise Refusal("The scan is too noisy to tell fat from muscle.")
    return Conditions(thresholds, arm_posture(anatomy, head), artefacts, volume.slice_mm, filter_mm)
