"""One shoulder, from its rough frame to its finding."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pipelines.catalogue.ct import DEGENERATION
from pipelines.ct.alignment import align
from pipelines.ct.anatomy import Anatomy, segment
from pipelines.ct.artefacts import Artefacts, find_artefacts
from pipelines.ct.cautions import scan_cautions, tissue_cautions
from pipelines.ct.cuff import measure_cuff
from pipelines.ct.glenoid import measure_glenoid
from pipelines.ct.glenoid_views import views_without_face
from pipelines.ct.groove import follow_groove
from pipelines.ct.guidance import UNGUIDED, Guidance
from pipelines.ct.injuries import Injury, find_injuries, withhold_injured
from pipelines.ct.limits import IMPLANT, POOR_FIT, TOO_NOISY, Refusal, check_scan, check_scapula
from pipelines.ct.margins import MuscleLimits
from pipelines.ct.models import CtModels
from pipelines.ct.noise import choose_filter_mm, smoothed
from pipelines.ct.posture import Head, arm_posture, find_head
from pipelines.ct.references import find_references
from pipelines.ct.sampling import Grid, Scan
from pipelines.ct.section import cut_section, project_overview
from pipelines.ct.voxel_labels import label_voxels
from pipelines.ct.whole_muscles import IN_3D, measure_whole_muscles
from pipelines.ct.y_view import ON_Y_VIEW, measure_y_view
from pipelines.findings import Arm, CuffFinding, Frame, Muscle, Reason, Thresholds, Value, absent
from pipelines.images import Volume


def measure_shoulder(
    volume: Volume,
    rough: Frame,
    models: CtModels,
    thresholds: Thresholds,
    with_voxel_labels: bool,
    guidance: Guidance = UNGUIDED,
) -> CuffFinding:
    """Raises `Refusal` where the whole shoulder gets no number."""
    check_scan(volume)
    device, grid = models.segmenter.device, Grid.of(models.segmenter.settings["grid"])
    coarse = Scan.of(volume, rough.to_patient(1.1 * grid.corners()), grid.voxel_mm, device)
    anatomy = segment(coarse, guidance.frame or _find_frame(coarse, rough, models), models.segmenter)
    if not with_voxel_labels:
        return _measure(volume, coarse, anatomy, models, thresholds, guidance)
    # The labels need nothing more, and most of the rest keeps only one core busy.
    with ThreadPoolExecutor(1) as beside:
        labels = beside.submit(label_voxels, volume, anatomy)
        finding = _measure(volume, coarse, anatomy, models, thresholds, guidance)
        return replace(finding, voxel_labels=labels.result())


def _find_frame(coarse: Scan, rough: Frame, models: CtModels) -> Frame:
    frame = align(coarse, rough, models.aligner)
    if frame is None:
        raise Refusal(POOR_FIT)
    return follow_groove(coarse, frame, models)


def _measure(
    volume: Volume,
    coarse: Scan,
    anatomy: Anatomy,
    models: CtModels,
    thresholds: Thresholds,
    guidance: Guidance,
) -> CuffFinding:
    bones = anatomy if anatomy.broken else segment(coarse, anatomy.frame, models.shipped_segmenter)
    head = find_head(bones)
    artefacts = find_artefacts(bones, head)
    if artefacts.implant:
        raise Refusal(IMPLANT)
    found = find_injuries(bones, head, artefacts.arthrogram)
    if injuries := [each for each in found if each.reason.code not in guidance.overruled]:
        # What is dense in an injured joint is more likely bone than contrast.
        artefacts = replace(artefacts, arthrogram=False)
    check_scapula(anatomy, head, volume.age_years, {each.reason.code: each.reason for each in injuries})
    section = cut_section(volume, anatomy.frame)
    filter_mm = choose_filter_mm(section.hu)
    if filter_mm is None:
        raise Refusal(TOO_NOISY)
    section = replace(section, hu=smoothed(section.hu, filter_mm))
    finding = CuffFinding(
        source=volume.source,
        side=anatomy.frame.side,
        values=(),
        models=models.ids,
        frame=anatomy.frame,
        section=section,
        overview=project_overview(anatomy),
        outlines={},
        thresholds=thresholds,
        arm=guidance.arm or _arm(bones, head, injuries),
        references=find_references(anatomy),
        contrast=artefacts.contrast_on(section.hu, thresholds),
        slice_mm=volume.slice_mm,
        filter_mm=filter_mm,
    )
    finding = measure_cuff(finding, volume, models.outliner, artefacts)
    # On a reader's own section the reader can still draw them, and an injury must still be reported.
    if not (finding.outlines or guidance.frame or injuries):
        raise Refusal(_why_no_outlines(finding))
    finding = finding.with_values(_beyond_section(finding, anatomy, models, artefacts))
    if finding.number(DEGENERATION, Muscle.SUPRASPINATUS) is not None:
        finding = measure_y_view(finding, volume, anatomy, models.outliner, artefacts)
    glenoid, values = measure_glenoid(volume, coarse, anatomy, head, finding.arm, artefacts, models)
    finding = withhold_injured(replace(finding.with_values(values), glenoid=glenoid), injuries)
    if not finding.glenoid:
        finding = replace(finding, joint_views=views_without_face(volume, coarse, anatomy))
    cautions = (*scan_cautions(volume, finding, artefacts.arthrogram), *tissue_cautions(finding))
    return replace(finding, cautions=cautions)


def _arm(anatomy: Anatomy, head: Head | None, injuries: Sequence[Injury]) -> Arm:
    """In an injured shoulder, a shaft that has broken away or lies askew passes for a raised one."""
    arm = arm_posture(anatomy, head)
    return Arm.UNKNOWN if injuries and arm is Arm.RAISED else arm


def _reasons(finding: CuffFinding) -> dict[Muscle, Reason]:
    return {muscle: reason for muscle in Muscle if (reason := finding.value(DEGENERATION, muscle).reason)}


def _why_no_outlines(finding: CuffFinding) -> Reason:
    reasons = _reasons(finding)
    words = " ".join(f"{muscle.label.capitalize()}: {reason}" for muscle, reason in reasons.items())
    return Reason(reasons[Muscle.SUPRASPINATUS].code, words)


def _beyond_section(
    finding: CuffFinding, anatomy: Anatomy, models: CtModels, artefacts: Artefacts
) -> Iterator[Value]:
    """The 3D values, and the reasons that the section gives against them and against the Y view."""
    reasons = _reasons(finding)
    if reason := reasons.get(Muscle.SUPRASPINATUS):
        yield from absent(ON_Y_VIEW, reason, Muscle.SUPRASPINATUS)
    yield from measure_whole_muscles(finding, anatomy, artefacts, MuscleLimits.of(models.segmenter))
    for muscle in Muscle:
        if muscle not in finding.outlines:
            yield from absent(IN_3D, reasons[muscle], muscle)
