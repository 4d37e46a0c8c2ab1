"""Variations of shape, field and image quality for the 3D networks."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from pipelines.findings import Points


def random_turn(rng: np.random.Generator, degrees: float) -> Points:
    return Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix()


def random_build(rng: np.random.Generator) -> Points:
    """Another patient's size and proportions, as a linear map."""
    return np.diag(np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.05, 3))) + rng.normal(0, 0.025, (3, 3))


def smooth_field(channels: int, cells: int, shape: torch.Size) -> Tensor:
    coarse = torch.randn(1, channels, cells, cells, cells)
    return functional.interpolate(coarse, size=shape, mode="trilinear", align_corners=True)[0]


def bend(points: Tensor, amplitude_mm: float) -> Tensor:
    return points + amplitude_mm * smooth_field(3, 4, points.shape[:3]).movedim(0, -1)


def wear_glenoid(points_las_mm: Tensor, rng: np.random.Generator) -> Tensor:
    """Where to sample a healthy shoulder so that its glenoid looks worn and turned, mostly backwards."""
    lateral, anterior, superior = points_las_mm.unbind(dim=-1)
    reach = torch.exp(-((anterior - 8) ** 2 + (superior + 5) ** 2) / (2 * 26**2))
    wear = (
        rng.uniform(0, 3) - rng.uniform(-0.1, 0.35) * (anterior - 12) + rng.normal(0, 0.08) * (superior + 5)
    )
    shift = wear * reach * (lateral / 14).clamp(0, 1) * ((75 - lateral) / 40).clamp(0, 1)
    return torch.stack([lateral + shift, anterior, superior], dim=-1)


def waste(hu: Tensor, region: Tensor, rng: np.random.Generator) -> Tensor:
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


def blurred(values: Tensor) -> Tensor:
    for axis in range(3):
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
