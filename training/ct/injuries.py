"""Fractures, dislocations and tumours for training, and the changes of bone that are none of these.

Each is a `Change` to how the shoulder is sampled, so that a displaced bone is interpolated only once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pipelines.ct.sampling import in_frame, in_patient
from pipelines.findings import Points
from training.ct.augmentation import blurred, random_turn
from training.ct.bodies import Body
from training.ct.cases import RIM, Shoulder

SCAPULA, HUMERUS = 0, 1
# For a rim point that the scan does not show: superior, inferior, anterior and posterior.
_USUAL_RIM_MM = ([19, 12, 15], [25, 7, -20], [22, 21, -9], [21, -4, -6])


@dataclass(frozen=True, eq=False)
class Patch:
    """`bones` holds each voxel's shares of scapula and humerus, and `broken` where each has a fracture's
    surface or has been destroyed."""

    hu: Tensor
    bones: Tensor
    broken: Tensor


Sampler = Callable[[Tensor], Patch]
# Millimetres inside a region at each point, and negative outside it.
Region = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Skeleton:
    """One shoulder of a body, with its bones' voxels and landmarks in the scapular frame."""

    body: Body
    shoulder: Shoulder
    scapula_mm: Points
    humerus_mm: Points
    head_mm: Points
    rim_mm: Points

    @staticmethod
    def of(body: Body, shoulder: Shoulder) -> "Skeleton":
        frame, marks, is_bone = shoulder.frame, shoulder.bones_mm, body.bones.values.abs() > 0.5
        points = in_frame(frame, body.bones.points()[is_bone]).numpy()
        is_scapula = (body.bones.values[is_bone] > 0).numpy()
        head = frame.from_patient(marks["head_centre_mm"])
        rim = [
            frame.from_patient(marks[key]) if (key := f"{name}_mm") in marks else usual
            for name, usual in zip(RIM, _USUAL_RIM_MM, strict=True)
        ]
        scapula = points[is_scapula & (points[:, 0] > -115)]
        humerus = points[~is_scapula & (np.linalg.norm(points - head, axis=1) < 90)]
        return Skeleton(body, shoulder, scapula, humerus, head, np.array(rim, float))

    def sample(self, points_las_mm: Tensor) -> Patch:
        points = in_patient(self.shoulder.frame, points_las_mm)
        share = self.body.bones.sample(points)
        bones = torch.stack([share, -share]).clamp(0, 1)
        return Patch(self.body.scan.sample(points), bones, torch.zeros_like(bones))

    def on_rim(self, angle: float) -> tuple[Points, Points]:
        """A point of the glenoid's rim, by its angle from the front towards the top, and the way outwards."""
        top, bottom, front, back = self.rim_mm
        centre, cos, sin = self.rim_mm.mean(axis=0), np.cos(angle), np.sin(angle)
        spoke = cos**2 * ((front if cos > 0 else back) - centre)
        spoke += sin**2 * ((top if sin > 0 else bottom) - centre)
        return centre + spoke / np.hypot(cos**2, sin**2), _unit(spoke)


Change = Callable[[Sampler, Tensor], Patch]
# Where a change of bone lies, and the change.
Site = tuple[Points, Change]


def _unit(vector: Points) -> Points:
    return vector / np.linalg.norm(vector)


def _step(depth_mm: Tensor) -> Tensor:
    return (depth_mm / 2 + 0.5).clamp(0, 1)


def _roughness(rng: np.random.Generator, most_mm: float) -> Region:
    waves, phases, height = rng.normal(0, 0.22, (3, 3)), rng.uniform(0, 7, 3), rng.uniform(-0.3, 1) * most_mm
    return lambda at: max(height, 0) * (at @ at.new_tensor(waves) + at.new_tensor(phases)).sin().mean(dim=-1)


def _beyond(point_mm: Points, normal: Points, rng: np.random.Generator, reach_mm: float = 500) -> Region:
    """One side of a rough plane, as far as `reach_mm` from the point."""
    rough = _roughness(rng, 4)

    def depth(at: Tensor) -> Tensor:
        offsets = at - at.new_tensor(point_mm)
        return (offsets @ at.new_tensor(_unit(normal))).minimum(reach_mm - offsets.norm(dim=-1)) + rough(at)

    return depth


