"""What a rater drew of one muscle, in patient space, and how it falls on a section."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from pipelines.ct.sampling import transform
from pipelines.ct.section import PIXEL_MM, section_points
from pipelines.findings import Frame, Mask, Muscle, Points
from training.ct.painting import outline_mask

SECTION_MM = section_points(PIXEL_MM).numpy()

_NAMES = {
    Muscle.SUPRASPINATUS: r"(?i:supraspin|\bssp\b)|\bSS\b",
    Muscle.SUBSCAPULARIS: r"(?i:subscap|\bssc\b)|\bSC\b",
    Muscle.INFRASPINATUS: r"(?i:infraspin|\bisp\b)|\bIS\b",
    Muscle.TERES_MINOR: r"(?i:teres ?min|\btmi\b)|\bTM\b",
}
_NAMESAKES = r"(?i)\b(tendon|fossa|artery|vein|nerve|bursa|recess|joint|ligament)s?\b"


def muscle_named(name: str) -> Muscle | None:
    """None unless the text names exactly one, and not a structure that is called after it."""
    words = re.sub(r"[^A-Za-z]+", " ", name)
    named = [muscle for muscle, pattern in _NAMES.items() if re.search(pattern, words)]
    return named[0] if len(named) == 1 and not re.search(_NAMESAKES, words) else None


@dataclass(frozen=True, eq=False)
class Curve:
    muscle: Muscle
    points_mm: Points

    def depth_mm(self, normal: Points) -> float:
        """How thick the drawing may be along a direction, and still lie on one plane."""
        return 2.0

    def on(self, frame: Frame, flat: bool) -> Mask:
        return outline_mask(frame.from_patient(self.points_mm)[:, 1:])


@dataclass(frozen=True, eq=False)
class Voxels:
    muscle: Muscle
    mask: Mask
    to_patient: Points

    @cached_property
    def points_mm(self) -> Points:
        return transform(self.to_patient, np.argwhere(self.mask).astype(float))

    def depth_mm(self, normal: Points) -> float:
        return 1.2 * float(np.abs(normal @ self.to_patient[:3, :3]).sum())

    def on(self, frame: Frame, flat: bool) -> Mask:
        """A solid is cut. A flat drawing, which on the scan's own voxels is a staircase, is summed across."""
        own = frame.from_patient(self.points_mm)[:, 1:]
        near = (
            (own.min(axis=0) - 5 < SECTION_MM[..., 1:]) & (own.max(axis=0) + 5 > SECTION_MM[..., 1:])
        ).all(axis=-1)
        offsets = np.linspace(-1, 1, 13) * self.depth_mm(frame.lateral) if flat else np.zeros(1)
        points_mm = frame.to_patient(SECTION_MM[near]) + offsets[:, None, None] * frame.lateral
        indices = np.moveaxis(transform(np.linalg.inv(self.to_patient).astype(float), points_mm), -1, 0)
        values = np.zeros(near.shape)
        values[near] = ndimage.map_coordinates(self.mask, indices, float, order=1, mode="grid-constant").sum(
            axis=0
        )
        return values > 0.5 * (np.median(values[values >= 0.5 * values.max()]) if flat else 1)


Drawing = Curve | Voxels
