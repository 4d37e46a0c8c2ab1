"""Scales a model's 90% intervals to the errors that it was seen to make, and stores them with its weights."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.catalogue.ct import FAT_FRACTION, FAT_FRACTION_3D, RATIOS
from pipelines.catalogue.measurement import Measurement
from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, ACROMION_INDEX, CSA
from pipelines.ct.bone_angles import ON_BONES
from pipelines.networks.store import LIMITS, settings_of, update_settings
from training.rebuild.provenance import provenance
from training.report.scores import TRAINED, Score, as_served, grouped

ENOUGH_PATIENTS = 30
STORED_WITH = {
    "ct_outliner": (*RATIOS, FAT_FRACTION),
    "ct_segmenter": (FAT_FRACTION_3D,),
    "ct_glenoid": ON_BONES,
    "radiograph_landmarks": (CSA, ACROMION_INDEX, ACROMIOHUMERAL_DISTANCE),
}
_COVERAGE = 0.9
# Labels cannot show every error: not what thick slices hide, nor what the beam's angle changes.
_NARROWEST = 0.5


def needed_scale(scores: Sequence[Score]) -> float:
    """A few patients can show that an interval is too narrow, but not that it is too wide."""
    shares = [each.error / each.margin for each in scores if each.margin]
    # The conformal quantile, which allows for the sample's size.
    needed = np.quantile(shares, min(1, _COVERAGE * (1 + 1 / len(shares))), method="inverted_cdf")
    is_enough = len({each.case.patient for each in scores}) >= ENOUGH_PATIENTS
    return max(float(needed), _NARROWEST if is_enough else 1.0)


def refit_intervals(model: Path, scores: Sequence[Score], seed: int) -> list[str]:
    """Returns a line for each interval."""
    served = (each for each in scores if each.reader == as_served(TRAINED))
    known = (each for each in served if each.margin and np.isfinite(each.error))
    by_row = grouped(known, lambda each: each.quantity.measurement)
    limits = settings_of(model).get(LIMITS, {})
    scales = {row: needed_scale(by_row[row]) for row in STORED_WITH.get(model.name, ()) if row in by_row}
    for row, scale in scales.items():
        _scale(limits, row, scale)
    if scales:
        update_settings(model, {LIMITS: limits}, provenance(seed))
    return [
        f"{row.label}: the interval is now {scale:.2f} times as wide (n = {len(by_row[row])})."
        for row, scale in scales.items()
    ]


def _scale(limits: dict[str, Any], row: Measurement, scale: float) -> None:
    if row in ON_BONES:
        steps = row.unit.scale * 10**row.decimals  # A report must not round it down.
        limits["uncertainty"][row.key] = (
            math.ceil(round(steps * scale * limits["uncertainty"][row.key], 6)) / steps
        )
    elif row is ACROMIOHUMERAL_DISTANCE:
        limits["gap_error_per_spread"] *= scale
    elif row in (CSA, ACROMION_INDEX):
        per_spread, per_degree, from_deg = limits[key := "csa_error" if row is CSA else "index_error"]
        # Labels on the same image cannot show the error from an oblique beam, so that term never shrinks.
        limits[key] = [scale * per_spread, max(scale, 1) * per_degree, from_deg]
    else:
        scales = limits.setdefault("interval_scales", {})
        scales[row.key] = round(scale * scales.get(row.key, 1), 3)
