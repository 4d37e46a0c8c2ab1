"""Known changes to the shape of a real glenoid and acromion. Points are in the scapular frame."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from torch import Tensor

from pipelines.ct.bone_angles import rim_normal
from pipelines.ct.sampling import Scan, in_patient
from pipelines.findings import Frame, Points
from pipelines.images import NO_DATA, Volume
from training.fields import voxel_positions, with_values

Landmarks = Mapping[str, Points]
_CENTRE_MM = (20.0, 9.0, -3.0)


@dataclass(frozen=True)
class JointWarp:
    """The scapula's body stays put.

    `version_deg` and `inclination_deg` shear the glenoid and the head sideways, and `acromion_mm` lengthens
    the acromion. `turn_deg` turns the whole joint about the face's centre, which also subluxes the head.
    `step_mm` sinks the back half of the face into a second hollow, so that it is biconcave.
    """

    version_deg: float = 0.0
    inclination_deg: float = 0.0
    acromion_mm: float = 0.0
    turn_deg: float = 0.0
    step_mm: float = 0.0

    def source(self, points_mm: Tensor) -> Tensor:
        """Where each point of the warped shoulder comes from."""
        centre = points_mm.new_tensor(_CENTRE_MM)
        turn = Rotation.from_euler("z", self.turn_deg, degrees=True).as_matrix()
        turned = centre + (points_mm - centre) @ points_mm.new_tensor(turn)
        below_roof = ((34 - points_mm[..., 2]) / 12).clamp(0, 1)
        points_mm = points_mm.lerp(turned, (((turned[..., 0] + 2) / 14).clamp(0, 1) * below_roof)[..., None])

        lateral, anterior, superior = points_mm.unbind(dim=-1)
        shear = -np.tan(np.radians(self.version_deg)) * (anterior - 10).clamp(-22, 22)
        shear -= np.tan(np.radians(self.inclination_deg)) * (superior + 3).clamp(-25, 22)
        shear -= self.step_mm * torch.sin(np.pi / 2 * ((centre[1] - anterior) / 14).clamp(0, 1))
        roof = ((superior - 16) / 8).clamp(0, 1) * ((lateral - 20) / 20).clamp(0, 1)
        # The neck takes up the shear, and the face moves with all of it.
        sideways = shear * ((lateral - shear) / 14).clamp(0, 1) * (1 - roof) + self.acromion_mm * roof
        return torch.stack([lateral - sideways, anterior, superior], dim=-1)

    def of_volume(self, volume: Volume, frame: Frame) -> Volume:
        points = voxel_positions(volume, frame)
        near = (points[..., 0] > -20) & (points[..., 1].abs() < 80) & (points[..., 2] > -110)
        hu = volume.hu.copy()
        moved = Scan.of(volume).sample(in_patient(frame, self.source(points[near])))
        hu[near.numpy()] = moved.round().nan_to_num(NO_DATA).short().numpy()
        return replace(volume, hu=hu)

    def of_landmarks(self, landmarks_mm: Landmarks) -> dict[str, Points]:
        def miss(point: Points, source: Points) -> Points:
            return self.source(torch.tensor(point)).numpy() - source

        return {name: least_squares(miss, point, args=(point,)).x for name, point in landmarks_mm.items()}


def with_osteophytes(volume: Volume, frame: Frame, rim_mm: Points, rng: np.random.Generator) -> Volume:
    """An ellipsoid of bone outside the front, back and lower rim, which stands proud of the face."""
    normal, centre = rim_normal(rim_mm), rim_mm.mean(axis=0)
    points = voxel_positions(volume, frame).numpy()
    near = (np.abs(points[..., 0] - centre[0]) < 25) & (np.abs(points[..., 2]) < 40)
    points, values = points[near], volume.hu[near].astype(float)
    for point in rim_mm[1:]:
        outward = (point - centre) / np.linalg.norm(point - centre)
        radii_mm = rng.uniform([3, 2.5, 4], [5.5, 4.5, 10])
        offsets = points - point - 0.7 * radii_mm[1] * outward - rng.uniform(0, 1.5) * normal
        axes = np.array([normal, outward, np.cross(normal, outward)])
        reach = np.linalg.norm(offsets @ axes.T / radii_mm, axis=1)
        values += (3 * (1 - reach) + 0.5).clip(0, 1) * (rng.uniform(300, 700) - values).clip(min=0)
    return with_values(volume, values, near)
