"""Atrophy, fatty infiltration and secondary bone within a premorbid outline."""

from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.findings import Mask, Plane, Ratios, Thresholds, Tissues

# The blurred edges of bone and of neighbouring muscles pass for muscle within these distances.
BY_OUTLINE_MM, BY_BONE_MM = 1.0, 1.7
# Fascia is darker than this share of the way from the fat threshold to the muscle's median.
PLAINLY_MUSCLE = 0.3
# A speck never counts. Small pieces count only if together they are more than the fossa's vessels.
SPECK_MM2, VESSELS_MM2 = 2.0, 20.0
CLOSING_RADIUS_MM = 12.0
# By the envelope's share of fat that is open to its surface: half the width of the widest lobule there.
OPEN_FAT_SHARES, LOBULE_RADII_MM = (0.05, 0.25), (0.0, 2.5)


def largest_island(mask: Mask) -> Mask:
    """The largest 4-connected piece once holes are filled."""
    result = np.zeros_like(mask)
    if mask.any():
        islands = _pieces(_filled(mask[box := _box(mask)]))
        result[box] = islands == 1 + np.bincount(islands.ravel())[1:].argmax()
    return result


def within_distance(mask: Mask, distance_mm: float, pixel_mm: float) -> Mask:
    """A mask with all that lies this near to it. Only a small disc is quicker than a map of distances."""
    if (reach := int(distance_mm / pixel_mm) + 1) > 8:
        return _distances_px(mask) * pixel_mm <= distance_mm
    disc = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1].astype(np.float32)) * pixel_mm
    return cv2.dilate(mask.view(np.uint8), (disc <= distance_mm).view(np.uint8)).view(bool)


def _distances_px(mask: Mask) -> NDArray[np.float32]:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def envelope(section: Plane, premorbid: Mask, solid: Mask, thresholds: Thresholds) -> Mask:
    """All the pieces of a muscle, with the fat between them. `solid` is what is not fat in the outline."""
    within = partial(within_distance, pixel_mm=section.pixel_mm)

    def larger_pieces(mask: Mask, least_mm2: float = np.inf) -> Mask:
        """The largest is always among them."""
        areas_mm2 = np.bincount((pieces := _pieces(mask)).ravel())[1:] * section.pixel_mm**2
        return np.append(False, areas_mm2 >= min(least_mm2, areas_mm2.max(initial=0)))[pieces]

    if not solid.any():
        return solid
    box, room = _box(premorbid, margin=5), 1
    hu, inside, own = np.pad(section.hu[box], room), np.pad(premorbid[box], room), np.pad(solid[box], room)
    dense = hu > thresholds.bone_above_hu
    if not (clear := own & ~within(~inside, BY_OUTLINE_MM) & ~within(dense, BY_BONE_MM)).any():
        return largest_island(solid)
    least_hu = np.interp(PLAINLY_MUSCLE, (0, 1), (thresholds.fat_below_hu, float(np.median(hu[clear]))))
    cores, pieces = larger_pieces(clear & (hu >= least_hu), SPECK_MM2), _pieces(own)
    muscle = np.isin(pieces, pieces[cores]) | larger_pieces(own)
    large = larger_pieces(muscle, VESSELS_MM2)
    if np.count_nonzero(muscle & ~large) * section.pixel_mm**2 < VESSELS_MM2:
        muscle = large
    plain = muscle & within(cores, BY_OUTLINE_MM)
    closed = _filled(_closed(plain, section.pixel_mm))
    # Marbling reaches a muscle's surface too, so fat there is atrophy only where it is wider than within.
    if (open_fat := closed & ~_filled(own)).any():
        most_mm = float(np.interp(open_fat[closed].mean(), OPEN_FAT_SHARES, LOBULE_RADII_MM))
        radius_mm = min(
            most_mm, float(np.quantile(_distances_px(own)[closed & ~own] * section.pixel_mm, 0.9))
        )
        wide = ~within(closed | ~inside, radius_mm)
        closed |= ~within(wide, radius_mm + section.pixel_mm)
    result = np.zeros_like(solid)
    result[box] = (closed | muscle)[room:-room, room:-room]
    return result


def _closed(mask: Mask, pixel_mm: float) -> Mask:
    """With all that a disc of `CLOSING_RADIUS_MM` cannot reach from outside."""
    box, room, result = _box(mask), round(CLOSING_RADIUS_MM / pixel_mm) + 2, mask.copy()
    centres = ~within_distance(np.pad(mask[box], room), CLOSING_RADIUS_MM, pixel_mm)
    result[box] |= ~within_distance(centres, CLOSING_RADIUS_MM, pixel_mm)[room:-room, room:-room]
    return result


def _box(mask: Mask, margin: int = 0) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]


def _pieces(mask: Mask) -> NDArray[np.int32]:
    return np.asarray(cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[1], np.int32)


def _filled(mask: Mask) -> Mask:
    spaces = _pieces(np.pad(~mask, 1, constant_values=True))
    return (spaces != spaces[0, 0])[1:-1, 1:-1]


def classify_tissues(
    section: Plane, premorbid: Mask, thresholds: Thresholds, contrast: Mask | None = None
) -> Tissues:
    """Pixels of `contrast` count as nothing. Each joins or parts islands as its nearest tissue would."""
    hu, counted = section.hu, premorbid if contrast is None else premorbid & ~contrast
    solid = counted & (hu >= thresholds.fat_below_hu)
    if (left_out := premorbid & ~counted).any():
        to_solid, to_fat = (
            cv2.distanceTransform((~tissue).view(np.uint8), cv2.DIST_L2, 3)
            for tissue in (solid, counted & ~solid)
        )
        solid |= left_out & (to_solid < to_fat)
    if thresholds.remaining_muscle == "envelope":
        remaining = counted & envelope(section, premorbid, solid, thresholds)
    else:
        remaining = counted & largest_island(solid)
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
