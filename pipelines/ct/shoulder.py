"""One shoulder, from its rough frame to its finding."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pipelines.ct.alignment import align
from pipelines.ct.anatomy import Anatomy, segment
from pipelines.ct.artefacts import find_artefacts
from pipelines.ct.bone_angles import measure_bone_angles
from pipelines.ct.cautions import cautions
from pipelines.ct.cuff import Conditions, cut_sections, measure_cuff
from pipelines.ct.limits import POOR_FIT, Refusal, check_scan, check_scapula
from pipelines.ct.models import CtModels
from pipelines.ct.noise import choose_filter_mm
from pipelines.ct.posture import arm_posture, find_head
from pipelines.ct.sampling import Grid, Scan
from pipelines.ct.section import project_overview
from pipelines.ct.voxel_labels import label_voxels
from pipelines.ct.whole_muscles import IN_3D, measure_whole_muscles
from pipelines.ct.y_view import ON_Y_VIEW, measure_y_view
from pipelines.findings import CuffFinding, Frame, Muscle, Plane, Reason, Thresholds, absent
from pipelines.images import Volume


def measure_shoulder(volume: Volume, rough: Frame, models: CtModels, thresholds: Thresholds) -> CuffFinding:
    """Raises `Refusal` where the whole shoulder gets no number."""
    check_scan(volume)
    device, grid = models.segmenter.device, Grid.of(models.segmenter.settings["grid"])
    coarse = Scan.of(volume, rough.to_patient(1.1 * grid.corners()), grid.voxel_mm, device)
    frame = align(coarse, rough, models.aligner)
    if frame is None:
        raise Refusal(POOR_FIT)
    anatomy = segment(coarse, frame, models.segmenter)
    # The labels need nothing more, and most of the rest keeps only one core busy.
    with ThreadPoolExecutor(1) as beside:
        labels = beside.submit(label_voxels, volume, anatomy)
        return replace(_measure(volume, coarse, anatomy, models, thresholds), voxel_labels=labels.result())


def _measure(
    volume: Volume, coarse: Scan, anatomy: Anatomy, models: CtModels, thresholds: Thresholds
) -> CuffFinding:
    frame = anatomy.frame
    planes = cut_sections(volume, frame)
    conditions = _assess(volume, planes[0], anatomy, thresholds)
    section, outlines, values = measure_cuff(planes, models.outliner, conditions)
    reasons = {
        each.muscle: each.reason for each in values if each.measurement.main and each.muscle and each.reason
    }
    if not outlines:
        words = " ".join(f"{muscle.label.capitalize()}: {reason}" for muscle, reason in reasons.items())
        raise Refusal(Reason(reasons[Muscle.SUPRASPINATUS].code, words))
    if reason := reasons.get(Muscle.SUPRASPINATUS):
        values += absent(ON_Y_VIEW, reason, Muscle.SUPRASPINATUS)
    else:
        values += measure_y_view(volume, anatomy, models.outliner, conditions)
    values += measure_whole_muscles(anatomy, outlines, conditions)
    values += [
        each for muscle in Muscle if muscle not in outlines for each in absent(IN_3D, reasons[muscle], muscle)
    ]
    values += measure_bone_angles(coarse, anatomy, models.landmarker)
    finding = CuffFinding(
        source=volume.source,
        side=frame.side,
        values=tuple(values),
        frame=frame,
        section=section,
        overview=project_overview(coarse, frame),
        outlines=outlines,
        vessels=conditions.artefacts.enhanced,
        thresholds=thresholds,
        models=models.ids,
    )
    return replace(finding, cautions=tuple(cautions(volume, conditions, finding)))


def _assess(volume: Volume, section: Plane, anatomy: Anatomy, thresholds: Thresholds) -> Conditions:
    head = find_head(anatomy)
    artefacts = find_artefacts(anatomy, head)
    if artefacts.implant:
        raise Refusal(
            Reason(
                "metal",
                "Metal or very dense contrast lies at the joint, and its streaks falsify the CT values.",
            )
        )
    check_scapula(anatomy, head, volume.age_years)
    filter_mm = choose_filter_mm(section.hu)
    if filter_mm is None:
        raise Refusal(Reason("noise", "The scan is too noisy to tell fat from muscle."))
    return Conditions(thresholds, arm_posture(anatomy, head), artefacts, volume.slice_mm, filter_mm)
