"""Training CTs with their bones, at the resolution of one 3D network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipelines.ct.anatomy import segment
from pipelines.ct.sampling import Grid, Scan
from pipelines.ct.voxel_labels import label_voxels
from pipelines.files import read_ct
from pipelines.findings import STRUCTURES, VoxelLabels
from pipelines.images import Volume
from pipelines.networks.store import Model
from training.ct.cases import HUMERUS, SCAPULA, Shoulder, read_bones


@dataclass(frozen=True, eq=False)
class Body:
    """`bones` is on the scan's grid: a voxel's share of scapula, less its share of humerus."""

    scan: Scan
    bones: Scan
    shoulders: Sequence[Shoulder]


def labelled_bones(case: str) -> np.ndarray:
    """1 in the scapulae and −1 in the humeri."""
    labels = read_bones(case)
    return (labels == SCAPULA).astype(np.int16) - (labels == HUMERUS)


def segmented_bones(volume: Volume, shoulders: Sequence[Shoulder], segmenter: Model) -> np.ndarray:
    """The same for a scan without such labels: what the segmenter finds in each labelled frame."""
    grid, signs = Grid.of(segmenter.settings["grid"]), np.zeros(volume.hu.shape, np.int16)
    for frame in (shoulder.frame for shoulder in shoulders):
        scan = Scan.of(volume, frame.to_patient(grid.corners()), grid.voxel_mm, segmenter.device)
        if (anatomy := segment(scan, frame, segmenter)).masks["scapula"].any():
            labels = label_voxels(volume, anatomy)
            for name, sign in (("scapula", 1), ("humerus", -1)):
                signs[box_of(labels, volume)][labels.values == 1 + STRUCTURES.index(name)] = sign
    return signs


def box_of(labels: VoxelLabels, volume: Volume) -> tuple[slice, ...]:
    first = np.linalg.solve(volume.to_patient, labels.to_patient[:, 3])[:3].round().astype(int)
    return tuple(map(slice, first, first + labels.values.shape))


def read_empty_bodies(images: Path, voxel_mm: float) -> list[Body]:
    """The scans named `no_shoulder_*`, which show other parts of the body."""
    scans = [Scan.of(read_ct(path), voxel_mm=voxel_mm) for path in sorted(images.glob("no_shoulder_*"))]
    return [Body(scan, replace(scan, values=scan.values.new_zeros(scan.values.shape)), []) for scan in scans]
