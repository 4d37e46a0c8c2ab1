"""Bones as clouds of points, which can be bent, posed and projected at any angle."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from pipelines.ct.sampling import Grid
from pipelines.findings import Mask, Points
from training.fields import Floats

POINT_MM = 0.62


@dataclass(frozen=True, eq=False)
class BoneCloud:
    """One point per cube of `POINT_MM`, with its depth under the surface and the CT's value there."""

    points_mm: Floats
    depth_mm: Floats
    hu: Floats

    def moved(self, points_mm: Points) -> "BoneCloud":
        return replace(self, points_mm=points_mm.astype(np.float32))

    def where(self, keep: Mask) -> "BoneCloud":
        return BoneCloud(self.points_mm[keep], self.depth_mm[keep], self.hu[keep])

    @property
    def surface_mm(self) -> Floats:
        return self.points_mm[self.depth_mm < 0.3]


def fill(depth_mm: Floats, hu: Floats, grid: Grid) -> BoneCloud:
    """Scatter points through the bone. They are jittered, because a regular grid projects with moiré."""
    step = POINT_MM / grid.voxel_mm
    nearest = np.ix_(*(np.rint(np.arange(0, size - 1, step)).astype(int) for size in depth_mm.shape))
    cells = np.argwhere((depth_mm > -grid.voxel_mm)[nearest])
    indices = (cells + np.random.default_rng(0).uniform(-0.5, 0.5, cells.shape)) * step
    depth, values = (ndimage.map_coordinates(each, indices.T, order=1) for each in (depth_mm, hu))
    points_mm = np.add(grid.first_mm, indices * grid.voxel_mm).astype(np.float32)
    return BoneCloud(points_mm, depth, values).where(depth > 0)
