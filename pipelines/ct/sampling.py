"""Linear interpolation of a CT at any points in the patient."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from pipelines.findings import Frame, Plane, Points
from pipelines.images import NO_DATA, Volume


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
        return _lattice(self.to_mm, self.shape).movedim(0, -1)

    def coarser(self, factor: float) -> "Grid":
        x, y, z = (first + (factor - 1) / 2 * self.voxel_mm for first in self.first_mm)
        i, j, k = (int(count / factor) for count in self.shape)
        return Grid((x, y, z), (i, j, k), self.voxel_mm * factor)


def corners(low: Points, high: Points) -> Points:
    return np.array(list(itertools.product(*zip(low, high, strict=True))), dtype=float)


def transform(affine: NDArray[np.floating], points: NDArray[np.number]) -> Points:
    return np.asarray(points @ affine[:3, :3].T + affine[:3, 3], np.float64)


def _lattice(affine: Points, shape: Sequence[int], device: torch.device | None = None) -> Tensor:
    """Every index of an array through an affine, as three arrays of coordinates."""
    *steps, first = torch.tensor(affine[:3].T, dtype=torch.float32, device=device)[..., None]
    i, j, k = (torch.arange(n, device=device) * step for n, step in zip(shape, steps, strict=True))
    return (first + i)[..., None, None] + (j[..., None] + k[:, None])[:, None]


def block_affine(first: NDArray, block: NDArray | int = 1) -> Points:
    """From the indices of blocks of voxels, which begin at the voxel `first`, to those of the voxels."""
    return np.vstack([np.column_stack([block * np.eye(3), first + (block - 1) / 2]), [0, 0, 0, 1]])


def frame_affine(frame: Frame) -> Points:
    """From the frame's millimetres to the patient's."""
    return np.vstack([np.column_stack([frame.axes.T, frame.notch_mm]), [0, 0, 0, 1]])


def in_frame(frame: Frame, points_mm: Tensor) -> Tensor:
    return (points_mm - points_mm.new_tensor(frame.notch_mm)) @ points_mm.new_tensor(frame.axes.T)


def in_patient(frame: Frame, points_las_mm: Tensor) -> Tensor:
    return points_las_mm @ points_las_mm.new_tensor(frame.axes) + points_las_mm.new_tensor(frame.notch_mm)


def fill_plane(plane: Plane, volume: Volume) -> None:
    """As a `Scan` would, but from the stored voxels: the box round a slanted plane is most of a volume."""
    to_volume, hu = np.linalg.inv(volume.to_patient), volume.hu
    down, right = (to_volume[:3, :3] @ (plane.pixel_mm * step) for step in (plane.downward, plane.rightward))
    rows, columns = (np.arange(size, dtype=np.float32) for size in plane.hu.shape)
    known, index, weights = np.ones(plane.hu.shape, bool), np.zeros(plane.hu.shape, int), []
    for axis, first in enumerate(transform(to_volume, plane.first_pixel_mm).tolist()):
        place = (first + float(down[axis]) * rows)[:, None] + float(right[axis]) * columns
        known &= (place >= 0) & (place < hu.shape[axis] - 1)
        below = np.floor(place)
        index = index * hu.shape[axis] + below.astype(int)
        weights.append(place - below)
    offsets = np.tensordot([hu[0].size, hu.shape[2], 1], np.indices((2, 2, 2, 1, 1))[:3], 1)
    values = np.take(hu, index + offsets, mode="clip").astype(np.float32)
    known &= values.min(axis=(0, 1, 2)) > NO_DATA
    for weight in weights:
        values = values[0] + weight * (values[1] - values[0])
    plane.hu[:] = np.where(known, values, np.nan)


def _block_means(slices: NDArray[np.int16], shape: Sequence[int]) -> NDArray:
    """The slices' mean, shrunk to `shape`, and NaN where a voxel has no data."""
    rows = slices.reshape(len(slices), shape[0], -1, slices.shape[2]).swapaxes(1, 2)
    flat = rows.reshape(-1, shape[0] * slices.shape[2])
    # OpenCV adds without converting first.
    total = cv2.reduce(flat, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32F)
    np.copyto(total, np.nan, where=flat.min(axis=0) == NO_DATA)
    columns = total.reshape(*shape, -1)
    return functools.reduce(np.add, np.moveaxis(columns, -1, 0)) / (len(flat) * columns.shape[-1])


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
        values = np.full(shape + 2, np.nan, np.float32)
        for plane, slices in zip(values[1:-1], np.split(part, shape[0]), strict=True):
            plane[1:-1, 1:-1] = _block_means(slices, shape[1:].tolist())
        return Scan(torch.from_numpy(values).to(device), volume.to_patient @ block_affine(low - block, block))

    def points(self) -> Tensor:
        """Where the voxels lie in the patient."""
        return _lattice(self.to_patient, self.values.shape).movedim(0, -1)

    def sample(self, points_mm: Tensor) -> Tensor:
        """Values at an array of points of any shape (..., 3)."""
        affine = self.values.new_tensor(np.linalg.inv(self.to_patient)[:3])
        indices = torch.addmm(affine[:, 3:], affine[:, :3], points_mm.to(affine.device).reshape(-1, 3).T)
        return self._at(indices[:, None]).reshape(points_mm.shape[:-1])

    def on_grid(self, grid: Grid, frame: Frame | None = None) -> Tensor:
        """Values on a grid in a frame, or else in the patient."""
        return self.resampled(frame_affine(frame) @ grid.to_mm if frame else grid.to_mm, grid.shape)

    def resampled(self, to_patient: Points, shape: Sequence[int]) -> Tensor:
        indices = _lattice(np.linalg.inv(self.to_patient) @ to_patient, shape, self.values.device)
        return self._at(indices.flatten(2)).reshape(*shape)

    def _at(self, indices: Tensor) -> Tensor:
        """`indices` is (3, batch, points), and is overwritten. torch shares out a batch among its threads.

        torch interpolates in 2D several times faster than in 3D. So the slices are laid below each other as
        one image, whose second channel is the next slice.
        """
        (slices, rows, columns), (z, y, x) = self.values.shape, indices
        height, below = (slices - 1) * rows, z.clamp_(0, slices - 1).floor().clamp_(max=slices - 2)
        image = self.values.contiguous().as_strided(
            (len(z), 2, height, columns), (0, rows * columns, columns, 1)
        )
        y.clamp_(0, rows - 1).add_(below, alpha=rows).mul_(2 / (height - 1)).sub_(1)
        unit = torch.view_as_real(torch.complex(x.mul_(2 / (columns - 1)).sub_(1), y))
        pairs = functional.grid_sample(image, unit[:, None], padding_mode="border", align_corners=True)
        return torch.lerp(pairs[:, 0, 0], pairs[:, 1, 0], z.sub_(below))
