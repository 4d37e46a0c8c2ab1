"""Contrast, fluid and a suture anchor put into the joint of a real scan.

They are of another kind than training paints: the recesses are tubes that run on from the joint, in the
scan's own voxels, and the streaks radiate from the metal within its slices.
"""

from functools import partial

import numpy as np
from scipy import ndimage

from pipelines.findings import Frame, Points
from pipelines.images import Volume
from training.ct.evaluation.rescans import Rescan
from training.fields import voxel_positions, with_values

HEAD_MM, HEAD_RADIUS_MM = np.array([44.0, 13.0, 1.0]), 23.5
# Each from one point of the scapular frame to another, with its radius.
RECESSES_MM = {
    "subscapular": ([24, 28, 0], [-8, 25, -6], 6.5),
    "axillary": ([30, 18, -24], [30, 2, -24], 7.0),
    "posterior": ([26, -8, -4], [2, -8, -10], 3.5),
    "subacromial": ([40, 6, 28], [-3, 4, 25], 3.0),
}


def _distance_to_segment(points: Points, start: Points, end: Points) -> Points:
    along = ((points - start) @ (end - start) / np.sum((end - start) ** 2)).clip(0, 1)
    return np.linalg.norm(points - start - along[..., None] * (end - start), axis=-1)


def with_filled_joint(volume: Volume, frame: Frame, fluid_hu: float, size: float = 1.0) -> Volume:
    """An arthrogram, or at about 10 HU an effusion. `size` scales the recesses and the head's coat."""
    points = voxel_positions(volume, frame).numpy()
    near = (np.abs(points - [22, 10, 0]) < 58).all(axis=-1) & (np.abs(volume.hu.astype(int)) < 150)
    points = points[near]
    from_head = np.linalg.norm(points - HEAD_MM, axis=-1) - HEAD_RADIUS_MM
    filled = (from_head > 0) & (from_head < 3 * size)
    for start, end, radius_mm in RECESSES_MM.values():
        filled |= _distance_to_segment(points, np.array(start), np.array(end)) < radius_mm * size
    share = np.zeros(volume.hu.shape, np.float32)
    share[near] = filled
    share = ndimage.gaussian_filter(share, np.array([0.3 * volume.slice_mm, 0.5, 0.5]) / volume.spacing_mm)
    return with_values(volume, volume.hu + share * (fluid_hu - volume.hu) * (volume.hu < max(150, fluid_hu)))


def with_anchor(volume: Volume, frame: Frame, place_mm: Points, streak_hu: float) -> Volume:
    """A metal screw of 5 by 14 mm. Its streaks have the amplitude `streak_hu` at 30 mm, and fade beyond."""
    offsets = (voxel_positions(volume, frame).numpy() - place_mm) @ frame.axes
    across, height = np.hypot(offsets[..., 0], offsets[..., 1]), np.abs(offsets[..., 2])
    angle = np.arctan2(offsets[..., 1], offsets[..., 0])
    streaks = (np.sin(19 * angle) + np.sin(32 * angle + 1)) / 2 * 30 / across.clip(min=10) * (height < 7)
    return with_values(volume, np.where((across < 2.5) & (height < 7), 3071, volume.hu + streak_hu * streaks))


JOINTS: dict[str, Rescan] = {
    "arthrogram, 400 HU": partial(with_filled_joint, fluid_hu=400),
    "arthrogram, 900 HU, small": partial(with_filled_joint, fluid_hu=900, size=0.7),
    "arthrogram, 1800 HU, large": partial(with_filled_joint, fluid_hu=1800, size=1.3),
    "effusion": partial(with_filled_joint, fluid_hu=10, size=1.3),
    "anchor, faint streaks": partial(with_anchor, place_mm=np.array([52, 13, 14]), streak_hu=40),
    "anchor, strong streaks": partial(with_anchor, place_mm=np.array([22, 14, -12]), streak_hu=200),
}
