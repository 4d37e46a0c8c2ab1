"""The sagittal-oblique section through the spinoglenoid notch, and the view that shows where it lies."""

import functools

import numpy as np
import torch
from torch import Tensor

from pipelines.ct.anatomy import Anatomy
from pipelines.ct.sampling import fill_plane, transform
from pipelines.findings import Frame, Plane, Points
from pipelines.images import Volume

# The ratios depend on the pixel size, so it is part of the method.
PIXEL_MM = 0.4
ANTERIOR_MM, SUPERIOR_MM = 70.0, 58.0
WIDTH_MM, HEIGHT_MM = 128.0, 160.0
_OVERVIEW_MM = np.array([[-111, -29, -105], [69, 29, 55]])


@functools.cache
def section_points(pixel_mm: float) -> Tensor:
    """Pixel centres in the scapular frame, indexed [row, column]. Every pixel size covers the same field."""
    down = pixel_mm * (0.5 + torch.arange(round(HEIGHT_MM / pixel_mm)))
    back = pixel_mm * (0.5 + torch.arange(round(WIDTH_MM / pixel_mm)))
    superior, anterior = torch.meshgrid(SUPERIOR_MM - down, ANTERIOR_MM - back, indexing="ij")
    return torch.stack([torch.zeros_like(anterior), anterior, superior], dim=-1)


def section_pixels(points_as_mm: Points, pixel_mm: float) -> Points:
    """(anterior, superior) millimetres as (column, row)."""
    return (np.array([ANTERIOR_MM, SUPERIOR_MM]) - points_as_mm) / pixel_mm - 0.5


def cut_section(volume: Volume, frame: Frame, lateral_mm: float = 0.0) -> Plane:
    points = section_points(PIXEL_MM)
    first_mm = frame.to_patient(points[0, 0].numpy() + np.array([lateral_mm, 0, 0]))
    plane = Plane(
        np.empty(points.shape[:2], np.float32), PIXEL_MM, first_mm, -frame.anterior, -frame.superior
    )
    fill_plane(plane, volume)
    return plane


def project_overview(anatomy: Anatomy) -> Plane:
    """A maximum-intensity view of the scapula from the front."""
    frame, grid = anatomy.frame, anatomy.grid
    first, last = transform(np.linalg.inv(grid.to_mm), _OVERVIEW_MM).round().astype(int).clip(0)
    hu = np.fmax.reduce(anatomy.hu[tuple(map(slice, first, last + 1))], axis=1).T[::-1]
    medial, lateral = (
        frame.to_patient(transform(grid.to_mm, np.array([index, 0, first[2] + len(hu) - 1])) * [1, 0, 1])
        for index in (first[0], first[0] + hu.shape[1] - 1)
    )
    if frame.side == "R":
        return Plane(hu[:, ::-1].copy(), grid.voxel_mm, lateral, -frame.lateral, -frame.superior)
    return Plane(hu.copy(), grid.voxel_mm, medial, frame.lateral, -frame.superior)