def _lump(centre_mm: Points, radius_mm: float, rng: np.random.Generator) -> Region:
    stretch, rough = random_turn(rng, 90) * np.exp(rng.normal(0, 0.25, 3)), _roughness(rng, radius_mm / 3)
    return lambda at: (
        radius_mm - ((at - at.new_tensor(centre_mm)) @ at.new_tensor(stretch)).norm(dim=-1) + rough(at)
    )


def _everywhere(at: Tensor) -> Tensor:
    return at.new_full(at.shape[:-1], 100)


def _soft_tissue(rng: np.random.Generator) -> Region:
    """What fills a gap: blood, fluid or muscle, now and then with fat."""
    level, noise, streaks = rng.uniform(10, 65), rng.uniform(0, 10), _roughness(rng, rng.choice([20, 120]))
    return lambda at: level + streaks(at).clamp(max=20) + noise * torch.randn(at.shape[:-1])


def _with_edge(patch: Patch, bones: list[int]) -> Tensor:
    """The bones, with the bright edge that their masks leave out."""
    own = patch.bones[bones].sum(dim=0)
    others = patch.bones.sum(dim=0) - own
    return (3 * own).maximum(8 * blurred(own) * (patch.hu > 60) - 8 * others).clamp(0, 1)


def _removed(patch: Patch, bones: list[int], inside: Tensor, filling: Tensor) -> Patch:
    shares = patch.bones.clone()
    shares[bones] *= 1 - inside
    return replace(patch, hu=patch.hu.lerp(filling, _with_edge(patch, bones) * inside), bones=shares)


def _surface(patch: Patch, bone: int, depth_mm: Tensor) -> Tensor:
    """Where a region's border crosses a bone, and a voxel round that."""
    return (6 * blurred(_step(2.5 - depth_mm.abs()) * (2 * patch.bones[bone]).clamp(max=1))).clamp(max=1)


def _displace(
    bones: list[int],
    region: Region,
    pivot_mm: Points,
    shift_mm: Points,
    turn_deg: float,
    rng: np.random.Generator,
) -> Change:
    """Move what the region holds of these bones. Its border breaks the first of them."""
    turn, filling, overlaps = random_turn(rng, turn_deg), _soft_tissue(rng), rng.random() < 0.5
    whole, edged = region is _everywhere, rng.random() < 0.5

    def sample(sampler: Sampler, at: Tensor) -> Patch:
        origin = (at - at.new_tensor(pivot_mm + shift_mm)) @ at.new_tensor(turn) + at.new_tensor(pivot_mm)
        before, piece, depth, piece_depth = sampler(at), sampler(origin), region(at), region(origin)
        left = _removed(before, bones, _step(depth), filling(at))
        own = _with_edge(piece, bones) if edged else (2 * piece.bones[bones].sum(dim=0)).clamp(max=1)
        cover = own * _step(piece_depth) * ~piece.hu.isnan()
        if whole:
            cover *= 1 - left.bones[SCAPULA]
        piece_hu = piece.hu.nan_to_num()
        if overlaps:
            piece_hu = piece_hu.where(left.hu < 150, piece_hu.maximum(left.hu))
        shares, broken = left.bones * (1 - cover), before.broken.clone()
        shares[bones] = left.bones[bones].maximum(piece.bones[bones] * _step(piece_depth))
        broken[bones] = torch.maximum(broken[bones] * _step(-depth), piece.broken[bones] * _step(piece_depth))
        if not whole:
            first = bones[0]
            broken[first] += _surface(before, first, depth) + _surface(piece, first, piece_depth)
        return Patch(left.hu.lerp(piece_hu, cover), shares, broken.clamp(max=1))

    return sample


def _fracture(
    bones: list[int], region: Region, place_mm: Points, towards: Points, rng: np.random.Generator
) -> Site:
    shift_mm = _unit(towards) * min(4 + rng.exponential(5), 22)
    return place_mm + shift_mm / 2, _displace(bones, region, place_mm, shift_mm, rng.uniform(0, 12), rng)


