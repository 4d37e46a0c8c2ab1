"""Carries the 3D labels back to the CT's own voxels, and moves each bone's border onto its cortex."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from pipelines.ct.anatomy import Anatomy, bounding_box, dilated
from pipelines.ct.sampling import Scan, block_affine, frame_affine, transform
from pipelines.findings import STRUCTURES, Muscle, Points, VoxelLabels
from pipelines.images import Volume

# Within a slice the shares are sampled about this far apart, and enlarged from there.
STEP_MM = 1.5
SLAB_MM = 12.0
# CT values are averaged over this width, so that a sharp kernel's noise does not fray a border.
DETAIL_MM = 1.0
# A bone needs this share of a voxel, in percent: a large one in soft tissue, and a small one in cortex.
SOFT_HU, SOFT_PERCENT = 70, 75
CORTEX_HU, CORTEX_PERCENT = 260, 15

Labels = NDArray[np.uint8]
Indices = NDArray[np.int_]
Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class _Structure:
    """`percent` is a box of the segmenter's grid, and `voxels` are its mask's. Both are placed by indices
    into the CT."""

    percent: Scan
    voxels: Points

    @staticmethod
    def of(anatomy: Anatomy, name: str, to_volume: Points) -> "_Structure":
        box = tuple(slice(max(0, s.start - 1), s.stop + 1) for s in bounding_box(anatomy.masks[name]))
        mask, share = np.pad(anatomy.masks[name][box], 1), np.pad(anatomy.shares[name][box], 1)
        to_volume = to_volume @ block_affine(np.array([s.start - 1 for s in box]))
        voxels = transform(to_volume, np.argwhere(mask))
        percent = Scan(torch.from_numpy(100 * share * dilated(mask)), to_volume)
        # numpy finds the bounds of a column far sooner where it lies in one piece.
        return _Structure(percent, np.asfortranarray(voxels[np.argsort(voxels[:, 0])]))

    def on_voxels(self, first: Indices, shape: Indices, step: Indices) -> Labels:
        """Interpolating the shares, and not the mask, puts the border between the segmenter's voxels."""
        counts = -(-shape // step)
        coarse = self.percent.resampled(block_affine(first, step), counts.tolist())
        fine = np.empty(counts * step, np.uint8)
        for small, large in zip(coarse.add_(0.5).byte().numpy(), fine, strict=True):
            cv2.resize(small, large.shape[::-1], large)
        return fine[:, : shape[1], : shape[2]]


def label_voxels(volume: Volume, anatomy: Anatomy) -> VoxelLabels:
    to_volume = np.linalg.inv(volume.to_patient) @ frame_affine(anatomy.frame) @ anatomy.grid.to_mm
    structures = {
        value: _Structure.of(anatomy, name, to_volume)
        for value, name in enumerate(STRUCTURES, 1)
        if anatomy.masks[name].any()
    }
    # No label lies further from a labelled coarse voxel than the corners of those next to it.
    reach = 1.5 * np.abs(to_volume[:3, :3]).sum(axis=1)

    def box_round(points: Points) -> tuple[Indices, Indices]:
        low = np.clip((points.min(axis=0) - reach).astype(int), 0, np.array(volume.hu.shape) - 1)
        return low, np.clip((points.max(axis=0) + reach).astype(int) + 1, low + 1, volume.hu.shape)

    low, high = box_round(np.concatenate([structure.voxels for structure in structures.values()]))
    labels, hu = np.zeros(high - low, np.uint8), volume.hu[tuple(map(slice, low, high))]
    step = np.array([1, *np.maximum(1, np.round(STEP_MM / volume.spacing_mm[1:]).astype(int))])
    detail_px = 2 * int(DETAIL_MM / volume.spacing_mm[1:].max() / 2 + 0.3) + 1
    # Most of the box is empty, so each slab is filled only round the structures that reach into it.
    for first in range(low[0], high[0], count := int(np.ceil(SLAB_MM / volume.spacing_mm[0]))):
        last, parts = min(first + count, high[0]), {}
        for value, structure in structures.items():
            near = slice(*np.searchsorted(structure.voxels[:, 0], [first - reach[0], last + reach[0]]))
            if near.stop > near.start:
                start, stop = box_round(structure.voxels[near])
                start[0], stop[0] = first, last
                box = (slice(None), *map(slice, (start - low)[1:], (stop - low)[1:]))
                parts[value] = box, structure.on_voxels(start, stop - start, step)
        slab = slice(first - low[0], last - low[0])
        _choose(labels[slab], hu[slab], parts, detail_px)
    return VoxelLabels(labels, volume.to_patient @ block_affine(low))


def _choose(labels: Labels, hu: NDArray[np.int16], parts: dict[int, tuple[Box, Labels]], detail: int) -> None:
    """A voxel that is no bone goes to the strongest muscle, if muscles fill half of what bone leaves."""
    strongest, filled, bone = np.zeros((3, *labels.shape), np.uint8)
    for value, (box, percent) in parts.items():
        filled[box] += percent if value <= len(Muscle) else percent >> 1
    for value, (box, percent) in parts.items():
        if value <= len(Muscle):
            best, wins = strongest[box], (percent > 2) & (filled[box] >= 50)
        else:
            best, wins = bone[box], percent >= _least_percent(hu[box], detail)
        # The values come in rising order, and a maximum is many times faster than a masked copy.
        np.maximum(labels[box], (wins & (percent > best)).view(np.uint8) * value, out=labels[box])
        np.maximum(best, percent, out=best)


def _least_percent(hu: NDArray[np.int16], detail_px: int) -> Labels:
    gain = (CORTEX_PERCENT - SOFT_PERCENT) / (CORTEX_HU - SOFT_HU)
    values = np.stack([cv2.blur(image, (detail_px, detail_px)) for image in hu]).clip(SOFT_HU, CORTEX_HU)
    least = cv2.convertScaleAbs(values.reshape(len(hu), -1), alpha=gain, beta=SOFT_PERCENT - gain * SOFT_HU)
    return least.reshape(hu.shape)
