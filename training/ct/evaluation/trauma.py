"""Injuries made by moving a real shoulder's bones.

They are of another kind than training's: the pieces are boxes with saw-toothed sides in the scan's own
voxels, they swing about a hinge, the soft tissue beside a gap closes it, and a tumour is many small holes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pipelines.ct.anatomy import bounding_box, dilated
from pipelines.ct.sampling import frame_affine, transform
from pipelines.findings import Frame, Mask, Points
from pipelines.images import NO_DATA, Volume
from training.ct.cases import HUMERUS, SCAPULA

FAR = 300.0
SOFT_BELOW_HU = 100
# Which of an array of points in the scapular frame belong to a piece.
Piece = Callable[[Points], Mask]


@dataclass(frozen=True, eq=False)
class Bones:
    """`labels` are on the volume's voxels. `head_mm` and `face_mm`, the centres of the humeral head and of
    the glenoid's face, are in the frame."""

    volume: Volume
    labels: NDArray[np.integer]
    frame: Frame
    head_mm: Points
    face_mm: Points

    @cached_property
    def _to_frame(self) -> Points:
        return np.linalg.inv(frame_affine(self.frame)) @ self.volume.to_patient

    @cached_property
    def _with_edges(self) -> dict[int, NDArray[np.int_]]:
        """Each bone's voxels, with the bright edge that its label leaves out."""
        bright = (self.labels == 0) & (self.volume.hu > SOFT_BELOW_HU - 30)
        masks = {bone: self.labels == bone for bone in (SCAPULA, HUMERUS)}
        return {bone: np.argwhere(mask | (dilated(mask) & bright)) for bone, mask in masks.items()}

    def mask(self, bone: int, piece: Piece | None = None) -> Mask:
        voxels, mask = self._with_edges[bone], np.zeros(self.labels.shape, bool)
        mask[tuple((voxels[piece(transform(self._to_frame, voxels))] if piece else voxels).T)] = True
        return mask

    def without(self, mask: Mask) -> Volume:
        hu, box = self.volume.hu.copy(), bounding_box(dilated(dilated(mask)))
        for image, gap, labels in zip(hu[box], mask[box], self.labels[box], strict=True):
            is_source = ~gap & (labels == 0) & (np.abs(image + 10.0) < SOFT_BELOW_HU)
            nearest = ndimage.distance_transform_edt(~is_source, return_distances=False, return_indices=True)
            image[gap] = image[tuple(nearest[:, gap])] if is_source.any() else 40
        return replace(self.volume, hu=hu)

    def moved(self, mask: Mask, hinge_mm: Points, shift_mm: Points, turn_deg: Points) -> Volume:
        motion = np.eye(4)
        motion[:3, :3] = Rotation.from_rotvec(turn_deg, degrees=True).as_matrix()
        motion[:3, 3] = hinge_mm + shift_mm - motion[:3, :3] @ hinge_mm
        in_voxels = np.linalg.inv(self._to_frame) @ motion @ self._to_frame
        reached = np.zeros(mask.shape, bool)
        ends = transform(in_voxels, np.argwhere(mask)).round().astype(int)
        reached[tuple(ends.clip(0, np.array(mask.shape) - 1).T)] = True
        voxels = np.argwhere(dilated(reached) & (self.volume.hu != NO_DATA))
        origins = transform(np.linalg.inv(in_voxels), voxels).T
        share = ndimage.map_coordinates(mask, origins, np.float32, order=1)
        values = ndimage.map_coordinates(self.volume.hu, origins, np.float32, order=1)
        volume, at = self.without(mask), tuple(voxels.T)
        volume.hu[at] = np.where((share > 0.5) & (values > -300), values, volume.hu[at])
        return volume


def box(corner_mm: Points, low_mm: list[float], high_mm: list[float], rng: np.random.Generator) -> Piece:
    """From `corner_mm`, and a little askew."""
    turn, tooth_mm = Rotation.from_rotvec(rng.uniform(-0.2, 0.2, 3)).as_matrix(), rng.uniform(0, 2.5)

    def holds(points_mm: Points) -> Mask:
        offsets = (points_mm - corner_mm) @ turn
        offsets += tooth_mm * (np.abs(np.roll(offsets, 1, axis=1) % 9 - 4.5) / 4.5 - 0.5)
        return np.asarray(((offsets > low_mm) & (offsets < high_mm)).all(axis=1))

    return holds


def _broken(
    bones: Bones,
    mask: Mask,
    hinge_mm: Points,
    towards: list[float],
    shift_mm: float,
    rng: np.random.Generator,
) -> Volume:
    direction = np.array(towards) + rng.uniform(-0.3, 0.3, 3)
    return bones.moved(
        mask, hinge_mm, shift_mm * direction / np.linalg.norm(direction), rng.uniform(-6, 6, 3)
    )


