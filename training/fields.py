"""What the simulations share: smooth fields, and the positions of pixels and voxels."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from pipelines.ct.sampling import Scan, in_frame, transform
from pipelines.findings import Frame, Mask, Points
from pipelines.images import NO_DATA, Volume

Floats = NDArray[np.float32]


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], cell_px: float) -> Floats:
    """Noise of about unit variance that changes over `cell_px` pixels."""
    cells = rng.standard_normal([int(size / cell_px) + 2 for size in shape], dtype=np.float32)
    return cv2.resize(cells, shape[::-1], interpolation=cv2.INTER_CUBIC) * 1.15


def pixel_positions(affine: Points, size: int) -> tuple[Floats, Floats]:
    """Where a 3 × 3 affine puts each pixel of a square: x and y."""
    steps = np.arange(size, dtype=np.float32)
    x, y = (a * steps + b * steps[:, None] + c for a, b, c in affine[:2].tolist())
    return x, y


def voxel_positions(volume: Volume, frame: Frame) -> Tensor:
    """Where each voxel lies in the frame."""
    return in_frame(frame, Scan.of(volume).points()[1:-1, 1:-1, 1:-1])


def voxels_around(volume: Volume, points_mm: Points) -> tuple[tuple[slice, ...], NDArray[np.int_]]:
    """The box of the scan that holds some points in LPS, and the indices of each voxel in it."""
    reached = transform(np.linalg.inv(volume.to_patient), points_mm).astype(int).clip(0)
    box = tuple(map(slice, reached.min(axis=0), reached.max(axis=0) + 1))
    return box, reached.min(axis=0) + np.moveaxis(np.indices(volume.hu[box].shape), 0, -1)


def with_values(volume: Volume, hu: NDArray, where: tuple[slice, ...] | Mask = ()) -> Volume:
    """A copy with new values, by default everywhere. A voxel without data stays so."""
    changed = volume.hu.copy()
    changed[where] = np.where(changed[where] == NO_DATA, NO_DATA, hu.round())
    return replace(volume, hu=changed)


def signed_depth(mask: Mask, smoothing: float) -> Floats:
    """How many voxels inside the mask's smoothed surface each voxel lies, negative outside."""
    inside, outside = (ndimage.distance_transform_edt(part).astype(np.float32) for part in (mask, ~mask))
    return ndimage.gaussian_filter(np.where(mask, inside - 0.5, 0.5 - outside), smoothing)
