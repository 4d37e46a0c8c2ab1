"""Metal, contrast and the scan's edge, where they falsify a muscle's CT values."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from pipelines.ct.anatomy import AIR_HU, Anatomy, dilated
from pipelines.ct.outlines import Image, grown
from pipelines.ct.posture import Head
from pipelines.ct.section import PIXEL_MM, section_points
from pipelines.findings import Mask, Points, Reason

# On the 2 mm grid the densest cortex stays below this.
METAL_HU = 2300.0
IMPLANT_ML = 1.0
STREAK_REACH_MM = 10.0
CONTRAST_HU = 350.0
ARTHROGRAM_ML = 3.0
COAT_MM, COATED_SHARE = 4, 0.3
VESSEL_HU = 110.0
VESSEL_LENGTH_MM = 28.0
VESSEL_MM2 = 80.0
# No tissue of the shoulder is this dark: it is a streak, or gas.
STREAK_HU = -220.0
CLAVICLE_MM = 18.0
EDGE_MM = 1.5
SPOILT_SHARE = 0.02
LARGEST_VESSEL_SHARE = 0.04
LARGEST_BONE_SHARE = 0.35


@dataclass(frozen=True, eq=False)
class Artefacts:
    """`metal_mm` is in the scapular frame. `enhanced` is on the section: dense, long and not bone."""

    metal_mm: Points
    implant: bool
    arthrogram: bool
    enhanced: Mask


def find_artefacts(anatomy: Anatomy, head: Head | None) -> Artefacts:
    bones = dilated(anatomy.masks["scapula"] | anatomy.masks["humerus"])
    metal_mm = anatomy.points_mm(anatomy.hu > METAL_HU)
    joint_mm = head.centre_mm if head else np.array([42.0, 9.0, -2.0])
    voxel_ml = anatomy.grid.voxel_mm**3 / 1000
    implant = (np.linalg.norm(metal_mm - joint_mm, axis=1) < 32).sum() * voxel_ml > IMPLANT_ML
    # The clavicle lies above the joint, and is not among the labelled bones.
    loose = anatomy.points_mm((anatomy.hu > CONTRAST_HU) & ~bones) - joint_mm
    in_capsule = (np.linalg.norm(loose, axis=1) < 36) & (loose[:, 2] < 15)
    coated = head and not head.is_cut and _coated_share(anatomy, joint_mm) > COATED_SHARE
    arthrogram = coated or in_capsule.sum() * voxel_ml > ARTHROGRAM_ML
    return Artefacts(metal_mm, bool(implant), bool(arthrogram), _enhanced(anatomy, bones))


def _coated_share(anatomy: Anatomy, centre_mm: Points) -> float:
    """The share of the humeral head under a dense layer too thick to be its cortex.

    The segmenter can take such contrast for bone. The sides of the shaft and the clavicle are left out.
    """
    rays = np.random.default_rng(0).normal(size=(600, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    rays = rays[(rays[:, 0] < 0.2) & (np.abs(rays[:, 2]) < 0.55)]
    points = centre_mm + rays[:, None] * np.arange(10.0, 38)[:, None]
    hu = np.nan_to_num(anatomy.sample(anatomy.hu, points))
    marrow_hu = float(np.median(hu[:, :8]))
    dense = (hu > max(CONTRAST_HU, marrow_hu + 200)) & (
        anatomy.sample(anatomy.shares["scapula"], points) < 0.2
    )
    return float((dense.sum(axis=1) >= COAT_MM).mean())


def _enhanced(anatomy: Anatomy, bones: Mask) -> Mask:
    points = section_points(2.0).numpy()
    middle = round(-anatomy.grid.first_mm[0] / anatomy.grid.voxel_mm)
    slab = np.s_[middle - 10 : middle + 11]
    dense = anatomy.hu[slab] > VESSEL_HU
    # The segmenter may take a vessel for scapula, but a vessel is a small island on each section.
    islands, _ = ndimage.label(dense, np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0))))
    small = (np.bincount(islands.ravel()) * anatomy.grid.voxel_mm**2 < VESSEL_MM2)[islands]
    pieces, _ = ndimage.label(dense & (small | ~bones[slab]), np.ones((3, 3, 3)))
    lengths = [0, *(max(side.stop - side.start for side in box) for box in ndimage.find_objects(pieces))]
    long = np.zeros(bones.shape, np.float32)
    long[slab] = (np.array(lengths) * anatomy.grid.voxel_mm >= VESSEL_LENGTH_MM)[pieces]
    factor = round(2.0 / PIXEL_MM)
    return (anatomy.sample(long, points) > 0.05).repeat(factor, axis=0).repeat(factor, axis=1)


def near_edge(hu: Image) -> Mask:
    """The air outside counts too: some scanners and tools fill what they did not image with it."""
    _, spaces = cv2.connectedComponents(np.pad(~(hu > AIR_HU), 1, constant_values=True).view(np.uint8))
    outside = (spaces == spaces[0, 0]) | np.pad(np.isnan(hu), 1)
    return grown(outside, EDGE_MM)[1:-1, 1:-1]


def lies_by_metal(points_las_mm: Points, artefacts: Artefacts, reach_mm: float) -> bool:
    if not len(artefacts.metal_mm):
        return False
    distances, _ = KDTree(artefacts.metal_mm).query(points_las_mm, distance_upper_bound=reach_mm)
    return bool(np.isfinite(distances).any())


def spoiler(hu: Image, outline: Mask, artefacts: Artefacts, bone_above_hu: float) -> Reason | None:
    """What makes the CT values within an outline untrustworthy, if anything does."""
    inside = hu[outline]
    if inside.max() > METAL_HU or lies_by_metal(section_points(PIXEL_MM).numpy()[outline], artefacts, 2.0):
        return Reason("metal", "Metal or dense contrast reaches the muscle.")
    if (inside < STREAK_HU).mean() > SPOILT_SHARE:
        return Reason("streaks", "Streak artefacts or gas cross the muscle.")
    dense = hu > bone_above_hu
    enhanced, dense_share = dense & artefacts.enhanced, dense[outline].mean()
    if artefacts.arthrogram:
        below_clavicle = section_points(PIXEL_MM)[..., 2].numpy() < CLAVICLE_MM
        if dense_share > 0.003 or (enhanced & below_clavicle & grown(outline, 3)).any():
            return Reason("arthrogram", "Contrast from an arthrogram reaches the muscle.")
    if enhanced[outline].mean() > LARGEST_VESSEL_SHARE or dense_share > LARGEST_BONE_SHARE:
        return Reason("dense_material", "Contrast or other dense material fills part of the muscle.")
    return None
