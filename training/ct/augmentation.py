"""Variations of shape, field and image quality for the 3D networks."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from pipelines.ct.sampling import Grid
from pipelines.findings import Points


def random_turn(rng: np.random.Generator, degrees: float) -> Points:
    return Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix()


def random_shape(rng: np.random.Generator) -> Points:
    """Another patient's size and proportions, as a linear map."""
    return np.diag(np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.05, 3))) + rng.normal(0, 0.025, (3, 3))


def smooth_field(channels: int, cells: int, shape: torch.Size) -> Tensor:
    coarse = torch.randn(1, channels, cells, cells, cells)
    return functional.interpolate(coarse, size=shape, mode="trilinear", align_corners=True)[0]


def sample_grid(fields: Tensor, grid: Grid, points_mm: Tensor, padding: str) -> Tensor:
    """Each of some fields on a grid, interpolated at a 3D array of points."""
    first, last = points_mm.new_tensor(grid.corners()[[0, -1]])
    unit = (2 * (points_mm - first) / (last - first) - 1).flip(-1)
    return functional.grid_sample(fields[None], unit[None], padding_mode=padding, align_corners=True)[0]


def bend(points: Tensor, amplitude_mm: float, cells: int = 4) -> Tensor:
    return points + amplitude_mm * smooth_field(3, cells, points.shape[:3]).movedim(0, -1)


def wear_glenoid(points_las_mm: Tensor, rng: np.random.Generator) -> Tensor:
    """Where to sample a healthy shoulder so that its glenoid looks worn and turned, mostly backwards."""
    lateral, anterior, superior = points_las_mm.unbind(dim=-1)
    reach = torch.exp(-((anterior - 8) ** 2 + (superior + 5) ** 2) / (2 * 26**2))
    wear = (
        rng.uniform(0, 3) - rng.uniform(-0.1, 0.35) * (anterior - 12) + rng.normal(0, 0.08) * (superior + 5)
    )
    shift = wear * reach * (lateral / 14).clamp(0, 1) * ((75 - lateral) / 40).clamp(0, 1)
    return torch.stack([lateral + shift, anterior, superior], dim=-1)


def add_fat(hu: Tensor, region: Tensor, rng: np.random.Generator) -> Tensor:
    """Turn part of the muscle within a region to fat."""
    fat = (2 * smooth_field(1, 9, hu.shape)[0] + rng.uniform(-1, 2.5)).clamp(0, 1)
    return hu.lerp(torch.tensor(rng.uniform(-110, -60)), fat * region * (hu > -60) * (hu < 120))


def degenerate(hu: Tensor, muscle: Tensor, rng: np.random.Generator) -> Tensor:
    """Mix fat evenly into a muscle, or shrink its belly from all sides, or both."""
    fat = torch.full_like(hu, rng.choice([0, rng.uniform(0.1, 0.7)], p=[0.35, 0.65]))
    if rng.random() < 0.5:
        depth = blurred(blurred(blurred(muscle.float()))) + 0.15 * smooth_field(1, 6, hu.shape)[0]
        fat = fat.maximum((6 * (rng.uniform(0.6, 1.1) - depth)).clamp(0, 1))
    return hu.lerp(torch.tensor(rng.uniform(-115, -80)), fat * muscle * (hu < 130))


def inject_contrast(hu: Tensor, points_las_mm: Tensor, bones: Tensor, rng: np.random.Generator) -> Tensor:
    """An arthrogram: an uneven coat on the humeral head, and pools in the recesses and under the acromion.
    `bones` is the share of scapula less that of humerus."""
    near_head = (points_las_mm - hu.new_tensor([40, 9, -2])).norm(dim=-1) < rng.uniform(30, 42)
    nearness = blurred(blurred((-bones).clamp(min=0))) * (1 + 0.5 * smooth_field(1, 6, hu.shape)[0])
    filled = (nearness * np.exp(rng.uniform(0.5, 3.5))).clamp(0, 1) * near_head
    for recess_mm in ([6, 25, -2], [18, 28, -4], [28, 9, -27], [18, -10, -5], [42, 5, 26]):
        if rng.random() < 0.75:
            offsets = points_las_mm - hu.new_tensor(rng.normal(recess_mm, 4))
            distance = (offsets * hu.new_tensor(np.exp(rng.normal([-0.4, 0.1, 0.1], 0.3)))).norm(dim=-1)
            filled = filled.maximum(((rng.uniform(4, 12) - distance) / 2).clamp(0, 1))
    # Mostly dilute, since that is what looks like bone.
    contrast_hu = 250 * 10 ** (rng.random() ** 2)
    return hu.maximum(hu.lerp(torch.tensor(contrast_hu), filled * (1 - bones.abs()) * (hu > -300)))


