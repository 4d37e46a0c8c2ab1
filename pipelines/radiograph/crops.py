"""Square crops of a radiograph, and what the networks see of them. Training and inference share both."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipelines.findings import Points

Picture = NDArray[np.float32]


def apply(affine: Points, points: Points) -> Points:
    """Points through a 3 × 3 affine."""
    return points @ affine[:2, :2].T + affine[:2, 2]


def similarity(
    shift: Points | tuple[float, float] = (0, 0),
    scale: float = 1.0,
    degrees: float = 0.0,
    mirrored: bool = False,
) -> Points:
    """The affine that mirrors left to right, turns clockwise on the screen, scales and then shifts."""
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    flip = -1 if mirrored else 1
    return np.array([[flip * cos, -sin, shift[0]], [flip * sin, cos, shift[1]], [0, 0, 1]])


def inverse(affine: Points) -> Points:
    return np.asarray(np.linalg.inv(affine), float)


def scale_of(affine: Points) -> float:
    return float(np.sqrt(abs(np.linalg.det(affine[:2, :2]))))


def centred(size: int, width: float) -> Points:
    """From the pixels of a square crop to a space in which it is `width` wide and centred on the origin."""
    corner = -width / size * (size - 1) / 2
    return similarity((corner, corner), width / size)


def whole(shape: tuple[int, ...], size: int) -> Points:
    """From the pixels of a square crop to those of an image that just fits into it."""
    return similarity(((shape[1] - 1) / 2, (shape[0] - 1) / 2)) @ centred(size, max(shape))


def cut(image: NDArray, to_image: Points, size: int, finest: int = 8) -> Picture:
    """A square crop, black beyond the image. A coarse pixel is the mean of up to `finest`² samples."""
    fine = min(max(1, round(scale_of(to_image))), finest)
    to_crop = similarity(((1 / fine - 1) / 2,) * 2, 1 / fine)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, (to_image @ to_crop)[:2], (size * fine,) * 2, flags=flags)
    return cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA).astype(np.float32, copy=False)


def network_input(crops: Sequence[Picture]) -> Tensor:
    """Two channels a crop: its standardised grey, and its detail at even contrast."""
    return torch.from_numpy(np.stack([_channels(crop) for crop in crops])).permute(0, 3, 1, 2)


def _channels(crop: Picture) -> Picture:
    grey = (crop - crop.mean()) / (crop.std() + 1e-4)
    detail = grey - _blur(grey, 9)
    strength = np.abs(detail)
    even = detail / (_blur(strength, 21) + 0.25 * strength.mean() + 1e-4)
    return np.stack([grey, 2.5 * np.tanh(even / 2.5)], axis=-1)


def _blur(picture: Picture, width: int) -> Picture:
    return cv2.blur(cv2.blur(picture, (width, width)), (width, width))
