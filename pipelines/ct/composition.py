"""Atrophy, fatty infiltration and secondary bone within a premorbid outline."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from pipelines.findings import Mask, Ratios, Thresholds, Tissues


def largest_island(mask: Mask) -> Mask:
    """The largest 4-connected piece once holes are filled."""
    result = np.zeros_like(mask)
    if mask.any():
        box = ndimage.find_objects(mask.view(np.uint8))[0]
        islands, _ = ndimage.label(ndimage.binary_fill_holes(mask[box]))
        result[box] = islands == 1 + np.bincount(islands.ravel())[1:].argmax()
    return result


def classify_tissues(hu: NDArray[np.float32], premorbid: Mask, thresholds: Thresholds) -> Tissues:
    remaining = largest_island(premorbid & (hu >= thresholds.fat_below_hu)) & premorbid
    return Tissues(
        premorbid=premorbid,
        remaining=remaining,
        fat=remaining & (hu < thresholds.fat_below_hu),
        bone=remaining & (hu > thresholds.bone_above_hu),
    )


def tissue_ratios(tissues: Tissues) -> Ratios:
    total = int(tissues.premorbid.sum())
    return Ratios(
        atrophy=(total - int(tissues.remaining.sum())) / total,
        fatty_infiltration=int(tissues.fat.sum()) / total,
        secondary_bone=int(tissues.bone.sum()) / total,
    )
