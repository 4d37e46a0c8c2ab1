"""Degeneration put into the voxels of a real scan, with its true ratios.

It is of another kind than training paints: the belly contracts towards a point, the
fat is copied from the patient's own voxels, it enters as straight sheets, and bone comes as ellipsoids.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from pipelines.ct.composition import classify_tissues, tissue_ratios
from pipelines.ct.sampling import corners, transform
from pipelines.ct.section import PIXEL_MM, cut_section, section_pixels, section_points
from pipelines.findings import Muscle, Points, Ratios, Thresholds
from pipelines.images import Volume
from training.ct.cases import Shoulder
from training.ct.painting import outline_mask

REACH_MM = 12.0
_SLAB_MM = corners(np.array([-REACH_MM, -58, -102]), np.array([REACH_MM, 70, 58]))


def implant_disease(
    volume: Volume, shoulder: Shoulder, severities: dict[Muscle, float], rng: np.random.Generator
) -> tuple[Volume, dict[Muscle, Ratios]]:
    """A severity runs from 0, untouched, to 1, all fat."""
    reached = transform(np.linalg.inv(volume.to_patient), shoulder.frame.to_patient(_SLAB_MM))
    low = np.maximum(reached.min(axis=0).astype(int), 0)
    box = tuple(map(slice, low, reached.max(axis=0).astype(int) + 1))
    hu = volume.hu.copy()
    indices = np.indices(hu[box].shape).reshape(3, -1).T + low
    points = shoulder.frame.from_patient(transform(volume.to_patient, indices))
    slab = np.abs(points[:, 0]) < REACH_MM
    voxels, points = tuple(indices[slab].T), points[slab]
    values = hu[voxels].astype(np.float32)
    fat = values[
        (np.abs(ndimage.uniform_filter(hu[box], 3).ravel()[slab] + 105) < 20) & (np.abs(values + 105) < 60)
    ]
    outlines = {muscle: outline_mask(line) for muscle, line in shoulder.outlines_mm.items()}
    for muscle, outline in outlines.items():
        if severities[muscle]:
            values = _degenerate(values, points, outline, fat, severities[muscle], rng)
    hu[voxels] = values.round()
    diseased = replace(volume, hu=hu)
    section = cut_section(diseased, shoulder.frame).hu
    return diseased, {
        m: tissue_ratios(classify_tissues(section, mask, Thresholds())) for m, mask in outlines.items()
    }


def _degenerate(
    hu: np.ndarray,
    points: Points,
    outline: np.ndarray,
    fat: np.ndarray,
    severity: float,
    rng: np.random.Generator,
) -> np.ndarray:
    lateral, points = points[:, 0], points[:, 1:]
    depth = PIXEL_MM * (ndimage.distance_transform_edt(outline) - ndimage.distance_transform_edt(~outline))

    def inside(places: Points, margin_mm: float = 0.0) -> np.ndarray:
        below = ndimage.map_coordinates(depth, section_pixels(places, PIXEL_MM).T[::-1], order=1, cval=-9)
        return np.clip(below + margin_mm + 0.5, 0, 1)

    grid = section_points(PIXEL_MM)[..., 1:].numpy()
    anchor = rng.choice(grid[depth > 0.5 * depth.max()])
    infiltration = min(0.45, severity * rng.uniform(0, 1)) * (severity < 1)
    scale = np.sqrt(max(1e-4, (1 - severity) / (1 - infiltration)))
    belly = inside(anchor + (points - anchor) / scale) if scale < 0.98 else np.ones(len(points))
    angle, period_mm = rng.uniform(0, np.pi), rng.uniform(7, 12)
    phase_mm = np.abs((points @ [np.cos(angle), np.sin(angle)]) % period_mm - period_mm / 2)
    # The sheets stop short of the belly's surface, so that it stays in one piece.
    core = inside(anchor + (points - anchor) / scale, -2.5 / scale)
    sheets = np.clip(infiltration * period_mm * 0.85 - phase_mm + 0.5, 0, 1) * core * (infiltration > 0.03)
    lost = inside(points, 0.3) * (hu < Thresholds().bone_above_hu) * (1 - belly * (1 - sheets))
    hu = hu + lost * (rng.choice(fat, len(hu)) - hu)
    if 0 < severity < 0.8 and rng.random() < 0.4:
        centre = anchor + scale * (rng.choice(grid[depth > 3]) - anchor)
        radii = rng.uniform(2, 7, 2)
        lump = np.clip(
            (1 - np.hypot(np.linalg.norm((points - centre) / radii, axis=1), lateral / 9)) * radii.min()
            + 0.5,
            0,
            1,
        )
        hu = hu + lump * inside(points) * (rng.uniform(350, 650) - hu)
    return hu
