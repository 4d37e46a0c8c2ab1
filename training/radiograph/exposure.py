"""What differs between X-ray rooms: processing, collimation, markers and noise."""

import cv2
import numpy as np

from pipelines.findings import Points
from pipelines.radiograph.crops import Picture
from training.fields import smooth_noise

_WORDS = ("L", "R", "D", "E", "LT", "RT", "AP", "EXT", "L 27", "ERECT", "GRASHEY")


def process(picture: Picture, rng: np.random.Generator, blur_px: float) -> Picture:
    """Another vendor's contrast, sharpening and noise. `blur_px` is the most that it may blur."""
    size = len(picture)
    picture = cv2.normalize(picture, None, 0, 1, cv2.NORM_MINMAX).clip(0)
    gamma = np.log(rng.uniform(0.28, 0.6)) / np.log(np.clip(picture.mean(), 0.05, 0.9))
    picture = picture ** float(np.clip(gamma, 0.6, 2))
    if rng.random() < 0.6:
        width = int(rng.uniform(0.03, 0.2) * size) | 1
        picture -= cv2.blur(cv2.blur(picture, (width, width)), (width, width)) * rng.uniform(0, 0.7)
    if rng.random() < 0.4:
        picture += (picture - cv2.GaussianBlur(picture, None, rng.uniform(0.7, 2))) * rng.uniform(0, 2)
    picture += smooth_noise(rng, picture.shape, size / 1.5) * float(picture.std()) * rng.uniform(0, 0.3)
    if rng.random() < 0.4:
        picture = cv2.GaussianBlur(picture, None, rng.uniform(0.3, blur_px))
    grain = smooth_noise(rng, picture.shape, rng.uniform(1, 2.2))
    picture += grain * float(picture.std() * 10 ** rng.uniform(-2.4, -1.05))
    picture = cv2.normalize(picture, None, 0, 1, cv2.NORM_MINMAX)
    if rng.random() < 0.3:
        black = rng.uniform(-0.2, 0)
        picture = black + picture * (rng.uniform(1, 1.3) - black)
    floor = max(0.0, rng.uniform(-0.3, 0.3))
    levels = rng.uniform(30, 250)
    return floor + (1 - floor) * np.rint(picture.clip(0, 1) * levels) / levels


def mark(picture: Picture, rng: np.random.Generator) -> Picture:
    """Side markers, and now and then a wire or a screw."""
    size = len(picture)
    ink = np.zeros(picture.shape, np.uint8)
    if rng.random() < 0.45:
        x, y = rng.integers(0, size, 2).tolist()
        scale = rng.uniform(0.25, 0.8)
        if rng.random() < 0.4:
            cv2.rectangle(ink, (x - 2, y + 2), (x + int(22 * scale), y - int(26 * scale)), 90, -1)
        word = _WORDS[rng.integers(len(_WORDS))]
        cv2.putText(ink, word, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, 255, 1 + (scale > 0.6), cv2.LINE_AA)
    if rng.random() < 0.15:
        path = rng.uniform(0, size, 2) + np.cumsum(rng.normal(0, rng.uniform(3, 25), (3, 2)), axis=0)
        cv2.polylines(ink, [path.astype(np.int32)], False, 200, int(rng.integers(1, 3)), cv2.LINE_AA)
    return np.minimum(picture + ink[:, :: rng.choice([-1, 1])] * np.float32(rng.uniform(0.3, 1) / 255), 1.2)


def collimate(picture: Picture, field_px: Points, rng: np.random.Generator) -> Picture:
    """Blank what lies outside a convex polygon, mostly in black."""
    inside = np.zeros(picture.shape, np.uint8)
    cv2.fillConvexPoly(inside, np.rint(field_px).astype(np.int32), 255, cv2.LINE_AA)
    weight = inside * np.float32(1 / 255)
    if rng.random() < 0.3:
        weight = cv2.blur(weight, (5, 5))
    level = float(rng.choice([0, rng.uniform(0, 0.4), rng.uniform(0.7, 1.1)], p=[0.6, 0.25, 0.15]))
    return np.asarray(level + (picture - level) * weight, np.float32)


def disc(size: int, rng: np.random.Generator) -> Points:
    """The round field of an image intensifier or a cone."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    return size * (rng.normal(0.5, 0.02, 2) + rng.uniform(0.42, 0.58) * np.c_[np.cos(angles), np.sin(angles)])


def box(left: float, top: float, right: float, bottom: float) -> Points:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