def broken_glenoid(bones: Bones, shift_mm: float, rng: np.random.Generator) -> Volume:
    """The front of the rim, its back, or the lower half."""
    choices: list[tuple[list[float], ...]] = [
        ([-16, rng.uniform(1, 7), -28], [12, 25, rng.uniform(2, 12)], [-0.7, 1, -0.3]),
        ([-16, -25, -28], [12, -rng.uniform(1, 6), 10], [-0.5, -1, 0]),
        ([-18, -25, -32], [12, 25, -rng.uniform(0, 8)], [-0.4, 0, -1]),
    ]
    low, high, towards = choices[rng.choice(3, p=[0.5, 0.25, 0.25])]
    mask = bones.mask(SCAPULA, box(bones.face_mm, low, high, rng))
    return _broken(bones, mask, bones.face_mm, towards, shift_mm, rng)


def broken_neck(bones: Bones, shift_mm: float, rng: np.random.Generator) -> Volume:
    """The glenoid goes with the humerus, and leaves the spine behind."""
    hinge = bones.face_mm - [rng.uniform(12, 22), 0, 0]
    mask = bones.mask(SCAPULA, box(hinge, [0, -20, -FAR], [FAR, FAR, 24], rng)) | bones.mask(HUMERUS)
    return _broken(bones, mask, hinge, [-0.3, rng.choice([-1, 1]), -0.7], shift_mm, rng)


def broken_body(bones: Bones, shift_mm: float, rng: np.random.Generator) -> Volume:
    """Across the blade below the glenoid, or down it."""
    hinge = np.array([rng.uniform(-60, -30), 8, rng.uniform(-55, -32)])
    high = [FAR, FAR, 0] if rng.random() < 0.6 else [0, FAR, FAR]
    mask = bones.mask(SCAPULA, box(hinge, [-FAR] * 3, high, rng))
    return _broken(bones, mask, hinge, [0, rng.choice([-1, 1]), 0], shift_mm, rng)


def split_head(bones: Bones, shift_mm: float, rng: np.random.Generator) -> Volume:
    """Its front, its back or its top comes away."""
    choices: list[tuple[list[float], ...]] = [
        ([-FAR, rng.uniform(0, 8), -28], [FAR] * 3, [0.2, 1, -0.3]),
        ([-FAR, -FAR, -28], [FAR, -rng.uniform(0, 8), FAR], [0.2, -1, -0.3]),
        ([-FAR, -FAR, rng.uniform(0, 10)], [FAR] * 3, [0.5, rng.choice([-1, 1]), 0.4]),
    ]
    low, high, towards = choices[rng.integers(3)]
    mask = bones.mask(HUMERUS, box(bones.head_mm, low, high, rng))
    return _broken(bones, mask, bones.head_mm, towards, shift_mm, rng)


def broken_humeral_neck(bones: Bones, shift_mm: float, rng: np.random.Generator) -> Volume:
    hinge = bones.head_mm - [0, 0, rng.uniform(20, 34)]
    mask = bones.mask(HUMERUS, box(hinge, [-FAR] * 3, [FAR, FAR, 0], rng))
    return _broken(bones, mask, hinge, [-1, rng.uniform(-1, 1), rng.uniform(-0.5, 0.5)], shift_mm, rng)


def dislocated(bones: Bones, shift_mm: float, rng: np.random.Generator, towards: list[float]) -> Volume:
    """The head's centre goes `shift_mm` further than 20 mm, where it has just cleared the rim."""
    return _broken(bones, bones.mask(HUMERUS), bones.head_mm, towards, 20 + shift_mm, rng)


def tumour(bones: Bones, size_mm: float, rng: np.random.Generator) -> Volume:
    """In the humeral head or the scapular neck, and at least 25 mm across."""
    sites = [(HUMERUS, bones.head_mm - [10, 0, 10]), (SCAPULA, bones.face_mm - [20, 0, 8])]
    bone, centre = sites[rng.integers(2)]
    holes = KDTree(centre + rng.uniform(-1, 1, (60, 3)) * (6 + size_mm / 2))
    return bones.without(bones.mask(bone, lambda points: holes.query(points, distance_upper_bound=5)[0] < 5))


def bone_loss(bones: Bones, depth_mm: float, rng: np.random.Generator) -> Volume:
    """The front of the rim is gone, and there is no fragment."""
    piece = box(bones.face_mm, [-16, 14 - depth_mm, -28], [12, 25, 8], rng)
    return bones.without(bones.mask(SCAPULA, piece))


def subluxed(bones: Bones, shift_mm: Points) -> Volume:
    return bones.moved(bones.mask(HUMERUS), bones.head_mm, shift_mm, np.zeros(3))


INJURIES: dict[str, Callable[[Bones, float, np.random.Generator], Volume]] = {
    "anterior dislocation": partial(dislocated, towards=[-0.45, 1, -0.45]),
    "inferior dislocation": partial(dislocated, towards=[-0.1, 0.2, -1]),
    "posterior dislocation": partial(dislocated, towards=[-0.1, -1, 0]),
    "glenoid": broken_glenoid,
    "scapular neck": broken_neck,
    "scapular body": broken_body,
    "split head": split_head,
    "humeral neck": broken_humeral_neck,
    "tumour": tumour,
}
