"""Degeneration put into the voxels of a real scan, with its true ratios.

It is of another kind than training paints: the belly contracts towards a point, the
fat is copied from the patient's own voxels, it marbles the belly up to its surface in straight sheets or in
lobules, and bone comes as ellipsoids.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from pipelines.ct.composition import classify_tissues
from pipelines.ct.sampling import corners, transform
from pipelines.ct.section import PIXEL_MM, cut_section, section_pixels, section_points
from pipelines.findings import Mask, Muscle, Points, Ratios, Thresholds, Tissues
from pipelines.images import Volume
from training.ct.cases import Shoulder
from training.ct.painting import outline_mask
from training.demo.phantom import blurred_noise
from training.fields import voxels_around

REACH_MM = 12.0
MOST_MARBLING = 0.6
_SLAB_MM = corners(np.array([-REACH_MM, -58, -102]), np.array([REACH_MM, 70, 58]))


def implant_disease(
    volume: Volume, shoulder: Shoulder, severities: dict[Muscle, float], rng: np.random.Generator
) -> tuple[Volume, dict[Muscle, Ratios]]:
    """A severity runs from 0, untouched, to 1, all fat."""
    box, indices = voxels_around(volume, shoulder.frame.to_patient(_SLAB_MM))
    hu, indices = volume.hu.copy(), indices.reshape(-1, 3)
    points = shoulder.frame.from_patient(transform(volume.to_patient, indices))
    slab = np.abs(points[:, 0]) < REACH_MM
    voxels, points = tuple(indices[slab].T), points[slab]
    values = hu[voxels].astype(np.float32)
    smoothed = ndimage.uniform_filter(hu[box], 3).ravel()[slab]
    fat = values[(np.abs(smoothed + 105) < 20) & (np.abs(values + 105) < 60)]
    healthy, truth = cut_section(volume, shoulder.frame), {}
    for muscle, line in shoulder.outlines_mm.items():
        before = classify_tissues(healthy, outline_mask(line), Thresholds())
        # The outline's own pixels go through the same simulation as the voxels, and give the truth.
        places = np.vstack([points, section_points(PIXEL_MM).numpy()[before.premorbid]])
        shares = _disease(places, before.premorbid, severities[muscle], rng)
        (atrophy, streaks, bone), on_section = np.split(shares, [len(points)], axis=1)
        is_soft = values < Thresholds().bone_above_hu
        values += (atrophy + streaks) * is_soft * (rng.choice(fat, len(values)) - values)
        values += bone * (rng.uniform(350, 650) - values)
        truth[muscle] = _true_ratios(before, *on_section)
    hu[voxels] = values.round()
    return replace(volume, hu=hu), truth


def _true_ratios(before: Tissues, atrophy: Points, streaks: Points, bone: Points) -> Ratios:
    """What was put in, with what the healthy muscle had."""
    remaining, fat, dense = (each[before.premorbid] for each in (before.remaining, before.fat, before.bone))
    belly = remaining * (1 - atrophy)
    bone = np.maximum(dense, bone)
    infiltration = np.where(fat, belly, remaining * streaks) * (1 - bone)
    return Ratios(1 - float(belly.mean()), float(infiltration.mean()), float((belly * bone).mean()))


def _disease(points: Points, outline: Mask, severity: float, rng: np.random.Generator) -> Points:
    """Three rows: each point's share of fat round the belly, of fat within it, and of new bone."""
    if not severity:
        return np.zeros((3, len(points)))
    lateral, points = points[:, 0], points[:, 1:]
    depth = PIXEL_MM * (ndimage.distance_transform_edt(outline) - ndimage.distance_transform_edt(~outline))

    def at(image: np.ndarray, places: Points) -> Points:
        return ndimage.map_coordinates(image, section_pixels(places, PIXEL_MM).T[::-1], order=1, cval=-9)

    def inside(places: Points, margin_mm: float = 0.0) -> Points:
        return np.clip(at(depth, places) + margin_mm + 0.5, 0, 1)

    grid = section_points(PIXEL_MM)[..., 1:].numpy()
    anchor = rng.choice(grid[depth > 0.5 * depth.max()])
    marbling = min(MOST_MARBLING, severity * min(1, rng.uniform(-0.2, 1.4))) * (severity < 1)
    scale = np.sqrt(max(1e-4, (1 - severity) / (1 - max(0, marbling))))
    belly = inside(anchor + (points - anchor) / scale) if scale < 0.98 else inside(points, 0.3)
    if rng.random() < 0.5:
        angle, period_mm = rng.uniform(0, np.pi), rng.uniform(5, 10)
        height_mm = np.abs((points @ [np.cos(angle), np.sin(angle)]) % period_mm - period_mm / 2)
    else:
        lobules = blurred_noise(outline.shape, (sigma_mm := rng.uniform(1, 2)) / PIXEL_MM, rng)
        height_mm = at(sigma_mm * lobules, points)
    streaks = np.zeros(len(points))
    if marbling > 0.03:
        streaks = belly * np.clip(np.quantile(height_mm[belly > 0.5], marbling) - height_mm + 0.5, 0, 1)
    bone = np.zeros(len(points))
    if severity < 0.8 and rng.random() < 0.4:
        centre, radii = anchor + scale * (rng.choice(grid[depth > 3]) - anchor), rng.uniform(2, 7, 2)
        distance = np.hypot(np.linalg.norm((points - centre) / radii, axis=1), lateral / 9)
        bone = inside(points) * np.clip((1 - distance) * radii.min() + 0.5, 0, 1)
    return np.array([np.maximum(0, inside(points, 0.3) - belly), streaks, bone])
