"""Carries the 3D labels back to the CT's own voxels."""

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch.nn import functional

from pipelines.ct.anatomy import Anatomy, dilated
from pipelines.ct.sampling import corners, transform
from pipelines.findings import STRUCTURES, VoxelLabels
from pipelines.images import Volume

FINER = 2


def label_voxels(volume: Volume, anatomy: Anatomy) -> VoxelLabels:
    fine = _fine_labels(anatomy)
    from_frame = np.eye(4)
    from_frame[:3] = np.column_stack([anatomy.frame.axes.T, anatomy.frame.notch_mm])
    fine_to_volume = np.linalg.inv(volume.to_patient) @ from_frame @ anatomy.grid.coarser(1 / FINER).to_mm
    occupied = np.argwhere(fine[::4, ::4, ::4]) * 4
    reached = transform(fine_to_volume, occupied[:, None] + corners(np.full(3, -5), np.full(3, 5))).reshape(
        -1, 3
    )
    low = np.clip(reached.min(axis=0).astype(int), 0, np.array(volume.hu.shape) - 1)
    high = np.clip(reached.max(axis=0).astype(int) + 1, low + 1, volume.hu.shape)
    box_to_volume = np.eye(4)
    box_to_volume[:3, 3] = low
    # SimpleITK counts axes in the opposite order.
    box_to_fine = (np.linalg.inv(fine_to_volume) @ box_to_volume)[[2, 1, 0]][:, [2, 1, 0, 3]]
    move = sitk.AffineTransform(box_to_fine[:, :3].ravel().tolist(), box_to_fine[:, 3].tolist())
    labels = sitk.Resample(
        sitk.GetImageFromArray(fine), (high - low)[::-1].tolist(), move, sitk.sitkNearestNeighbor
    )
    return VoxelLabels(sitk.GetArrayFromImage(labels), volume.to_patient @ box_to_volume)


def _fine_labels(anatomy: Anatomy) -> np.ndarray:
    """Interpolating the shares, and not the masks, puts the borders between the coarse voxels."""
    shape = [FINER * size for size in anatomy.grid.shape]
    labels, strongest, total = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    for index, name in enumerate(STRUCTURES, 1):
        if not anatomy.masks[name].any():
            continue
        near = dilated(anatomy.masks[name])
        box = ndimage.find_objects(near.view(np.uint8))[0]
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
