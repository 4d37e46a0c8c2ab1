"""Lowers the raised arms of a training CT, and gives its joints osteophytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from pipelines.ct.sampling import in_frame, in_patient
from pipelines.findings import Frame, Points
from training.ct.bodies import Body
from training.ct.cases import Shoulder

SHORTEST_DONOR_MM = 42
MUSCLE_HU, FAT_HU = 48.0, -100.0


@dataclass(frozen=True, eq=False)
class Humerus:
    """`frame` has its origin in the head's centre, and the tuberosity lateral when the shaft points down."""

    body: Body
    frame: Frame
    radius_mm: float
    shaft_mm: float


def with_lowered_arms(bodies: Sequence[Body], copies: int, rng: np.random.Generator) -> list[Body]:
    """Posed copies of each body, with the longest humeri among them as donors."""
    humeri = [_humerus(body, shoulder) for body in bodies for shoulder in body.shoulders]
    donors = [humerus for humerus in humeri if humerus and humerus.shaft_mm >= SHORTEST_DONOR_MM]
    posed = []
    for body in [*bodies] * copies:
        scan, bones = (replace(part, values=part.values.clone()) for part in (body.scan, body.bones))
        copy = Body(scan, bones, body.shoulders)
        for shoulder in body.shoulders:
            _lower(copy, shoulder, donors[rng.integers(len(donors))], rng)
        posed.append(copy)
    return posed


def _humerus(body: Body, shoulder: Shoulder) -> Humerus | None:
    marks = shoulder.bones_mm
    if not {"head_centre_mm", "shaft_direction", "shaft_point_mm", "tuberosity_direction"} <= marks.keys():
        return None
    lateral, superior = marks["tuberosity_direction"], -marks["shaft_direction"]
    anterior = np.cross(superior, lateral) * np.linalg.det(shoulder.frame.axes)
    frame = Frame(marks["head_centre_mm"], lateral, anterior, superior)
    offset = frame.from_patient(marks["shaft_point_mm"]) * [1, 1, 0]
    # The shaft counts as far as its whole girth lies in the scan.
    depths = np.arange(20, 200, 2.0)
    ring = np.array([[0, 0, 0], [9, 0, 0], [-9, 0, 0], [0, 9, 0], [0, -9, 0]])
    probes = torch.tensor(frame.to_patient(offset + ring + depths[:, None, None] * [0, 0, -1])).float()
    seen = (body.scan.sample(probes) > -300).all(dim=1) & (body.bones.sample(probes).mean(dim=1) < -0.4)
    return Humerus(body, frame, float(marks["head_radius_mm"]), depths[seen.cumprod(0).sum()] - 6)


def _lower(body: Body, shoulder: Shoulder, donor: Humerus, rng: np.random.Generator) -> None:
    marks = shoulder.bones_mm
    if "head_centre_mm" not in marks:
        return
    frame, hu, bones = shoulder.frame, body.scan.values, body.bones.values
    points = in_frame(frame, body.scan.points())
    near = (points[..., 0] > -25) & ~hu.isnan()
    points, values, share = points[near], hu[near], bones[near]
    free = 1 - (2 * share).clamp(0, 1)
    head = frame.from_patient(marks["head_centre_mm"])
    noise = torch.randn(len(values), generator=torch.Generator().manual_seed(int(rng.integers(2**31))))
    muscle, fat = MUSCLE_HU + rng.normal(0, 8) + 8 * noise, FAT_HU + 8 * noise

    own = functional.max_pool3d((bones < -0.02).float()[None], 3, 1, 1)[0][near] > 0
    values = values.lerp(muscle, own * free)
    if rng.random() < 0.8:
        values = _clear_raised_arm(points - points.new_tensor(head), values, fat, free, rng)

    abduction = rng.uniform(-15, 45) if rng.random() < 0.8 else rng.uniform(45, 100)
    angles = [rng.normal(0, 30), -abduction, rng.normal(0, 15)]
    turn = Rotation.from_euler("zyx", angles, degrees=True).as_matrix()
    risen = head + np.array([0, -0.5, 1]) * (rng.uniform(0, 8) if rng.random() < 0.3 else 0)
    arm = (points - points.new_tensor(risen)) @ points.new_tensor(turn)
    values = _add_arm_tissue(arm, values, muscle, fat, free * (points[:, 0] > 0), rng)
    humerus, density = _sample_donor(donor, arm * donor.radius_mm / float(marks["head_radius_mm"]))
    if rng.random() < 0.12:
        values = _inject_contrast(points, risen, float(marks["head_radius_mm"]), values, free, rng)
    if rng.random() < 0.04:
        density = density + 2500
    values = values.lerp(density, (2 * humerus).clamp(0, 1) * free)
    share = share.clamp(min=0) - humerus * free

    if rng.random() < 0.35:
        for key in ("glenoid_inferior_mm", "glenoid_anterior_mm", "glenoid_posterior_mm"):
            if key in marks and rng.random() < 0.6:
                offsets = points - points.new_tensor(frame.from_patient(marks[key]) + rng.normal(0, 1.5, 3))
                values, share = _grow_osteophyte(offsets, values, share, noise, rng)
    hu[near], bones[near] = values, share


