"""The worker's answers to a reader's questions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from node.analysis.study import is_study_of_its_own
from node.review import stored
from node.review.questions import Question
from node.work.job import Analyzer
from pipelines.ct.guidance import Guidance, with_cautions
from pipelines.ct.noise import smoothed
from pipelines.ct.sampling import Scan, corners
from pipelines.ct.section import cut_section
from pipelines.ct.series import read_around
from pipelines.errors import InputError
from pipelines.files import read_ct
from pipelines.findings import Arm, CuffFinding, Finding
from pipelines.images import NO_DATA, Volume
from pipelines.networks.device_request import with_cpu_in_reserve
from pipelines.routing import rank_ct
from pipelines.study import read_studies

# What the page may show of a shoulder whose frame is known, and about how many voxels it gets.
_SHOULDER_MM = corners(np.array([-90, -70, -110]), np.array([70, 80, 70]))
_PAGE_VOXELS = 5e6
_SAME_HU = 5.0


def answer(question: Question, analyzer: Analyzer, scans: dict[Path, tuple[Finding, Volume]]) -> bytes | str:
    """A sentence says why there is no answer. `scans` keeps the last one: a reader asks about a shoulder many
    times over, and decoding takes longer than measuring."""
    if question.proposal not in scans:
        scans.clear()
        try:
            scans[question.proposal] = _shoulder(question.proposal, question.images)
        except InputError as error:
            return str(error)
    automatic, volume = scans[question.proposal]
    if not (marks := question.guidance):
        return _voxels(volume, automatic)
    frame = marks.section.frame if marks.section else None
    guidance = Guidance(automatic.side, frame, marks.arm and Arm(marks.arm), tuple(marks.overruled))
    whole, thresholds = guidance, analyzer.settings.thresholds
    if isinstance(automatic, CuffFinding):
        whole, thresholds = replace(guidance, frame=frame or automatic.frame), automatic.thresholds
    finding, *_ = with_cpu_in_reserve(lambda: analyzer.models.measure_ct(volume, thresholds, whole))
    return stored.dump(with_cautions(replace(finding, source=automatic.source), automatic, guidance))


def _shoulder(proposal: Path, images: tuple[Path, ...]) -> tuple[Finding, Volume]:
    finding = stored.load(proposal)
    for volume in _volumes(images, finding):
        if not isinstance(finding, CuffFinding):
            return finding, volume
        # A series may hold several scans, and a researcher's file may have been replaced.
        hu = smoothed(cut_section(volume, finding.frame).hu, finding.filter_mm)
        if np.nanmean(np.abs(hu - finding.section.hu)) < _SAME_HU:
            return finding, volume
    raise InputError("The scan is no longer where it was when it was measured.")


def _volumes(images: Sequence[Path], finding: Finding) -> Iterator[Volume]:
    if len(images) == 1 and images[0].is_file() and is_study_of_its_own(images[0]):
        yield read_ct(images[0])
        return
    files = (file for each in images for file in (each, *each.rglob("*")) if file.is_file())
    instances = [
        each for study in read_studies(files)[0] for each in study if each.series_uid == finding.source
    ]
    notch_mm = finding.frame.notch_mm if isinstance(finding, CuffFinding) else None
    yield from (read_around(stack, notch_mm) for stack in rank_ct(instances)[0])


def _voxels(volume: Volume, finding: Finding) -> bytes:
    """15 doubles, which are the shape and the affine from the patient to the indices, and then the HU."""
    around_mm, size_mm3 = None, np.prod(volume.spacing_mm * volume.hu.shape)
    if isinstance(finding, CuffFinding):
        around_mm = finding.frame.to_patient(_SHOULDER_MM)
        size_mm3 = min(size_mm3, np.ptp(around_mm, axis=0).prod())
    scan = Scan.of(volume, around_mm, np.cbrt(size_mm3 / _PAGE_VOXELS))
    head = np.array([*scan.values.shape, *np.linalg.inv(scan.to_patient)[:3].flat], "<f8")
    return head.tobytes() + scan.values.nan_to_num(NO_DATA).numpy().astype("<i2").tobytes()
