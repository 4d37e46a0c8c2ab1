"""Limits on decoded size, checked from a file's header before anything is allocated."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipelines.errors import InputError, UnsuitableError

MAX_PIXELS = 8192 * 8192
MAX_VOXELS = 8192 * 512 * 512
MAX_INFLATED_BYTES = 2**30
# The widest scanners reconstruct about 900 mm, and a table travels about 2 m.
WIDEST_SCAN_MM, LONGEST_SCAN_MM = 1100, 3000
# A scan that is both finer and narrower than this has its size in centimetres or metres.
FINEST_VOXEL_MM, NARROWEST_SCAN_MM = 0.15, 80


def check_size(rows: int, columns: int, slices: int = 1) -> None:
    if rows * columns > MAX_PIXELS:
        raise InputError(f"An image of {columns} × {rows} pixels is past the limit of {MAX_PIXELS:,} pixels.")
    if rows * columns * slices > MAX_VOXELS:
        raise InputError(
            f"A scan of {columns} × {rows} × {slices} voxels is past the limit of {MAX_VOXELS:,} voxels."
        )


def check_extent(shape: Sequence[int], to_patient: NDArray) -> None:
    """The search for the scapulae takes time and memory by the millimetre, whatever the number of voxels."""
    voxel_mm = np.linalg.norm(to_patient[:3, :3], axis=0)
    _, middle_mm, longest_mm = np.sort(voxel_mm * shape)
    too_small = voxel_mm.min() < FINEST_VOXEL_MM and middle_mm < NARROWEST_SCAN_MM
    if too_small or middle_mm > WIDEST_SCAN_MM or longest_mm > LONGEST_SCAN_MM:
        voxel = " × ".join(f"{size:.3g}" for size in voxel_mm[::-1])
        raise UnsuitableError(
            f"With voxels of {voxel} mm the scan would measure {middle_mm / 1000:.2g} by "
            f"{longest_mm / 1000:.2g} m, so its pixel spacing, slice positions or units must be wrong."
        )