def _grow_osteophyte(
    offsets_mm: Tensor, hu: Tensor, share: Tensor, noise: Tensor, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """A lump of scapula where the offsets are zero, which spares the humerus."""
    lump = _inside(offsets_mm.norm(dim=1), rng.uniform(3, 7)) * (share >= 0)
    return hu.lerp(noise * 50 + rng.uniform(250, 600), lump), share.maximum(lump).where(share >= 0, share)


def _inside(distance_mm: Tensor, limit_mm: float | Tensor) -> Tensor:
    return ((limit_mm - distance_mm) / 2.5 + 0.5).clamp(0, 1)


def _clear_raised_arm(
    points: Tensor, hu: Tensor, fat: Tensor, free: Tensor, rng: np.random.Generator
) -> Tensor:
    """Round off the shoulder: fat and then air, lateral to the head and above it."""
    beyond = (points * points.new_tensor([1, 0, 0.75])).clamp(min=0).norm(dim=1)
    free = free * _inside(-points[:, 0], 25.0)
    muscle_mm = rng.uniform(33, 42)
    hu = hu.lerp(hu.minimum(fat), free * (1 - _inside(beyond, muscle_mm)))
    return hu.lerp(torch.tensor(-1000.0), free * (1 - _inside(beyond, muscle_mm + rng.uniform(3, 15))))


def _add_arm_tissue(
    arm: Tensor, hu: Tensor, muscle: Tensor, fat: Tensor, free: Tensor, rng: np.random.Generator
) -> Tensor:
    """Muscle and fat round the lowered humerus, where there was only fat or air."""
    distance = torch.cat([arm[:, :2], arm[:, 2:].clamp(min=-8) + 8], dim=1).norm(dim=1)
    girth = rng.uniform(34, 48) - (arm[:, 2] / -18).clamp(0, 8)
    hu = hu.lerp(hu.maximum(fat), free * _inside(distance, girth + rng.uniform(3, 20)))
    return hu.lerp(hu.maximum(muscle), free * _inside(distance, girth))


def _inject_contrast(
    points: Tensor, head: Points, radius_mm: float, hu: Tensor, free: Tensor, rng: np.random.Generator
) -> Tensor:
    """An arthrogram: contrast round the head, and in the axillary and subscapular recesses."""
    joint = _inside((points - points.new_tensor(head)).norm(dim=1), radius_mm + rng.uniform(1.5, 4))
    for recess in (head + np.array([-14, 0, -24]), np.array([2, 26, 0])):
        centre = points.new_tensor(recess + rng.normal(0, 3, 3))
        joint = joint.maximum(_inside((points - centre).norm(dim=1), rng.uniform(4, 12)))
    return hu.lerp(torch.tensor(rng.uniform(500, 2500)), joint * free)


def _sample_donor(donor: Humerus, arm: Tensor) -> tuple[Tensor, Tensor]:
    """The donor's share and density. Past the end of its scan, the last of its shaft is extruded."""
    arm = torch.cat([arm[:, :2], arm[:, 2:].clamp(min=-donor.shaft_mm)], dim=1)
    points = in_patient(donor.frame, arm)
    share = (-donor.body.bones.sample(points)).clamp(min=0) * (arm[:, :2].norm(dim=1) < 45)
    return share, donor.body.scan.sample(points).nan_to_num(200.0)


def drape_deltoid(
    hu: Tensor, points_las_mm: Tensor, cuff: Tensor, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Lay deltoid behind the cuff, beyond a fat plane, as with the arm down. Also gives its mask."""
    centre = hu.new_tensor(rng.normal([15, -24, -25], [8, 3, 8]))
    offsets = points_las_mm - centre
    offsets[..., 2] += rng.uniform(0, 0.6) * offsets[..., 0]
    reach = (offsets / hu.new_tensor(rng.uniform([45, 12, 32], [75, 22, 52]))).norm(dim=-1)
    # Only behind the cuff: not in the gaps between its muscles, nor in front of them.
    behind = (cuff.cumsum(dim=1) == 0) & (points_las_mm[..., 1] < -5)
    plane = functional.max_pool3d(cuff[None].float(), 3, 1, 1)[0] > 0
    deltoid = behind & (reach < 1)
    hu = hu.where(~(behind & (reach < rng.uniform(1.2, 1.7))), hu.clamp(min=FAT_HU))
    tissue = MUSCLE_HU + rng.normal(0, 8) + 6 * torch.randn(hu.shape) - plane * rng.uniform(10, 90)
    return hu.where(~deltoid | hu.isnan(), tissue), deltoid
