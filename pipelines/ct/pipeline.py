"""A CT in, a finding for each shoulder out."""

from dataclasses import replace

import numpy as np
import torch

from pipelines.ct.anatomy import AIR_HU
from pipelines.ct.guidance import UNGUIDED, Guidance
from pipelines.ct.limits import POOR_FIT, Refusal, check_gaps, is_cut_short
from pipelines.ct.locator import Detection, find_scapulae
from pipelines.ct.models import CtModels
from pipelines.ct.sampling import Scan, corners
from pipelines.ct.shoulder import measure_shoulder
from pipelines.findings import Declined, Finding, Frame, Reason, Thresholds
from pipelines.images import Volume

LEAST_AGREEMENT = 0.5
# About a fifth of a scapula. With less, a refusal is no evidence that the scan shows a shoulder.
CONVINCING_VOXELS = 200


def measure_ct(
    volume: Volume,
    models: CtModels,
    thresholds: Thresholds,
    with_voxel_labels: bool = True,
    guidance: Guidance = UNGUIDED,
) -> list[Finding]:
    findings: list[Finding] = []
    reason = Reason("no_shoulder", "No scapula was found in the scan.")
    more_may_come = False
    for detection in _detections(volume, models, guidance):
        frame, convincing = detection.frame, detection.support >= CONVINCING_VOXELS
        try:
            check_gaps(volume, frame)
            if not _holds_notch(volume, frame):
                reason = Reason("no_shoulder", "The scan holds part of a scapula, but not the shoulder.")
                more_may_come |= is_cut_short(volume, frame, [reason])
            elif detection.agreement < LEAST_AGREEMENT:
                raise Refusal(POOR_FIT)
            else:
                finding = measure_shoulder(volume, frame, models, thresholds, with_voxel_labels, guidance)
                missing = (value.reason for value in finding.values if value.measurement.main)
                findings.append(replace(finding, cut_short=is_cut_short(volume, finding.frame, missing)))
        except Refusal as refusal:
            if convincing:
                declined = Declined("ct", volume.source, refusal.reason, side=frame.side, models=models.ids)
                findings.append(replace(declined, cut_short=is_cut_short(volume, frame, [refusal.reason])))
    if volume.gaps:
        reason = Reason(
            reason.code, f"{reason} There are too few slices: {volume.gaps[0].description.rstrip('.')}."
        )
    return findings or [
        Declined(
            "ct", volume.source, reason, shows_shoulder=False, models=models.ids, cut_short=more_may_come
        )
    ]


def _detections(volume: Volume, models: CtModels, guidance: Guidance) -> list[Detection]:
    if guidance.frame:
        return [Detection(guidance.frame, CONVINCING_VOXELS, agreement=1.0)]
    found = find_scapulae(volume, models.locator)
    return [each for each in found if guidance.side in (None, each.frame.side)]


def _holds_notch(volume: Volume, frame: Frame) -> bool:
    around = frame.to_patient(corners(np.full(3, -8), np.full(3, 8)))
    return bool((Scan.of(volume, around).sample(torch.tensor(around).float()) > AIR_HU).any())
