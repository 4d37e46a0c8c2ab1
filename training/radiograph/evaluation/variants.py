"""The same radiograph, stored in other ways. None of them should change its angle."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from pipelines.images import Radiograph


def _resized(image: Radiograph, across: float, down: float) -> Radiograph:
    method = cv2.INTER_AREA if max(across, down) <= 1 else cv2.INTER_CUBIC
    pixels = cv2.resize(image.pixels, None, fx=across, fy=down, interpolation=method).clip(0, 1)
    return replace(image, pixels=pixels, pixel_aspect=image.pixel_aspect * across / down)


def _scaled(image: Radiograph, longest_px: int) -> Radiograph:
    factor = longest_px / max(image.pixels.shape)
    return _resized(image, factor, factor)


def _rotated(image: Radiograph, degrees: float) -> Radiograph:
    pixels = np.pad(image.pixels, max(image.pixels.shape) // 10)
    rows, columns = pixels.shape
    turn = cv2.getRotationMatrix2D((columns / 2, rows / 2), degrees, 1)
    return replace(image, pixels=cv2.warpAffine(pixels, turn, (columns, rows)))


VARIANTS: dict[str, Callable[[Radiograph], Radiograph]] = {
    "mirrored": lambda image: replace(image, pixels=image.pixels[:, ::-1]),
    "inverted": lambda image: replace(image, pixels=1 - image.pixels),
    "turned by 90°": lambda image: replace(
        image, pixels=np.rot90(image.pixels), pixel_aspect=1 / image.pixel_aspect
    ),
    "rotated by 15°": lambda image: _rotated(image, 15),
    "rotated by −15°": lambda image: _rotated(image, -15),
    "400 pixels": lambda image: _scaled(image, 400),
    "3,000 pixels": lambda image: _scaled(image, 3000),
    "non-square pixels": lambda image: _resized(image, 1, 0.7),
    "flat and dark": lambda image: replace(image, pixels=np.rint(12 + 60 * image.pixels**1.3) / 255),
}


def fluoroscopic_close_up(image: Radiograph) -> Radiograph:
    """The middle of the image as an image intensifier shows it: in a round field, with bone dark."""
    rows, columns = image.pixels.shape
    half = min(rows, columns) // 4
    middle = image.pixels[rows // 2 - half : rows // 2 + half, columns // 2 - half : columns // 2 + half]
    return replace(image, pixels=(1 - middle) * (np.hypot(*np.indices(middle.shape) - half) < half))
