"""Training CTs with their bones, at the resolution of one 3D network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipelines.ct.sampling import Scan
from pipelines.files import read_ct
from pipelines.images import Volume
from training.ct.cases import HUMERUS, SCAPULA, Shoulder, read_bones, with_volumes


@dataclass(frozen=True, eq=False)
class Body:
    """`bones` is on the scan's grid: a voxel's share of scapula, less its share of humerus."""

    scan: Scan
    bones: Scan
    shoulders: Sequence[Shoulder]

    def any_shoulder(self, rng: np.random.Generator) -> Shoulder:
        return self.shoulders[int(rng.integers(len(self.shoulders)))]


def bone_signs(volume: Volume, case: str) -> Volume:
    """1 in the scapulae and −1 in the humeri."""
    labels = read_bones(case)
    return replace(volume, hu=(labels == SCAPULA).astype(np.int16) - (labels == HUMERUS))


def read_bodies(shoulders: Sequence[Shoulder], images: Path, voxel_mm: float) -> list[Body]:
    bodies = []
    for volume, group in with_volumes(shoulders, images):
        bones = Scan.of(bone_signs(volume, group[0].case), voxel_mm=voxel_mm)
        bones.values.nan_to_num_(0)
        bodies.append(Body(Scan.of(volume, voxel_mm=voxel_mm), bones, group))
    return bodies


def read_empty_bodies(images: Path, voxel_mm: float) -> list[Body]:
    """The scans named `no_shoulder_*`, which show other parts of the body."""
    scans = [Scan.of(read_ct(path), voxel_mm=voxel_mm) for path in sorted(images.glob("no_shoulder_*"))]
    return [Body(scan, replace(scan, values=scan.values.new_zeros(scan.values.shape)), []) for scan in scans]
