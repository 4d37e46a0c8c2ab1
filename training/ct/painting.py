"""A labelled section that simulations can paint tissue on."""

import copy
import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.ct.outlines import Image
from pipelines.ct.polygons import enclosed
from pipelines.ct.section import PIXEL_MM, section_pixels, section_points
from pipelines.findings import Mask, Muscle, Points
from training.fields import smooth_noise

Box = tuple[slice, slice]


def rasterise(polygon_as_mm: Points, shape: tuple[int, ...], pixel_mm: float) -> Mask:
    """The pixels whose centres a polygon holds."""
    return enclosed(section_pixels(polygon_as_mm, pixel_mm), shape)


def outline_mask(outline_as_mm: Points, pixel_mm: float = PIXEL_MM) -> Mask:
    """An outline on the section's grid."""
    return rasterise(outline_as_mm, section_points(pixel_mm).shape, pixel_mm)


@dataclass(eq=False)
class SectionCanvas:
    """`hu` is NaN outside the scan. `bone` is normal bone, which nothing is painted over.

    `points_mm` holds each pixel's (anterior, superior) position. `anterior_mm` is one row of it, and
    `superior_mm` one column.
    """

    hu: Image
    muscles: dict[Muscle, Mask]
    bone: Mask
    pixel_mm: float
    rng: np.random.Generator

    def __post_init__(self) -> None:
        cuff = self.hu[self.cuff]
        cuff = cuff[(cuff > 0) & (cuff < 130)]
        fat = self.hu[(self.hu > -150) & (self.hu < -50)]
        # The only outlined muscle may be all fat.
        self.muscle_hu = float(np.median(cuff)) if cuff.size else 50.0
        self.noise_hu = 0.8 * float(cuff.std()) if cuff.size else 10.0
        self.fat_hu = float(np.median(fat)) if fat.size else -95.0
        self.blur_mm = self.rng.uniform(0.45, 1.0)
        self.paintable = ~self.bone & ~(self.hu > 166)
        self.points_mm = section_points(self.pixel_mm).numpy()[..., 1:]

    @property
    def cuff(self) -> Mask:
        return np.logical_or.reduce(list(self.muscles.values()))

    @property
    def anterior_mm(self) -> Image:
        return self.points_mm[:1, :, 0]

    @property
    def superior_mm(self) -> Image:
        return self.points_mm[:, :1, 1]

    def noise(self, cell_mm: float) -> Image:
        return smooth_noise(self.rng, self.hu.shape, cell_mm / self.pixel_mm)

    def distance_mm(self, mask: Mask) -> Image:
        """How far each pixel lies from the mask."""
        return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5) * self.pixel_mm

    def around(self, mask: Mask) -> tuple["SectionCanvas", Box]:
        """A view of the part that painting on the mask can change, which is quicker to work on."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        reach = math.ceil(4 * self.blur_mm / self.pixel_mm)
        box = np.s_[max(top - reach, 0) : top + height + reach, max(left - reach, 0) : left + width + reach]
        part = copy.copy(self)
        part.hu, part.bone, part.paintable = self.hu[box], self.bone[box], self.paintable[box]
        part.points_mm, part.muscles = self.points_mm[box], {}
        return part, box

    def paint(self, mask: Mask, hu: float | NDArray[np.floating]) -> None:
        """Blend in tissue with the scan's own noise and a scanner's soft edges."""
        part, box = self.around(mask)
        weight = cv2.GaussianBlur(mask[box].astype(np.float32), (0, 0), self.blur_mm / self.pixel_mm)
        tissue = hu[box] if isinstance(hu, np.ndarray) else float(hu)
        grain = self.noise_hu * part.noise(self.rng.uniform(1.2, 2.2))
        part.hu += weight * part.paintable * (tissue + grain - part.hu)
