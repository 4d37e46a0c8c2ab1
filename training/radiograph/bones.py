"""Bones as clouds of points, which can be bent, posed and projected at any angle."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from pipelines.findings import Mask, Points

Floats = NDArray[np.float32]

POINT_MM = 0.62


@dataclass(frozen=True, eq=False)
class Bone:
    """One point per cube of `POINT_MM`, with its depth under the surface and the CT's value there."""

    points_mm: Floats
    depth_mm: Floats
    hu: Floats

    def moved(self, points_mm: Points) -> "Bone":
        return replace(self, points_mm=points_mm.astype(np.float32))

    def where(self, keep: Mask) -> "Bone":
        return Bone(self.points_mm[keep], self.depth_mm[keep], self.hu[keep])

    @property
    def surface_mm(self) -> Floats:
        return self.points_mm[self.depth_mm < 0.3]


def signed_depth(mask: Mask, voxel_mm: float, smoothing_mm: float) -> Floats:
    """Millimetres inside the mask's smoothed surface, negative outside."""
    inside, outside = (ndimage.distance_transform_edt(part).astype(np.float32) for part in (mask, ~mask))
    depth = np.where(mask, inside - 0.5, 0.5 - outside) * voxel_mm
    return ndimage.gaussian_filter(depth, smoothing_mm / voxel_mm)


def fill(depth_mm: Floats, hu: Floats, first_mm: Points, voxel_mm: float) -> Bone:
    """Scatter points through the bone. They are jittered, because a regular grid projects with moiré."""
    step = POINT_MM / voxel_mm
    nearest = np.ix_(*(np.rint(np.arange(0, size - 1, step)).astype(int) for size in depth_mm.shape))
    cells = np.argwhere((depth_mm > -voxel_mm)[nearest])
    indices = (cells + np.random.default_rng(0).uniform(-0.5, 0.5, cells.shape)) * step
    depth, values = (ndimage.map_coordinates(grid, indices.T, order=1) for grid in (depth_mm, hu))
    return Bone((first_mm + indices * voxel_mm).astype(np.float32), depth, values).where(depth > 0)
