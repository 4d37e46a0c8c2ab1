"""Known changes to the shape of a real glenoid and acromion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pipelines.ct.sampling import Scan, in_frame, in_patient
from pipelines.findings import Frame, Points
from pipelines.images import NO_DATA, Volume


@dataclass(frozen=True)
class Warp:
    """Shears the glenoid and the head sideways, and lengthens the acromion. The scapula's body stays put."""

    version_deg: float
    inclination_deg: float
    acromion_mm: float

    def shift(self, points_las_mm: Tensor) -> Tensor:
        lateral, anterior, superior = points_las_mm.unbind(dim=-1)
        shear = -np.tan(np.radians(self.version_deg)) * (anterior - 10).clamp(-22, 22)
        shear -= np.tan(np.radians(self.inclination_deg)) * (superior + 3).clamp(-25, 22)
        roof = ((superior - 16) / 8).clamp(0, 1) * ((lateral - 20) / 20).clamp(0, 1)
        sideways = shear * (lateral / 16).clamp(0, 1) * (1 - roof) + self.acromion_mm * roof
        return sideways[..., None] * points_las_mm.new_tensor([1, 0, 0])

    def of_volume(self, volume: Volume, frame: Frame) -> Volume:
        scan = Scan.of(volume)
        points = in_frame(frame, scan.points()[1:-1, 1:-1, 1:-1])
        hu = scan.sample(in_patient(frame, points - self.shift(points)))
        return replace(volume, hu=hu.round().nan_to_num(NO_DATA).short().numpy())

    def of_landmarks(self, landmarks_mm: Mapping[str, Points]) -> dict[str, Points]:
        sources = moved = torch.tensor(np.array(list(landmarks_mm.values())))
        for _ in range(40):
            moved = (moved + sources + self.shift(moved)) / 2
        return dict(zip(landmarks_mm, moved.numpy(), strict=True))
