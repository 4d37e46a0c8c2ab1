"""Atrophy, fatty infiltration and secondary bone within a premorbid outline."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.findings import Mask, Ratios, Thresholds, Tissues


def largest_island(mask: Mask) -> Mask:
    """The largest 4-connected piece once holes are filled."""
    result = np.zeros_like(mask)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if width:
        box = np.s_[top : top + height, left : left + width]
        _, spaces = cv2.connectedComponents(
            np.pad(~mask[box], 1, constant_values=True).view(np.uint8), connectivity=4
        )
        _, islands = cv2.connectedComponents(
            (spaces != spaces[0, 0])[1:-1, 1:-1].astype(np.uint8), connectivity=4
        )
        result[box] = islands == 1 + np.bincount(islands.ravel())[1:].argmax()
    return result


def envelope(muscle: Mask) -> Mask:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (21, 21))
    return largest_island(cv2.morphologyEx(muscle.view(np.uint8), cv2.MORPH_CLOSE, disc).view(bool))


def classify_tissues(
    hu: NDArray[np.float32], premorbid: Mask, thresholds: Thresholds, contrast: Mask | None = None
) -> Tissues:
    """Pixels of `contrast` count as nothing. Each joins or parts islands as its nearest tissue would."""
    counted = premorbid if contrast is None else premorbid & ~contrast
    solid = counted & (hu >= thresholds.fat_below_hu)
    if (left_out := premorbid & ~counted).any():
        to_solid, to_fat = (
            cv2.distanceTransform((~tissue).view(np.uint8), cv2.DIST_L2, 3)
            for tissue in (solid, counted & ~solid)
        )
        solid |= left_out & (to_solid < to_fat)
    rule = envelope if thresholds.remaining_muscle == "envelope" else largest_island
    remaining = rule(solid) & counted
    return Tissues(
        premorbid=premorbid,
        remaining=remaining,
        fat=remaining & (hu < thresholds.fat_below_hu),
        bone=remaining & (hu > thresholds.bone_above_hu),
        contrast=left_out,
    )


def detached_share(hu: NDArray[np.float32], tissues: Tissues, thresholds: Thresholds) -> float:
    """The share of the outline that is muscle, but counts as atrophy because fat parts it from the rest."""
    lost = hu[tissues.counted & ~tissues.remaining]
    is_muscle = (lost >= thresholds.fat_below_hu) & (lost <= thresholds.bone_above_hu)
    return int(np.count_nonzero(is_muscle)) / int(np.count_nonzero(tissues.counted))


def tissue_ratios(tissues: Tissues) -> Ratios:
    total = int(np.count_nonzero(tissues.counted))
    return Ratios(
        atrophy=(total - int(np.count_nonzero(tissues.remaining))) / total,
        fatty_infiltration=int(np.count_nonzero(tissues.fat)) / total,
        secondary_bone=int(np.count_nonzero(tissues.bone)) / total,
    )
