"""Carries the 3D labels back to the CT's own voxels."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from pipelines.ct.anatomy import Anatomy, bounding_box, dilated
from pipelines.ct.sampling import frame_affine, transform
from pipelines.findings import STRUCTURES, Points, VoxelLabels
from pipelines.images import Volume

FINER = 2

Labels = NDArray[np.uint8]


def label_voxels(volume: Volume, anatomy: Anatomy) -> VoxelLabels:
    to_volume = np.linalg.inv(volume.to_patient) @ frame_affine(anatomy.frame)
    coarse_to_volume = to_volume @ anatomy.grid.to_mm
    # No label lies further from a labelled coarse voxel than the corners of those next to it.
    reach = 1.5 * np.abs(coarse_to_volume[:3, :3]).sum(axis=1)
    labelled = transform(to_volume, anatomy.points_mm(np.any(list(anatomy.masks.values()), axis=0)))
    labelled = labelled[np.argsort(labelled[:, 0])]

    def box_round(points: Points) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
        low = np.clip((points.min(axis=0) - reach).astype(int), 0, np.array(volume.hu.shape) - 1)
        return low, np.clip((points.max(axis=0) + reach).astype(int) + 1, low + 1, volume.hu.shape)

    low, high = box_round(labelled)
    labels = np.zeros(high - low, np.uint8)
    to_fine = np.linalg.inv(to_volume @ anatomy.grid.coarser(1 / FINER).to_mm)
    # With the axis that crosses the slices outermost, what one slice needs stays in the processor's cache.
    order = np.argsort(-np.abs(to_fine[:3, 0]))
    fine = np.pad(np.ascontiguousarray(_fine_labels(anatomy).transpose(order)), 1)
    to_fine = to_fine[[*order, 3]]
    to_fine[:3, 3] += 1
    # Most of the box is empty, so each slab is filled only round the labels that reach into it.
    for first in range(low[0], high[0], slab := int(2 * reach[0]) + 1):
        near = slice(*np.searchsorted(labelled[:, 0], [first - reach[0], first + slab + reach[0]]))
        if near.stop > near.start:
            start, stop = box_round(labelled[near])
            start[0], stop[0] = first, min(first + slab, high[0])
            _fill(labels[tuple(map(slice, start - low, stop - low))], start, to_fine, fine)
    box_to_volume = np.eye(4)
    box_to_volume[:3, 3] = low
    return VoxelLabels(labels, volume.to_patient @ box_to_volume)


def _fill(target: Labels, first: NDArray[np.int_], to_source: NDArray[np.floating], source: Labels) -> None:
    """With the nearest voxels of `source`, whose border is empty. Several times as fast as SimpleITK."""
    steps, start = to_source[:3, :3].astype(np.float32), transform(to_source, first) + 0.5
    rows, columns = (np.arange(size, dtype=np.float32) for size in target.shape[1:])
    plane = steps[:, 1, None, None] * rows[:, None] + steps[:, 2, None, None] * columns
    for number, image in enumerate(target):
        index = np.zeros(image.shape, np.int32)
        for along, offset, size in zip(plane, start + number * steps[:, 0], source.shape, strict=True):
            index *= size
            index += (along + float(offset)).astype(np.int32).clip(0, size - 1)
        source.take(index, out=image, mode="clip")


def _fine_labels(anatomy: Anatomy) -> Labels:
    """Interpolating the shares, and not the masks, puts the borders between the coarse voxels."""
    labels, strongest, total = np.zeros((3, *(FINER * size for size in anatomy.grid.shape)), np.uint8)
    for index, name in enumerate(STRUCTURES, 1):
        if not anatomy.masks[name].any():
            continue
        near = dilated(anatomy.masks[name])
        box = bounding_box(near)
        coarse = torch.from_numpy(100 * anatomy.shares[name][box] * near[box])
        percent = (
            functional.interpolate(coarse[None, None], scale_factor=FINER, mode="trilinear")[0, 0]
            .byte()
            .numpy()
        )
        fine_box = tuple(slice(FINER * side.start, FINER * side.stop) for side in box)
        labels[fine_box][percent > strongest[fine_box]] = index
        np.maximum(strongest[fine_box], percent, out=strongest[fine_box])
        total[fine_box] += percent
    return labels * (total >= 50)