def vary_bone(hu: Tensor, bone: Tensor, rng: np.random.Generator) -> Tensor:
    """Sound bone of another patient: fatty or mottled marrow, patchy osteopenia, and a dense line such as
    the scar of a growth plate. `bone` is each voxel's share of it."""
    fatty_marrow = rng.uniform(0, 170) * (2 * bone - 1).clamp(0, 1) * ((400 - hu) / 250).clamp(0, 1)
    hu, depth = (hu - fatty_marrow).maximum(hu.clamp(max=-90)), blurred(bone)
    density = (rng.normal(-0.05, 0.2) + rng.uniform(0, 0.35) * smooth_field(1, 6, hu.shape)[0]).exp()
    hu = hu + (4 * depth).clamp(max=1) * (density - 1) * (hu - 40).clamp(min=0)
    mottling = rng.exponential(25) * smooth_field(1, int(rng.integers(5, 20)), hu.shape)[0]
    if rng.random() < 0.3:
        mottling += rng.uniform(100, 900) * (1 - 9 * smooth_field(1, 4, hu.shape)[0].abs()).clamp(min=0)
    return hu + (3 * depth - 2).clamp(min=0) * mottling


def add_streaks(hu: Tensor, offsets_mm: Tensor, rng: np.random.Generator) -> Tensor:
    """Parallel bright and dark bands in a slab, as from metal or a vein full of contrast."""
    across, height, _ = (offsets_mm @ hu.new_tensor(random_turn(rng, 90))).unbind(dim=-1)
    bands = (across * rng.uniform(0.3, 1.2) + smooth_field(1, 4, hu.shape)[0]).sin()
    return hu + rng.uniform(20, 200) * bands * (height.abs() < rng.uniform(4, 14))


def change_sharpness(hu: Tensor, rng: np.random.Generator) -> Tensor:
    """Thicker slices, or a softer or sharper kernel."""
    thicker = rng.random() < 0.4
    softer = blurred(hu, [int(rng.integers(3))] if thicker else range(3))
    return hu.lerp(softer.where(~softer.isnan(), hu), 1.0 if thicker else rng.uniform(-0.8, 0.7))


def blurred(values: Tensor, axes: Iterable[int] = range(3)) -> Tensor:
    for axis in axes:
        lines = values.movedim(axis, 0)
        padded = torch.cat([lines[:1], lines, lines[-1:]])
        values = ((padded[:-2] + lines + padded[2:]) / 3).movedim(0, axis)
    return values


def cut_field(hu: Tensor, offsets_mm: Tensor, rng: np.random.Generator, nearest_mm: float) -> Tensor:
    """End the scan at a few planes, none nearer than `nearest_mm` to where the offsets are zero."""
    for _ in range(rng.choice(4, p=[0.45, 0.25, 0.2, 0.1])):
        normal = rng.normal(size=3)
        beyond = offsets_mm @ hu.new_tensor(normal / np.linalg.norm(normal)) > nearest_mm + rng.uniform(0, 55)
        hu = hu.masked_fill(beyond, torch.nan if rng.random() < 0.8 else -1000.0)
    return hu


def rescan(hu: Tensor, rng: np.random.Generator) -> Tensor:
    """Another bone density, calibration and dose."""
    hu = hu + rng.uniform(-0.35, 0.45) * (hu - 80).clamp(min=0)
    return hu * rng.uniform(0.92, 1.08) + rng.normal(0, 8) + rng.exponential(8) * torch.randn(hu.shape)
