"""The exposed part of a radiograph, in square pixels and at full contrast."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipelines.findings import Mask, Points
from pipelines.images import Radiograph
from pipelines.radiograph.crops import Picture, similarity

_LONGEST_PX = 1024
_FLAT = 0.006
# A mask's edge is a step of at least this share of the contrast. Saturated air or bone fades in instead.
_STEP = 0.25
# At this size, real shoulders are rougher than `_SMOOTH` over a sixth of the picture or more.
_TEXTURE_PX, _SMOOTH, _LEAST_TEXTURE = 96, 0.0002, 0.1


@dataclass(frozen=True, eq=False)
class Field:
    """`to_stored` maps its pixels to the stored image's."""

    grey: Picture
    exposed: Mask
    to_stored: Points

    def shown(self, inverted: bool) -> Picture:
        """A mask is black either way: it is often laid on after the image has been inverted."""
        return (1 - self.grey if inverted else self.grey) * self.exposed


def field_of(image: Radiograph) -> Field:
    rows, columns = image.pixels.shape
    extent = np.array([columns, rows * image.pixel_aspect])
    shape = np.rint(extent * min(1, _LONGEST_PX / extent.max())).clip(1).astype(int)
    picture = cv2.resize(image.pixels, shape.tolist(), interpolation=cv2.INTER_AREA)
    x, y = np.array([columns, rows]) / shape
    to_stored = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])

    exposed = _unmasked(picture)
    low, high = _range(picture[exposed])
    grey = ((picture - low) / max(high - low, 1e-6)).clip(-0.25, 1.25).astype(np.float32)
    left, top, width, height = cv2.boundingRect(exposed.astype(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    return Field(grey[box], exposed[box], to_stored @ similarity((left, top)))


def _range(values: Picture) -> Points:
    return np.percentile(values[::3], [0.2, 99.8])


def _unmasked(picture: Picture) -> Mask:
    """All but a shutter, frame or padding: one flat grey that reaches the border and ends in a step."""
    everything = np.ones(picture.shape, bool)
    blank = np.sort(np.concatenate([picture[[0, -1]].ravel(), picture[:, [0, -1]].ravel()]))[
        sum(picture.shape)
    ]
    flat = np.pad(np.abs(picture - blank) < _FLAT, 1, constant_values=True).astype(np.uint8)
    cv2.floodFill(flat, None, (0, 0), 2)
    outside = flat[1:-1, 1:-1] == 2
    if outside.mean() < 0.02:
        return everything
    depth = cv2.distanceTransform((~outside).astype(np.uint8), cv2.DIST_C, 3)
    inside, edge = depth > 1, depth == 3
    if inside.mean() < 0.02 or not edge.any():
        return everything
    is_step = np.percentile(np.abs(picture[edge] - blank), 30) > _STEP * np.ptp(_range(picture[inside]))
    return inside if is_step else everything


def has_texture(picture: Picture) -> bool:
    """Whether wide parts of the picture have more structure than its noise explains, as a body has. The
    shapes of a test pattern are smooth between their edges."""
    scale = min(1, _TEXTURE_PX / max(picture.shape))
    size = np.ceil(scale * np.array(picture.shape[::-1])).astype(int).tolist()
    coarse, noise = (
        cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (picture, _roughness(picture))
    )
    # Averaging n × n pixels leaves 1 / n of their noise.
    is_rough = cv2.medianBlur(_roughness(coarse), 5) > scale * cv2.blur(noise, (5, 5)) + _SMOOTH
    wide = cv2.morphologyEx(is_rough.astype(np.uint8), cv2.MORPH_OPEN, np.ones((11, 11), np.uint8))
    return bool(wide.mean() > _LEAST_TEXTURE)


def _roughness(picture: Picture) -> Picture:
    """Zero on an even slope, and of the size of the noise where there is nothing else."""
    second_difference = np.array([1, -2, 1], np.float32)
    return np.abs(cv2.sepFilter2D(picture, -1, second_difference, second_difference)) / 6
