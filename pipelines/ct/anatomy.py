"""The muscles and bones of one shoulder in 3D."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from pipelines.ct.channels import windows, with_positions
from pipelines.ct.sampling import Grid, Scan, transform
from pipelines.findings import STRUCTURES, Frame, Mask, Muscle, Points
from pipelines.networks.store import Model

# The segmenter's channels: background and muscles; the bones; and, if it has more, where each is broken.
BONES = ("scapula", "humerus")
HEADS = (1 + len(Muscle), len(BONES))
# The labels end here, at about the joint line.
MUSCLES_END_MM = 16.0
AIR_HU = -600.0

Field = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Arrays on `grid`, whose millimetres are lateral, anterior and superior in `frame`.

    `shares` says how much of each voxel each of the `STRUCTURES` fills, and `masks` holds each one's
    largest piece. `broken` is the probability that each of the `BONES` is broken or destroyed at a voxel; it
    is empty with a stored segmenter that has not learnt injuries.
    """

    frame: Frame
    grid: Grid
    hu: Field
    shares: Mapping[str, Field]
    masks: Mapping[str, Mask]
    broken: Mapping[str, Field] = field(default_factory=dict)

    def points_mm(self, mask: Mask) -> Points:
        return transform(self.grid.to_mm, np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape)))

    def volume_ml(self, mask: Mask) -> float:
        return np.count_nonzero(mask) * self.grid.voxel_mm**3 / 1000

    def sample(self, values: Field, points_las_mm: Points) -> Field:
        indices = transform(np.linalg.inv(self.grid.to_mm), points_las_mm)
        return ndimage.map_coordinates(values, np.moveaxis(indices, -1, 0), order=1, mode="nearest")


def dilated(mask: Mask) -> Mask:
    """Grown by one voxel. Shifted copies do this many times faster than SciPy's morphology."""
    for axis in range(3):
        source = np.moveaxis(mask, axis, 0)
        mask = mask.copy()
        target = np.moveaxis(mask, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return mask


def bounding_box(mask: Mask) -> tuple[slice, ...]:
    """Of a 3D mask that is not empty."""
    flat = np.asarray(mask.any(axis=0))
    spans = map(np.flatnonzero, (mask.any(axis=(1, 2)), flat.any(axis=1), flat.any(axis=0)))
    return tuple(slice(span[0], span[-1] + 1) for span in spans)


def segment(scan: Scan, frame: Frame, segmenter: Model, part: Grid | None = None) -> Anatomy:
    """On the segmenter's whole grid, or on a `part` of it."""
    grid = part or Grid.of(segmenter.settings["grid"])
    hu, points = scan.on_grid(grid, frame), grid.points()
    logits = segmenter.in_half_precision(with_positions(windows(hu[None]), points))[0]
    muscles, bones, broken = logits.tensor_split(np.cumsum(HEADS).tolist())
    bones = bones.sigmoid()
    room = (1 - bones.amax(dim=0)) * (points[:, :1, :1, 0].to(hu.device) < MUSCLES_END_MM)
    fields = torch.cat([muscles.softmax(dim=0)[1:].mul_(room), bones]).mul_(~hu.isnan()).cpu().numpy()
    shares = dict(zip(STRUCTURES, fields, strict=True))
    occupied, strongest = fields.sum(axis=0) > 0.5, fields.max(axis=0)
    looks_broken = dict(zip(BONES, broken.sigmoid().mul_(hu > AIR_HU).cpu().numpy(), strict=False))
    masks = {
        name: _largest_piece(occupied & (share == strongest), looks_broken.get(name))
        for name, share in shares.items()
    }
    return Anatomy(frame, grid, hu.cpu().numpy(), shares, masks, looks_broken)


def _largest_piece(mask: Mask, broken: Field | None) -> Mask:
    """With the fragments that a fracture parts from it."""
    if mask.any():
        part = mask[box := bounding_box(mask)]
        joined = part if broken is None else part | dilated(broken[box] > 0.5)
        pieces, count = ndimage.label(joined, np.ones((3, 3, 3)))
        if count > 1:
            part &= pieces == np.bincount(pieces[part]).argmax()
    return mask
