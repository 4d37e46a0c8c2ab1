"""A known share of fat mixed into whole muscles of a real scan.

It is of another kind than training paints: it fills the labelled muscles in 3D, on the scan's own voxels,
and marbling comes as a regular lattice of sheets or strands, some finer than a slice.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from pipelines.findings import Muscle, Points, Thresholds
from pipelines.images import Volume
from training.ct.cases import LABELS, Shoulder
from training.ct.stacks import SparseLabels, read_sections
from training.fields import voxel_positions

MUSCLES_END_MM = 22
SECTION_MM = 2.0


@dataclass(frozen=True, eq=False)
class LabelledVoxels:
    """The soft voxels of each muscle, as flat indices into the scan and as points in the scapular frame."""

    volume: Volume
    indices: Mapping[Muscle, NDArray[np.intp]]
    points_mm: Mapping[Muscle, Points]
    fat_hu: float

    @staticmethod
    def of(volume: Volume, shoulder: Shoulder) -> "LabelledVoxels":
        points = voxel_positions(volume, shoulder.frame).reshape(-1, 3)
        hu = volume.hu.ravel()
        is_medial = (points[:, 0] < MUSCLES_END_MM).numpy()
        soft = np.flatnonzero((np.abs(hu) < Thresholds().bone_above_hu) & is_medial)
        points = points[torch.from_numpy(soft)]
        classes = SparseLabels.of(read_sections(shoulder, LABELS / "test_muscles")).look_up(points)[0].numpy()
        inside = {muscle: classes == index for index, muscle in enumerate(Muscle, 1)}
        return LabelledVoxels(
            volume,
            {muscle: soft[mask] for muscle, mask in inside.items()},
            {muscle: points.numpy()[mask] for muscle, mask in inside.items()},
            float(np.median(hu[soft][hu[soft] < -60])),
        )


def mix_fat(
    voxels: LabelledVoxels, shares: Mapping[Muscle, float], marbled: bool, rng: np.random.Generator
) -> tuple[Volume, dict[Muscle, float]]:
    """Also gives each muscle's true fat fraction on the section, with the fat that it had before."""
    hu, truth = voxels.volume.hu.copy(), {}
    for muscle, share in shares.items():
        indices, points = voxels.indices[muscle], voxels.points_mm[muscle]
        fat = _marbling(points, share, rng) if marbled else np.full(len(points), share)
        before = hu.ravel()[indices]
        hu.ravel()[indices] = np.rint(before + fat * (voxels.fat_hu - before))
        all_fat = np.where(before < Thresholds().fat_below_hu, 1, fat)
        truth[muscle] = float(all_fat[np.abs(points[:, 0]) < SECTION_MM].mean())
    return replace(voxels.volume, hu=hu), truth


def _marbling(points_mm: Points, share: float, rng: np.random.Generator) -> Points:
    """Each point's share of fat, in sheets or strands that run along the fibres."""
    angle, period_mm = rng.uniform(0, np.pi), rng.uniform(3.5, 9)
    turned = points_mm[:, 1:] @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    offsets = np.abs(turned % period_mm - period_mm / 2)
    distance = offsets[:, 0] if rng.random() < 0.5 else np.hypot(*offsets.T)
    return np.clip((np.quantile(distance, share) - distance) / 0.7 + 0.5, 0, 1) * (share > 0)
