"""Joint fluid, contrast and vessels, painted on a section."""

import math

import cv2
import numpy as np

from pipelines.findings import Mask, Muscle
from training.ct.painting import SectionCanvas


def add_fluids(canvas: SectionCanvas) -> None:
    rng = canvas.rng
    if not canvas.muscles.get(Muscle.SUBSCAPULARIS, np.zeros(0)).any():
        return
    if rng.random() < 0.35:
        _lay_axillary_vessels(canvas)
    if (chance := rng.random()) < 0.2:
        _fill_with_contrast(canvas)
    elif chance < 0.32:
        _fill_with_effusion(canvas)


def _pool(canvas: SectionCanvas, sites: Mask, radius_mm: float) -> Mask:
    """A rounded pool about one of the sites, often elongated."""
    if not sites.any():
        return sites
    rng, angle = canvas.rng, canvas.rng.normal(0, 0.7)
    row, column = np.unravel_index(rng.choice(np.flatnonzero(sites)), sites.shape)
    across = canvas.anterior_mm - canvas.anterior_mm[0, column]
    up = canvas.superior_mm - canvas.superior_mm[row]
    cos, sin, stretch = math.cos(angle), math.sin(angle), rng.uniform(0.9, 1.5)
    distance = cv2.magnitude((across * cos + up * sin) * stretch, (up * cos - across * sin) / stretch)
    return distance + rng.uniform(0, 0.15) * radius_mm * canvas.noise(8) < radius_mm


def _subscapular_recess(canvas: SectionCanvas) -> Mask:
    """Under the coracoid, over the top of subscapularis or between it and the bone."""
    muscle = canvas.muscles[Muscle.SUBSCAPULARIS]
    top = canvas.superior_mm > canvas.superior_mm[muscle.any(axis=1)].max() - canvas.rng.choice([8, 16, 28])
    return _pool(canvas, top & (canvas.distance_mm(muscle) < 3) & ~canvas.bone, canvas.rng.uniform(4, 11))


def _fill_with_contrast(canvas: SectionCanvas) -> None:
    """The outlines stay, since one section cannot tell contrast from a loose body."""
    rng = canvas.rng
    filled, beside_bone = _subscapular_recess(canvas), canvas.distance_mm(canvas.bone) < 8
    for muscle in canvas.muscles.values():
        if rng.random() < 0.3:
            filled |= _pool(canvas, muscle & beside_bone, rng.uniform(2.5, 8))
        if rng.random() < 0.2:
            surface = canvas.distance_mm(muscle) + canvas.distance_mm(~muscle) < rng.uniform(1.2, 3)
            filled |= surface & _pool(canvas, surface & ~beside_bone, rng.uniform(8, 25))
    canvas.paint(filled, np.exp(rng.uniform(np.log(250), np.log(2500))))


def _fill_with_effusion(canvas: SectionCanvas) -> None:
    """Fluid would count as muscle, so the outline goes round it."""
    recess = _subscapular_recess(canvas) & canvas.paintable
    canvas.paint(recess, min(canvas.rng.uniform(0, 25), canvas.muscle_hu - 20))
    canvas.muscles[Muscle.SUBSCAPULARIS] &= ~recess


def _lay_axillary_vessels(canvas: SectionCanvas) -> None:
    """Artery, vein and plexus, cut across or along, against the front of subscapularis."""
    rng, muscle = canvas.rng, canvas.muscles[Muscle.SUBSCAPULARIS]
    distance, (anterior, superior) = canvas.distance_mm(muscle), np.moveaxis(canvas.points_mm, -1, 0)
    level = rng.uniform(*np.quantile(superior[muscle], [0.15, 0.9]))
    in_front = (anterior > anterior[muscle].mean() + 4) & (np.abs(superior - level) < 12)
    enhancement = rng.choice([0, rng.uniform(30, 300), rng.uniform(300, 1800)], p=[0.25, 0.6, 0.15])
    gap_mm = rng.uniform(0.1, 1.5)
    for _ in range(rng.integers(2, 6)):
        radius = rng.uniform(2, 7)
        vessel = _pool(canvas, in_front & (np.abs(distance - radius) < 2) & (distance > 0), radius)
        canvas.paint(vessel & (distance > gap_mm), 45 + enhancement * rng.choice([0, 0.4, 1, 1]))
