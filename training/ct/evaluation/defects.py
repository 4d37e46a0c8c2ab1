"""Bone taken from the front of a real glenoid, as repeated dislocation leaves it. No network trains on it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pipelines.catalogue.ct import BONE_LOSS, GLENOID_INCLINATION, GLENOID_VERSION, HUMERAL_SUBLUXATION
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.bone_angles import edge_on_axes
from pipelines.ct.sampling import corners, transform
from pipelines.findings import CuffFinding, Frame, Glenoid, Points
from pipelines.images import Volume
from training.fields import voxels_around, with_values

MOST_LOSS = 0.35
_REACH_MM = corners(np.array([-22, -16, -26]), np.array([8, 26, 24]))


@dataclass(frozen=True)
class Defect:
    """It takes `loss` of the circle's diameter off the intact rim, `down_deg` below straight ahead.

    Its edge is hollow by `curvature` (per mm) and wavy by `ripple_mm`. Under the face it leans outwards by
    `lean_deg`, and may have healed with a cortex. The gap fills with `fill_hu`.
    """

    loss: float
    down_deg: float = 0.0
    curvature: float = 0.0
    ripple_mm: float = 0.0
    lean_deg: float = 0.0
    cortex_hu: float = 0.0
    fill_hu: float = 40.0

    @staticmethod
    def drawn(loss: float, rng: np.random.Generator) -> "Defect":
        return Defect(loss, *rng.uniform([-5, -0.015, 0, -15, -300, -40], [45, 0.04, 0.5, 25, 600, 70]))

    def of_volume(self, volume: Volume, scapula: Frame, intact: Glenoid) -> Volume:
        assert intact.en_face
        axes, centre_mm = edge_on_axes(intact.normal, intact.rim_mm), intact.en_face.centre_mm
        face = Frame(scapula.to_patient(centre_mm), *axes @ scapula.axes)
        _, front, up = axes @ (intact.en_face.outline_mm - centre_mm).T
        rim_mm = np.interp(-self.down_deg, np.degrees(np.arctan2(up, front)), np.hypot(front, up), period=360)
        edge_mm = rim_mm - self.loss * intact.en_face.diameter_mm

        box, indices = voxels_around(volume, face.to_patient(_REACH_MM))
        before = volume.hu[box].astype(float)
        # Across each slice's thickness, so that the edge is as blurred as the scan.
        steps = np.linspace(-0.4, 0.4, 5)[:, None] * [volume.slice_mm / volume.spacing_mm[0], 0, 0]
        points = face.from_patient(transform(volume.to_patient, indices + steps[:, None, None, None]))
        within = self._within_mm(points, edge_mm)
        gone = (within + 0.5).clip(0, 1).mean(axis=0) * ((before - 50) / 40).clip(0, 1)
        cortex = (1 - np.abs(within + 0.9)).clip(0, 1).mean(axis=0) * ((before - 100) / 100).clip(0, 1)
        after = before + gone * (self.fill_hu - before) + cortex * max(self.cortex_hu, 0)
        return with_values(volume, after, box)

    def _within_mm(self, points_mm: Points, edge_mm: float) -> Points:
        out, front, up = np.moveaxis(points_mm, -1, 0)
        cos, sin = np.cos(np.radians(self.down_deg)), np.sin(np.radians(self.down_deg))
        across, along = cos * front - sin * up, sin * front + cos * up
        edge = edge_mm + self.curvature * along**2 / 2 + self.ripple_mm * np.sin(along / 2) ** 2
        # The top of the glenoid and the coracoid stay, and so does the head, beyond a dish over the face.
        edge += (up - 10).clip(min=0) ** 2 / 6 - np.tan(np.radians(self.lean_deg)) * out.clip(max=0)
        dish = 0.5 + (front**2 + (up - 4) ** 2) / 70
        return np.min(
            [across - edge, out + 14 - 0.3 * (edge - across), dish - out, 25 - np.hypot(front, up)], 0
        )


def with_defects(
    volume: Volume, intact: CuffFinding, count: int, rng: np.random.Generator
) -> Iterator[tuple[Volume, dict[Measurement, float]]]:
    """Defects whose sizes spread evenly up to `MOST_LOSS`, each with what it should read."""
    rows = (GLENOID_VERSION, GLENOID_INCLINATION, HUMERAL_SUBLUXATION)
    unchanged = {row: number for row in rows if (number := intact.number(row)) is not None}
    if intact.glenoid and intact.number(BONE_LOSS) is not None:
        for loss in MOST_LOSS * (np.arange(count) + rng.random(count)) / count:
            changed = Defect.drawn(loss, rng).of_volume(volume, intact.frame, intact.glenoid)
            yield changed, {BONE_LOSS: float(loss), **unchanged}
