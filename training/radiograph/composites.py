"""Radiographs that the training images lack, made from those that they have."""

from dataclasses import replace

import cv2
import numpy as np

from pipelines.findings import Points
from pipelines.radiograph.crops import Picture, scale_of, similarity
from training.fields import pixel_positions
from training.radiograph.examples import UNKNOWN, Example
from training.radiograph.exposure import box
from training.radiograph.fractures import fractured
from training.radiograph.specimens import HEAD_RADIUS_MM

# The spine lies about this many head radii medial to the head.
MIDLINE = -7.3
TO_OTHER_SIDE = similarity((2 * MIDLINE, 0), mirrored=True)


def reaches_spine(example: Example) -> bool:
    if not example.located or example.extent is None:
        return False
    return example.extent[:, 0].min() < MIDLINE and example.extent[:, 1].max() > 9


def beside_shoulder(example: Example, rng: np.random.Generator) -> Example:
    """The neck, chest or abdomen in a wide radiograph, with the shoulder left out."""
    assert example.extent is not None
    (left, top), (_, bottom) = example.extent.min(axis=0), example.extent.max(axis=0)
    rows = (top, 2) if top < -6 and rng.random() < 0.5 else (0, max(bottom, 5))
    return Example(example.draw, "other", extent=box(max(left, -12), rows[0], -2.5, rows[1]))


def both_sides(first: Example, second: Example, rng: np.random.Generator, chest: bool) -> Example:
    """Two halves joined at the spine: a chest radiograph, or the short view that compares two shoulders."""

    def draw(to_joint: Points, size: int) -> Picture:
        share = np.clip(pixel_positions(to_joint, size)[0] - MIDLINE + 0.5, 0, 1)
        return share * first.draw(to_joint, size) + (1 - share) * second.draw(TO_OTHER_SIDE @ to_joint, size)

    low, high = ([-2, -5, 9], [3, 0, 15]) if chest else ([2, -5, 3], [4, -2.5, 6])
    side, top, bottom = rng.uniform(low, high)
    return Example(draw, "ap", extent=box(2 * MIDLINE - side, top, side, bottom))


def with_fracture(real: Example, rng: np.random.Generator) -> Example:
    """The bone is taken to be whatever is brighter than the tissue on either side of it."""
    to_humerus = similarity(scale=HEAD_RADIUS_MM, degrees=real.abduction_deg)

    def draw(to_joint: Points, size: int) -> Picture:
        picture, row = real.draw(to_joint, size), np.ones((1, int(2.4 / scale_of(to_joint)) | 1), np.uint8)
        tissue = cv2.blur(cv2.morphologyEx(cv2.blur(picture, (3, 3)), cv2.MORPH_OPEN, row), (13, 13))
        return tissue + fractured(picture - tissue, to_humerus @ to_joint, rng, alone=False)

    landmarks = np.concatenate([real.landmarks[:3], UNKNOWN[:1]])
    return replace(real, draw=draw, landmarks=landmarks, gap=UNKNOWN, signs={**real.signs, "fracture": True})


def with_chest_overlay(synthetic: Example, real: Example, rng: np.random.Generator) -> Example:
    """With the ribs, lung and grain of a real chest laid faintly over it, so that they predict no label."""
    to_chest = similarity(rng.uniform([-6, 1], [-4.6, 4]), rng.uniform(0.7, 1), rng.normal(0, 25))
    strength = rng.uniform(0.1, 0.5)

    def draw(to_joint: Points, size: int) -> Picture:
        picture, chest = synthetic.draw(to_joint, size), real.draw(to_chest @ to_joint, size)
        detail = (chest - cv2.blur(chest, (25, 25))).clip(-0.1, 0.1)
        return picture + detail * float(strength * 0.35 * picture.std() / (detail.std() + 0.003))

    return replace(synthetic, draw=draw)