def _remove_bone(bone: int, region: Region, is_injury: bool, rng: np.random.Generator) -> Change:
    filling = _soft_tissue(rng)

    def sample(sampler: Sampler, at: Tensor) -> Patch:
        before, inside = sampler(at), _step(region(at))
        broken = before.broken.clone()
        if is_injury:
            # Marrow looks like soft tissue, so its loss alone cannot be seen.
            broken[bone] += 5 * blurred(inside * before.bones[bone] * (before.hu > 130))
        return replace(_removed(before, [bone], inside, filling(at)), broken=broken.clamp(max=1))

    return sample


def break_glenoid(skeleton: Skeleton, rng: np.random.Generator) -> Site:
    rim, outward = skeleton.on_rim(rng.normal(-0.4, 0.5) if rng.random() < 0.5 else rng.uniform(0, 7))
    place = rim - rng.uniform(3, 15) * outward
    normal = outward + np.array([rng.uniform(-0.1, 0.8), 0, 0]) + rng.normal(0, 0.12, 3)
    region = _beyond(place, normal, rng, rng.uniform(17, 28))
    return _fracture([SCAPULA], region, place, outward + rng.normal([-0.7, 0, 0], 0.6), rng)


def break_neck(skeleton: Skeleton, rng: np.random.Generator) -> Site:
    place, normal = np.array([rng.uniform(-14, 14), 8, -8]), rng.normal([1, 0, 0], 0.22)
    if rng.random() < 0.25:
        return _fracture([SCAPULA], _beyond(place, -normal, rng), place, rng.normal(size=3), rng)
    region = _beyond(place, normal, rng, 500 if rng.random() < 0.5 else rng.uniform(32, 42))
    bones = [SCAPULA, HUMERUS] if rng.random() < 0.6 else [SCAPULA]
    return _fracture(bones, region, place, rng.normal([-0.2, 0.2, -0.3], [0.6, 1, 1]), rng)


def break_scapula(skeleton: Skeleton, rng: np.random.Generator) -> Site:
    """Mostly the body, and else the spine, the acromion or the coracoid."""
    points = skeleton.scapula_mm
    place = rng.choice(points[(points[:, 0] < -10) | (points[:, 2] > 20) | (points[:, 1] > 32)])
    normal = rng.normal(0, [1, 0.3, 1])
    # The piece that moves is the one without the glenoid.
    normal *= np.sign(normal @ (place - skeleton.rim_mm.mean(axis=0)))
    region = _beyond(place, normal, rng, 500 if rng.random() < 0.7 else rng.uniform(25, 50))
    return _fracture([SCAPULA], region, place, rng.normal(0, [0.5, 1, 0.5]) + 0.3 * _unit(normal), rng)


def break_head(skeleton: Skeleton, rng: np.random.Generator) -> Site:
    """A split through the head, or a tuberosity torn off."""
    normal = _unit(rng.normal(size=3))
    place = skeleton.head_mm + rng.uniform(-3, 15) * normal
    region = _beyond(place, normal, rng, 500 if rng.random() < 0.4 else rng.uniform(28, 40))
    return _fracture([HUMERUS], region, place, normal + rng.normal(0, 0.7, 3), rng)


def break_humerus(skeleton: Skeleton, rng: np.random.Generator) -> Site:
    """Across the neck or the shaft."""
    offsets = skeleton.humerus_mm - skeleton.head_mm
    distances = np.linalg.norm(offsets, axis=1)
    if np.count_nonzero(distances > 36) < 100:
        return break_head(skeleton, rng)
    shaft = _unit(offsets[distances > 36].mean(axis=0))
    place = skeleton.head_mm + shaft * min(14 + rng.exponential(16), distances.max() - 10)
    normal = (shaft + rng.normal(0, 0.3, 3)) * rng.choice([1, -1], p=[0.8, 0.2])
    across = _unit(np.cross(shaft, rng.normal(size=3)))
    return _fracture([HUMERUS], _beyond(place, normal, rng), place, across + rng.normal(0, 0.5) * shaft, rng)


def destroy_bone(skeleton: Skeleton, rng: np.random.Generator) -> Site:
    """A tumour. It spares the glenoid's rim, where missing bone is measured as bone loss."""
    bone = int(rng.integers(2))
    points = skeleton.humerus_mm if bone == HUMERUS else skeleton.scapula_mm
    place = rng.choice(points if bone == HUMERUS else points[(points[:, 0] < 10) & (points[:, 0] > -45)])
    return place, _remove_bone(bone, _lump(place, rng.uniform(12, 24), rng), True, rng)


