"""Smooth fields that the simulations share."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from pipelines.findings import Mask, Points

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


def signed_depth(mask: Mask, smoothing: float) -> Floats:
    """How many voxels inside the mask's smoothed surface each voxel lies, negative outside."""
    inside, outside = (ndimage.distance_transform_edt(part).astype(np.float32) for part in (mask, ~mask))
    return ndimage.gaussian_filter(np.where(mask, inside - 0.5, 0.5 - outside), smoothing)
