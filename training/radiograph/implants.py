"""Plates, nails, screws and anchors, laid over real and synthetic radiographs alike.

They are drawn in joint space, scaled to millimetres for a head of the usual size.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from pipelines.findings import Points
from pipelines.radiograph.crops import Picture, apply, inverse, scale_of, similarity
from pipelines.radiograph.geometry import ACROMION, INFERIOR, SUPERIOR, TUBEROSITY
from pipelines.radiograph.landmarks import MEAN_LANDMARKS
from training.radiograph.examples import Example
from training.radiograph.specimens import HEAD_RADIUS_MM

_SUBPIXEL_BITS = 3


class Rod(NamedTuple):
    """A stroke of metal with round ends, or a hole through it."""

    start_mm: Points
    end_mm: Points
    width_mm: float
    solid: bool = True


Implant = Callable[[Points, np.random.Generator], Iterator[Rod]]


def _towards(degrees: float) -> Points:
    """0° is medial and 90° is up."""
    return -np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def _screw(head: Points, tip: Points, width_mm: float, rng: np.random.Generator) -> Iterator[Rod]:
    yield Rod(head, tip, width_mm)
    yield Rod(head, head, width_mm * rng.uniform(1.2, 2))
    if rng.random() < 0.5:
        along = (tip - head) / max(float(np.linalg.norm(tip - head)), 1)
        ridge = along[::-1] * [1, -1] * (width_mm / 2 + 0.6)
        for distance in np.arange(0, np.linalg.norm(tip - head) * rng.uniform(0.3, 1), 2.2):
            yield Rod(tip - distance * along - ridge, tip - distance * along + ridge, 0.6)


def plate(landmarks: Points, rng: np.random.Generator) -> Iterator[Rod]:
    """On the tuberosity and the shaft. Rotating the arm turns it from edge-on to face-on."""
    edge, facing = landmarks[TUBEROSITY, 0], np.cos(np.radians(min(abs(rng.normal(0, 42)), 100)))
    heights = np.array([rng.uniform(-19, -3), 4, 20, 40, rng.uniform(70, 130)])
    path = np.stack([8 + (edge - 8 + np.array([0, 2, 0, -4, -5]) + rng.normal(0, 1.2)) * facing, heights], 1)
    widths = rng.uniform(3, 6) + np.array([15, 15, 9, 7]) * rng.uniform(0.6, 1.1) * np.sqrt(1 - facing**2)
    for (start, end), width in zip(pairwise(path), widths, strict=True):
        yield Rod(start, end, width)

    def on_plate(height: float) -> Points:
        return np.array([np.interp(height, heights, path[:, 0]), height])

    for height in np.arange(heights[0] + 1, heights[-1], rng.uniform(6, 11)) if facing < 0.9 else ():
        hole = on_plate(height) + np.array([rng.uniform(-0.3, 0.3) * widths[0] * (height < 20), 0])
        yield Rod(hole, hole, rng.uniform(1.5, 3.5), solid=False)
    width = rng.uniform(2.2, 3.8)
    for height in rng.uniform(heights[0] + 2, 26, rng.integers(2, 9)):
        start, tip = on_plate(height), _towards(rng.normal(45 - 2.2 * height, 25)) * rng.uniform(9, 21)
        yield from _screw(start, tip * [max(facing, 0.5), 1], width, rng)
    for height in np.arange(rng.uniform(36, 55), heights[-1], rng.uniform(10, 20)):
        start = on_plate(height)
        yield from _screw(start, start - [rng.uniform(26, 33) * facing, rng.normal(0, 2)], width, rng)


def nail(landmarks: Points, rng: np.random.Generator) -> Iterator[Rod]:
    top, knee = np.array([rng.uniform(4, 17), rng.uniform(-23, -10)]), np.array([rng.normal(10, 2), 35])
    width = rng.uniform(6.5, 11)
    yield Rod(top, knee, width)
    yield Rod(knee, knee + np.array([rng.normal(0, 4), 200]), width * rng.uniform(0.75, 1))
    for share in rng.uniform(0.1, 0.85, rng.integers(1, 5)):
        through, along = top + share * (knee - top), _towards(rng.normal(10, 22)) * rng.uniform(0.4, 1)
        yield from _screw(through - 17 * along, through + 27 * along, rng.uniform(3, 4.5), rng)


def pins(landmarks: Points, rng: np.random.Generator) -> Iterator[Rod]:
    """Loose screws or wires through the tuberosity."""
    wires = rng.random() < 0.4
    for _ in range(rng.integers(2, 5)):
        start = np.array([landmarks[TUBEROSITY, 0] + rng.normal(0, 2), rng.uniform(-14, 25)])
        tip = rng.normal([-10, 0], [5, 10])
        if wires:
            yield Rod(start + (start - tip) * rng.uniform(0, 0.7), tip, rng.uniform(1.5, 2.5))
        else:
            yield from _screw(start, tip, rng.uniform(3, 4.5), rng)


def anchors(landmarks: Points, rng: np.random.Generator) -> Iterator[Rod]:
    """Of a cuff repair. They lie under the cortex, which keeps its outline."""
    for _ in range(rng.integers(1, 5)):
        start = -_towards(-rng.uniform(10, 65)) * rng.uniform(17, 24)
        tip = start + _towards(rng.normal(-45, 25)) * rng.uniform(4, 12)
        yield from _screw(start, tip, rng.uniform(2, 3.6), rng)


def glenoid_hardware(landmarks: Points, rng: np.random.Generator) -> Iterator[Rod]:
    """The screws of a bone block or a fracture, or the anchors of a labral repair."""
    short, direction = rng.random() < 0.35, rng.normal(0, 20)
    for share in rng.uniform(0.05, 0.9 if short else 0.6, rng.integers(2, 4)):
        start = landmarks[INFERIOR] + share * (landmarks[SUPERIOR] - landmarks[INFERIOR])
        start = start - [rng.uniform(2, 9 if short else 16), 0]
        length = rng.uniform(3, 7) if short else rng.uniform(5, 32)
        tip = start + _towards(direction + rng.normal(0, 8)) * length * rng.choice([1, -0.4], p=[0.7, 0.3])
        yield from _screw(start, tip, rng.uniform(1.8, 2.8) if short else rng.uniform(3, 4.5), rng)


def bystander(landmarks: Points, rng: np.random.Generator) -> Iterator[Rod]:
    """Metal that changes no measurement: a plate on the clavicle, or snaps and clips beside the joint."""
    if rng.random() < 0.5:
        start = landmarks[ACROMION] + rng.uniform([-50, -24], [-26, -12])
        along = _towards(rng.normal(0, 8))
        yield Rod(start, start + 90 * along, rng.uniform(3, 8))
        for distance in np.arange(2, 90, rng.uniform(7, 14)):
            head = start + distance * along
            yield from _screw(head, head + rng.normal([0, 13], 2), 2.8, rng)
        return
    for _ in range(rng.integers(1, 4)):
        centre = _towards(rng.uniform(-60, 240)) * rng.uniform(46, 70)
        width = rng.uniform(2, 11)
        yield Rod(centre, centre + rng.normal(0, 12 / width, 2), width)
        yield Rod(centre, centre, width * rng.uniform(0, 0.6), solid=False)


# Each implant's share, whether it moves with the arm, and the sign that it raises.
IMPLANTS: dict[Implant, tuple[float, bool, str | None]] = {
    plate: (0.36, True, "humeral_implant"),
    nail: (0.11, True, "humeral_implant"),
    pins: (0.07, True, "humeral_implant"),
    anchors: (0.13, True, None),
    glenoid_hardware: (0.18, False, "glenoid_implant"),
    bystander: (0.15, False, None),
}


def with_implant(example: Example, rng: np.random.Generator, implant: Implant | None = None) -> Example:
    """By default a random implant. The example's arm must have a known direction."""
    implant = implant or list(IMPLANTS)[rng.choice(len(IMPLANTS), p=[row[0] for row in IMPLANTS.values()])]
    _, on_arm, sign = IMPLANTS[implant]
    to_joint = similarity(scale=1 / HEAD_RADIUS_MM, degrees=-example.abduction_deg * on_arm)
    landmarks = apply(inverse(to_joint), example.landmarks)
    rods = list(implant(np.where(np.isfinite(landmarks), landmarks, MEAN_LANDMARKS * HEAD_RADIUS_MM), rng))
    opacity, brightness, blur = rng.uniform(0.45, 1), rng.uniform(0.95, 1.5), rng.uniform(0.3, 0.8)

    def draw(from_pixels: Points, size: int) -> Picture:
        picture, to_pixels = example.draw(from_pixels, size), inverse(from_pixels) @ to_joint
        metal = cv2.GaussianBlur(_cover(rods, to_pixels, size), None, blur)
        return picture + metal * opacity * (brightness * float(picture.max()) - picture)

    signs = dict(example.signs)
    if sign == "humeral_implant":
        # Most of these humeri were broken, and the metal hides whether they still are.
        signs.pop("fracture", None)
    return replace(example, draw=draw, signs=signs | ({sign: True} if sign else {}))


def _cover(rods: list[Rod], to_pixels: Points, size: int) -> Picture:
    """The share of each pixel that is metal."""
    fine, to_fine = np.zeros((3 * size,) * 2, np.uint8), similarity((1, 1), 3) @ to_pixels
    ends = np.rint(apply(to_fine, np.array([rod[:2] for rod in rods])) * 2**_SUBPIXEL_BITS).astype(int)
    scale = scale_of(to_fine)
    for rod, (start, end) in zip(rods, ends.tolist(), strict=True):
        width = max(1, round(rod.width_mm * scale))
        cv2.line(fine, start, end, 255 * rod.solid, width, cv2.LINE_8, _SUBPIXEL_BITS)
    return cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA) / np.float32(255)
