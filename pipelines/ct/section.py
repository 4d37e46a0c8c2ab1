"""The sagittal-oblique section through the spinoglenoid notch, and the view that shows where it lies."""

import functools

import numpy as np
import torch
from torch import Tensor

from pipelines.ct.sampling import Grid, Scan, fill_plane
from pipelines.findings import Frame, Plane, Points
from pipelines.images import Volume

# The ratios depend on the pixel size, so it is part of the method.
PIXEL_MM = 0.4
ANTERIOR_MM, SUPERIOR_MM = 70.0, 58.0
WIDTH_MM, HEIGHT_MM = 128.0, 160.0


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


def project_overview(scan: Scan, frame: Frame) -> Plane:
    """A maximum-intensity view of the scapula from the front."""
    grid = Grid((-110.0, -30.0, -105.0), (144, 48, 128), 1.25)
    values = scan.on_grid(grid, frame).nan_to_num(-torch.inf).amax(dim=1)
    hu = values.nan_to_num(neginf=torch.nan).T.flip(0).cpu().numpy()
    top_medial, top_lateral = grid.corners()[[1, 5]] * [1, 0, 1]
    if frame.side == "R":
        return Plane(
            hu[:, ::-1].copy(), grid.voxel_mm, frame.to_patient(top_lateral), -frame.lateral, -frame.superior
        )
    return Plane(hu, grid.voxel_mm, frame.to_patient(top_medial), frame.lateral, -frame.superior)
