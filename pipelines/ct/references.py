"""What lean muscle and fat read in this scan, since voltage, kernel and contrast move both."""

import cv2
import numpy as np

from pipelines.ct.anatomy import BONES, Anatomy, dilated
from pipelines.findings import FatReferences, Muscle

MUSCLE_HU, FAT_HU = (-40.0, 130.0), (-170.0, -45.0)
LEAN_PERCENTILE = 80
FEWEST_VOXELS = 30
# Healthy muscle reads from 50 HU to, with intravenous contrast, 80 HU. Where all muscle is plainly darker,
# it is fatty and tells nothing, and the usual value takes its place.
PLAINLY_FATTY_HU, USUAL_MUSCLE_HU, HEALTHY_HU = 35.0, 55.0, (50.0, 80.0)
USUAL_FAT_HU, PURE_FAT_HU = -100.0, (-130.0, -85.0)
LARGEST_DOUBT_HU = 8.0
# Much dense bone brightens the muscle that it surrounds. Its load is its HU above soft tissue, as a mean
# under a Gaussian of this σ. Healthy muscles read this much brighter at these loads.
BONE_HU, BONE_SIGMA_MM = (166.0, 1500.0), 16.0
BONE_LOADS_HU, BRIGHTENING_HU = (60.0, 85.0), (0.0, 15.0)


def find_references(anatomy: Anatomy) -> FatReferences:
    """From the muscles round the cuff and from the fat between them, on 4 mm voxels clear of any border."""
    hu = anatomy.hu
    for axis in range(3):
        lines = np.moveaxis(hu, axis, 0)
        hu = np.moveaxis((lines[:-1:2] + lines[1::2]) / 2, 0, axis)
    cuff = dilated(np.any([anatomy.masks[muscle] for muscle in Muscle], axis=0))[1::2, 1::2, 1::2]
    in_muscle, in_fat = (~dilated(~((hu > low) & (hu < high))) for low, high in (MUSCLE_HU, FAT_HU))
    muscle, fat = hu[in_muscle & ~cuff], hu[in_fat]
    lean_hu = np.percentile(muscle, LEAN_PERCENTILE) if len(muscle) >= FEWEST_VOXELS else PLAINLY_FATTY_HU
    return FatReferences(
        muscle_hu=float(np.interp(lean_hu, [PLAINLY_FATTY_HU, *HEALTHY_HU], [USUAL_MUSCLE_HU, *HEALTHY_HU])),
        fat_hu=float(np.clip(np.median(fat), *PURE_FAT_HU)) if len(fat) >= FEWEST_VOXELS else USUAL_FAT_HU,
        assumed=bool(lean_hu < np.mean([PLAINLY_FATTY_HU, HEALTHY_HU[0]])),
        doubt_hu=float(np.interp(lean_hu, [PLAINLY_FATTY_HU, HEALTHY_HU[0]], [LARGEST_DOUBT_HU, 0])),
        brightening_hu=_brightening_hu(anatomy),
    )


def _brightening_hu(anatomy: Anatomy) -> dict[Muscle, float]:
    """On the section. The whole muscles lie too far from the dense bone to need it."""
    grid = anatomy.grid
    lateral_mm = grid.first_mm[0] + grid.voxel_mm * np.arange(len(anatomy.hu), dtype=np.float32)
    weights = np.exp(-0.5 * (lateral_mm / BONE_SIGMA_MM) ** 2)
    bone = np.any([anatomy.masks[name] for name in BONES], axis=0)
    dense_hu = bone * (np.fmax(anatomy.hu, BONE_HU[0]).clip(max=BONE_HU[1]) - BONE_HU[0])
    load_hu = cv2.GaussianBlur(
        np.tensordot(weights / weights.sum(), dense_hu, 1), (0, 0), BONE_SIGMA_MM / grid.voxel_mm
    )
    places = {muscle: anatomy.masks[muscle][abs(lateral_mm) < grid.voxel_mm].any(axis=0) for muscle in Muscle}
    return {
        muscle: float(np.interp(load_hu[place].mean(), BONE_LOADS_HU, BRIGHTENING_HU))
        for muscle, place in places.items()
        if place.any()
    }