def move_humerus(skeleton: Skeleton, rng: np.random.Generator) -> Site:
    """Out of the socket in any direction but upwards, or only as far as in an arthritic joint."""
    if rng.random() < 0.5:
        shift = rng.normal([-2.5, -2, 2], [1, 5, 4])
    else:
        angle, reach = rng.uniform(-3.6, 0.4), rng.uniform(18, 42)
        medial = rng.uniform(0, 1.2) * max(reach - 24, 0)
        shift = np.array([rng.uniform(-3, 3) - medial, reach * np.cos(angle), reach * np.sin(angle)])
    change = _displace([HUMERUS], _everywhere, skeleton.head_mm, shift, rng.uniform(0, 20), rng)
    return skeleton.head_mm + 0.7 * shift, change


def lose_rim(skeleton: Skeleton, rng: np.random.Generator) -> Site:
    """Bone loss without a fragment, which is no fracture."""
    rim, outward = skeleton.on_rim(rng.normal(-0.3, 0.4) if rng.random() < 0.8 else rng.normal(3.3, 0.4))
    place = rim - rng.uniform(3, 12) * outward
    normal = outward + np.array([rng.uniform(-0.1, 0.5), 0, 0])
    return place, _remove_bone(SCAPULA, _beyond(place, normal, rng, rng.uniform(17, 28)), False, rng)


def roughen_joint(skeleton: Skeleton, rng: np.random.Generator) -> Site:
    """The osteophytes and cysts of arthritis, and at times a metal anchor."""
    lumps = []
    for _ in range(rng.integers(2, 5)):
        rim, outward = skeleton.on_rim(rng.uniform(2.3, 7))
        on_head = skeleton.head_mm + 23 * _unit(rng.normal([0, 0, -0.7], 1))
        bone, place = (
            (SCAPULA, rim + rng.uniform(0, 2.5) * outward) if rng.random() < 0.6 else (HUMERUS, on_head)
        )
        lumps.append((bone, _lump(place, rng.uniform(3, 6.5), rng), rng.uniform(200, 700)))
    if rng.random() < 0.3:
        lumps.append((SCAPULA, _lump(rng.normal([16, 14, -8], [3, 6, 8]), rng.uniform(2, 4), rng), 3000))
    cyst = _lump(rng.normal(skeleton.rim_mm.mean(axis=0), 7), rng.uniform(2, 7), rng)

    def sample(sampler: Sampler, at: Tensor) -> Patch:
        patch = sampler(at)
        hu, bones = patch.hu, patch.bones.clone()
        hu = hu.lerp(hu.clamp(max=30), _step(cyst(at)) * (4 * blurred(bones.sum(dim=0)) - 3).clamp(0, 1))
        for bone, lump, density in lumps:
            inside = _step(lump(at)) * (1 - bones[1 - bone])
            hu, bones[bone] = hu.lerp(hu.clamp(min=density), inside), bones[bone].maximum(inside)
        return replace(patch, hu=hu, bones=bones)

    return skeleton.rim_mm.mean(axis=0) + np.array([8, 0, 0]), sample


# How often each is drawn.
CHANGES: dict[Callable[[Skeleton, np.random.Generator], Site], float] = {
    break_glenoid: 0.13,
    break_neck: 0.12,
    break_scapula: 0.2,
    break_head: 0.1,
    break_humerus: 0.13,
    destroy_bone: 0.07,
    move_humerus: 0.11,
    lose_rim: 0.09,
    roughen_joint: 0.05,
}
_AT_JOINT = (break_glenoid, break_head, break_humerus, move_humerus, lose_rim, roughen_joint)


def draw_injury(skeleton: Skeleton, rng: np.random.Generator) -> tuple[Points, Sampler]:
    """A place, and the shoulder with its bones changed there and perhaps also at the joint."""
    changes = list(CHANGES)
    first = changes[rng.choice(len(changes), p=list(CHANGES.values()))]
    place, change = first(skeleton, rng)
    sampler = partial(change, skeleton.sample)
    second = _AT_JOINT[rng.integers(len(_AT_JOINT))]
    # A second change needs the humerus where it was.
    if rng.random() < 0.3 and first is not move_humerus:
        sampler = partial(second(skeleton, rng)[1], sampler)
    return place, sampler
