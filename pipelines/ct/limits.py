"""The scans that the method does not hold for, and those that it holds for with a caution."""

import numpy as np

from pipelines.ct.sampling import corners, transform
from pipelines.findings import Frame
from pipelines.images import ADULT_YEARS, Volume

THICKEST_MM = 4.0
WIDEST_PIXEL_MM = 1.45
THIN_MM = 1.25
USUAL_KVP = (110, 140)
_TOLERANCE_MM = 0.01
_SHOULDER_MM = corners(np.array([-50, -30, -80]), np.array([45, 40, 35]))


def refusal(volume: Volume) -> str | None:
    if volume.age_years is not None and volume.age_years < ADULT_YEARS:
        return "The patient is a child, and the method holds only for adults."
    if volume.slice_mm > THICKEST_MM + _TOLERANCE_MM:
        return f"The slices are {volume.slice_mm:.3g} mm thick or apart; at most {THICKEST_MM:g} mm can be measured."
    pixel_mm = volume.spacing_mm[1:].max()
    if pixel_mm > WIDEST_PIXEL_MM + _TOLERANCE_MM:
        return f"The pixels are {pixel_mm:.3g} mm wide; at most {WIDEST_PIXEL_MM:g} mm can be measured."
    return None


def gap_in_shoulder(volume: Volume, frame: Frame) -> str | None:
    slices = transform(np.linalg.inv(volume.to_patient), frame.to_patient(_SHOULDER_MM))[:, 0]
    for gap in volume.gaps:
        if gap.first_slice <= slices.max() and gap.last_slice >= slices.min():
            return f"Slices through the shoulder are missing: {gap.description.rstrip('.')}."
    return None


def scan_cautions(volume: Volume) -> list[str]:
    cautions = list(volume.cautions)
    if volume.slice_mm > THIN_MM + _TOLERANCE_MM:
        cautions.append(
            f"Slices of {volume.slice_mm:.3g} mm blur fine streaks of fat; the margins are wider for it."
        )
    if volume.kvp is not None and not USUAL_KVP[0] <= volume.kvp <= USUAL_KVP[1]:
        cautions.append(
            f"Scanned at {volume.kvp:g} kV, which shifts fat and bone against the fixed HU thresholds."
        )
    return cautions
