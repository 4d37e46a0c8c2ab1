"""A CT in, a finding for each shoulder out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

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
NO_SCAPULA = Reason("no_shoulder", "No scapula was found in the scan.")
PART_ONLY = Reason("no_shoulder", "The scan holds part of a scapula, but not the shoulder.")


def measure_ct(
    volume: Volume,
    models: CtModels,
    thresholds: Thresholds,
    with_voxel_labels: bool = True,
    guidance: Guidance = UNGUIDED,
) -> list[Finding]:
    def declined(reason: Reason, **more: Any) -> Declined:
        return Declined("ct", volume.source, reason, models=models.ids, **more)

    def examine(detection: Detection) -> Finding | None:
        frame = detection.frame
        try:
            check_gaps(volume, frame)
            if not _holds_notch(volume, frame):
                return declined(
                    PART_ONLY, shows_shoulder=False, cut_short=is_cut_short(volume, frame, [PART_ONLY])
                )
            if detection.agreement < LEAST_AGREEMENT:
                raise Refusal(POOR_FIT)
            finding = measure_shoulder(volume, frame, models, thresholds, with_voxel_labels, guidance)
        except Refusal as refusal:
            if detection.support < CONVINCING_VOXELS:
                return None
            return declined(
                refusal.reason, side=frame.side, cut_short=is_cut_short(volume, frame, [refusal.reason])
            )
        missing = (value.reason for value in finding.values if value.measurement.main)
        return replace(finding, cut_short=is_cut_short(volume, finding.frame, missing))

    detections = _detections(volume, models, guidance)
    # Much of a shoulder's work keeps only one core busy, so two are measured side by side.
    with ThreadPoolExecutor() as pool:
        side_by_side = len(detections) > 1 and torch.get_num_threads() > 1
        found = list(filter(None, (pool.map if side_by_side else map)(examine, detections)))
    if findings := [each for each in found if each.shows_shoulder]:
        return findings
    reason = PART_ONLY if found else NO_SCAPULA
    if volume.gaps:
        reason = Reason(
            reason.code, f"{reason} There are too few slices: {volume.gaps[0].description.rstrip('.')}."
        )
    more_may_come = any(isinstance(each, Declined) and each.cut_short for each in found)
    return [declined(reason, shows_shoulder=False, cut_short=more_may_come)]


def _detections(volume: Volume, models: CtModels, guidance: Guidance) -> list[Detection]:
    if guidance.frame:
        return [Detection(guidance.frame, CONVINCING_VOXELS, agreement=1.0)]
    found = find_scapulae(volume, models.locator)
    return [each for each in found if guidance.side in (None, each.frame.side)]


def _holds_notch(volume: Volume, frame: Frame) -> bool:
    around = frame.to_patient(corners(np.full(3, -8), np.full(3, 8)))
    return bool((Scan.of(volume, around).sample(torch.tensor(around).float()) > AIR_HU).any())
