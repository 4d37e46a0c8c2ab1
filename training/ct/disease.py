"""Degeneration painted into healthy muscles, whose outlines then are the premorbid ones."""

import cv2
import numpy as np

from pipelines.findings import Mask
from training.ct.painting import SectionCanvas


def degenerate(canvas: SectionCanvas) -> None:
    """Give each muscle, by chance, atrophy, diffuse fat, fatty streaks and osteophytes of any degree."""
    rng = canvas.rng
    share = rng.choice([0.0, 0.4, 0.9], p=[0.35, 0.4, 0.25])
    if rng.random() < 0.15:
        _mix_in_fat(canvas, canvas.hu < 120, rng.uniform(0.05, 0.35))
    for outline in canvas.muscles.values():
        if not outline.any() or rng.random() >= share:
            continue
        fat_hu = canvas.fat_hu + rng.uniform(-5, 35)
        part, box = canvas.around(outline)
        if rng.random() < 0.45:
            _mix_in_fat(part, outline[box], rng.uniform(0.1, 0.75))
            if rng.random() < 0.5:
                continue
        if rng.random() < 0.7:
            _streak(part, outline[box], fat_hu)
        if rng.random() < 0.7:
            _shrink(part, outline[box], fat_hu)
        if rng.random() < 0.3:
            _grow_osteophyte(canvas, outline)


def _mix_in_fat(canvas: SectionCanvas, region: Mask, share: float) -> None:
    """Fat finer than a pixel, which darkens the muscle and leaves its noise."""
    tissue = ((canvas.hu - canvas.fat_hu) / (canvas.muscle_hu - canvas.fat_hu)).clip(0, 1)
    weight = cv2.GaussianBlur(region * tissue, (0, 0), canvas.blur_mm / canvas.pixel_mm) * canvas.paintable
    uneven = 1 + canvas.rng.uniform(0, 0.25) * canvas.noise(18)
    canvas.hu -= cv2.patchNaNs(weight) * share * uneven * (canvas.muscle_hu - canvas.fat_hu)


def _shrink(canvas: SectionCanvas, outline: Mask, fat_hu: float) -> None:
    rng = canvas.rng
    depth = canvas.distance_mm(~outline)
    drift = rng.normal(0, 0.25) * canvas.superior_mm + rng.normal(0, 0.3) * canvas.anterior_mm
    keep = depth + drift + rng.uniform(0.3, 2.5) * canvas.noise(rng.uniform(5, 14))
    lost = outline & (keep <= np.quantile(keep[outline], min(1.0, rng.uniform(0.05, 1.1))))
    if rng.random() < 0.25:
        fascia = (depth <= 1.0) & (canvas.noise(10) > 0)
        lost &= ~fascia
    canvas.paint(lost, fat_hu + rng.uniform(0, 15) * np.abs(canvas.noise(3)))


def _streak(canvas: SectionCanvas, outline: Mask, fat_hu: float) -> None:
    """Lobules or winding septa of fat, stretched in one direction, and often sparing the muscle's surface."""
    rng = canvas.rng
    rows, columns = outline.shape
    stretch = np.diag([rng.choice([1, 2, 4.5]), 1])
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1)
    turn[:, :2] = turn[:, :2] @ stretch
    field = cv2.warpAffine(
        canvas.noise(rng.uniform(2, 7)), turn, (columns, rows), borderMode=cv2.BORDER_REFLECT
    )
    field = (np.abs(field) if rng.random() < 0.4 else field) + 0.2 * canvas.noise(15)
    deep = canvas.distance_mm(~outline) > rng.choice([0, 2, 3.5])
    canvas.paint(deep & (field < np.quantile(field[outline], rng.uniform(0.03, 0.65))), fat_hu)


def _grow_osteophyte(canvas: SectionCanvas, outline: Mask) -> None:
    rng = canvas.rng
    sites = np.argwhere(outline & (canvas.distance_mm(canvas.bone) < rng.choice([3, 7, 15])))
    if len(sites):
        site = np.zeros_like(outline)
        site[tuple(rng.choice(sites))] = True
        lump = canvas.distance_mm(site) + canvas.noise(4) < rng.uniform(2, 7.5)
        canvas.paint(lump & outline, rng.uniform(250, 700) + 80 * canvas.noise(3))
