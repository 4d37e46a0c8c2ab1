"""Shapes as depths: the distance below a surface, negative outside."""

import numpy as np
from scipy import ndimage

from pipelines.ct.anatomy import bounding_box
from pipelines.findings import Mask, Points
from training.demo.mean_shoulder import GRID
from training.fields import Floats, signed_depth

FAR_MM = 24


def depth(mask: Mask, smoothing_mm: float = 0.6) -> Floats:
    """For a 2D or 3D mask with 1 mm cells. Depths are exact as far as `FAR_MM` outside it."""
    [tight] = ndimage.find_objects(mask.view(np.uint8))
    box = tuple(slice(max(0, side.start - FAR_MM), side.stop + FAR_MM) for side in tight)
    result = np.full(mask.shape, -FAR_MM, np.float32)
    result[box] = signed_depth(mask[box], smoothing_mm)
    return result.clip(min=-FAR_MM)


def positions(mask: Mask) -> Points:
    return np.argwhere(mask) + np.array(GRID.first_mm)


def solid(surface_mm: Points) -> Mask:
    """What densely sampled points enclose. A shape that leaves the grid is filled slice by slice."""
    cells = np.rint(surface_mm - GRID.first_mm).astype(int)
    cells = cells[((cells >= 0) & (cells < GRID.shape)).all(axis=1)]
    mask = np.zeros(GRID.shape, bool)
    mask[tuple(cells.T)] = True
    box = bounding_box(mask)
    # Random samples leave pinholes, which a thicker shell stops.
    shell = ndimage.binary_dilation(np.pad(mask[box], 1))
    mask[box] |= ndimage.binary_erosion(ndimage.binary_fill_holes(shell))[1:-1, 1:-1, 1:-1]
    cut = [axis for axis in range(3) if mask.take([0, -1], axis).any()]
    for axis in cut:
        for plane in np.moveaxis(mask[box], axis, 0):
            plane[:] = ndimage.binary_fill_holes(plane)
    return mask
