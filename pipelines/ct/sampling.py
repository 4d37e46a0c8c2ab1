"""Linear interpolation of a CT at any points in the patient."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from pipelines.findings import Frame, Points
from pipelines.images import NO_DATA, Volume

_SLAB = 2


@dataclass(frozen=True)
class Grid:
    """Voxels of one size, from `first_mm` on along three axes."""

    first_mm: tuple[float, float, float]
    shape: tuple[int, int, int]
    voxel_mm: float

    @staticmethod
    def of(settings: Mapping[str, Any]) -> "Grid":
        return Grid(tuple(settings["first_mm"]), tuple(settings["shape"]), settings["voxel_mm"])

    @property
    def to_mm(self) -> Points:
        """The affine from indices to the grid's own millimetres."""
        affine = np.diag([self.voxel_mm] * 3 + [1.0])
        affine[:3, 3] = self.first_mm
        return affine

    def corners(self) -> Points:
        return transform(self.to_mm, corners(np.zeros(3), np.array(self.shape) - 1))

    def points(self) -> Tensor:
        steps = [a + self.voxel_mm * torch.arange(n) for a, n in zip(self.first_mm, self.shape, strict=True)]
        return torch.stack(torch.meshgrid(*steps, indexing="ij"), dim=-1)

    def coarser(self, factor: float) -> "Grid":
        x, y, z = (first + (factor - 1) / 2 * self.voxel_mm for first in self.first_mm)
        i, j, k = (int(count / factor) for count in self.shape)
        return Grid((x, y, z), (i, j, k), self.voxel_mm * factor)


def corners(low: Points, high: Points) -> Points:
    return np.array(list(itertools.product(*zip(low, high, strict=True))), dtype=float)


def transform(affine: NDArray[np.floating], points: NDArray[np.number]) -> Points:
    return np.asarray(points @ affine[:3, :3].T + affine[:3, 3], np.float64)


def in_frame(frame: Frame, points_mm: Tensor) -> Tensor:
    return (points_mm - points_mm.new_tensor(frame.notch_mm)) @ points_mm.new_tensor(frame.axes.T)


def in_patient(frame: Frame, points_las_mm: Tensor) -> Tensor:
    return points_las_mm @ points_las_mm.new_tensor(frame.axes) + points_las_mm.new_tensor(frame.notch_mm)


@dataclass(frozen=True, eq=False)
class Scan:
    """Part of a volume as a tensor, with NaN where there is no data and in a border all round."""

    values: Tensor
    to_patient: Points

    @staticmethod
    def of(
        volume: Volume,
        around_mm: Points | None = None,
        voxel_mm: float = 0.0,
        device: torch.device | None = None,
    ) -> "Scan":
        """The part that holds the points `around_mm`, averaged to voxels of about `voxel_mm` at most."""
        low, high = np.zeros(3, int), np.array(volume.hu.shape)
        block = np.clip((voxel_mm / volume.spacing_mm + 0.25).astype(int), 1, high)
        if around_mm is not None:
            indices = transform(np.linalg.inv(volume.to_patient), around_mm)
            low = np.clip(indices.min(axis=0).astype(int) - 2 * block, 0, high - block)
            high = np.clip(indices.max(axis=0).astype(int) + 3 * block, low + block, high)
        shape = (high - low) // block
        part = volume.hu[tuple(map(slice, low, low + shape * block))]
        values = torch.full((shape + 2).tolist(), torch.nan, device=device)
        for first in range(0, shape[0], _SLAB):
            slab = torch.from_numpy(part[first * block[0] : (first + _SLAB) * block[0]].astype(np.float32))
            slab = functional.threshold(slab.to(device), NO_DATA, torch.nan, inplace=True)
            # An axis at a time, the outermost first, is several times faster than pooling.
            for axis in np.flatnonzero(block > 1).tolist():
                slab = slab.unflatten(axis, (-1, int(block[axis]))).mean(dim=axis + 1)
            values[1 + first : 1 + first + len(slab), 1:-1, 1:-1] = slab
        to_volume = np.diag([*block, 1.0])
        to_volume[:3, 3] = low + (block - 1) / 2 - block
        return Scan(values, volume.to_patient @ to_volume)

    def points(self) -> Tensor:
        """Where the voxels lie in the patient."""
        slices, rows, columns = self.values.shape
        affine = torch.tensor(self.to_patient[:3], dtype=torch.float32)
        return Grid((0, 0, 0), (slices, rows, columns), 1.0).points() @ affine[:, :3].T + affine[:, 3]

    def sample(self, points_mm: Tensor) -> Tensor:
        """Values at an array of points of any shape (..., 3)."""
        to_unit = np.diag([*(2 / (np.array(self.values.shape) - 1)), 1.0])
        to_unit[:3, 3] = -1
        affine = self.values.new_tensor((to_unit @ np.linalg.inv(self.to_patient))[[2, 1, 0]])
        unit = torch.addmm(affine[:, 3], points_mm.to(self.values.device).reshape(-1, 3), affine[:, :3].T)
        values = functional.grid_sample(
            self.values[None, None], unit[None, None, None], padding_mode="border", align_corners=True
        )
        return values.reshape(points_mm.shape[:-1])
