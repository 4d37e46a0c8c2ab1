"""Displaced fractures of the proximal humerus, made by moving parts of the bone's picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.findings import Points
from pipelines.radiograph.crops import Picture, inverse, scale_of, similarity
from training.fields import pixel_positions, smooth_noise


def fractured(bone: Picture, to_humerus: Points, rng: np.random.Generator, alone: bool) -> Picture:
    """Broken through the surgical neck, the greater tuberosity or both.

    `to_humerus` maps pixels to millimetres from the head's centre, laterally and down the shaft. The head
    turns only if the humerus is `alone` in the picture.
    """
    x, y = pixel_positions(to_humerus, len(bone))

    def beyond(distance_mm: NDArray, softest_mm: float = 5.0) -> NDArray:
        """A ragged break, which is sharp only where the beam runs along it."""
        ragged = smooth_noise(rng, bone.shape, max(2, rng.uniform(4, 12) / scale_of(to_humerus)))
        return np.clip(
            (distance_mm + ragged * rng.uniform(0.5, 3)) / rng.uniform(0.7, softest_mm) + 0.5, 0, 1
        )

    def moved(part: Picture, pivot: tuple[float, float], shift: Points, degrees: float) -> Picture:
        move = similarity(pivot + shift, 1, degrees) @ inverse(similarity(pivot))
        affine = (inverse(to_humerus) @ move @ to_humerus)[:2]
        return cv2.warpAffine(
            part, affine, bone.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )

    kind, head, fragments = rng.random(), bone, np.zeros_like(bone)
    if kind < 0.8:
        level = rng.uniform(14, 38)
        shaft = head * beyond(y - level - (x - 10) * rng.normal(0, 0.35))
        if not alone:
            shaft *= np.clip((32 - np.abs(x - 10)) / 8, 0, 1)
        shift = np.array([rng.uniform(5, 18) * rng.choice([-1, 1], p=[0.7, 0.3]), -rng.uniform(0, 18)])
        head, fragments = head - shaft, moved(shaft, (10, level), shift, rng.normal(0, 12))
    if kind > 0.4:
        inner = rng.uniform(10, 20) + y * rng.uniform(0.1, 0.5)
        tuberosity = head * beyond(x - inner, 3) * beyond(rng.uniform(10, 30) - y)
        if not alone:
            tuberosity *= np.clip((y + 26) / 3, 0, 1)
        shift = rng.uniform([3, -9], [9, 4])
        head, fragments = head - tuberosity, fragments + moved(tuberosity, (22, 0), shift, rng.normal(0, 12))
    if alone and kind < 0.8:
        head = moved(head, (0, 0), np.zeros(2), rng.normal(0, 22))
    return head + fragments
