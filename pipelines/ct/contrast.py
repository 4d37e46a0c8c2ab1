"""Contrast in the joint and in vessels, which is neither muscle nor bone."""

import numpy as np
from scipy import ndimage

from pipelines.ct.anatomy import Anatomy, dilated
from pipelines.ct.sampling import transform
from pipelines.ct.section import PIXEL_MM, section_points
from pipelines.findings import Mask, Points

DILUTE_HU = 200.0
ARTHROGRAM_ML = 1.5
CAPSULE_MM, VEIN_MM, VEIN_SHARE = 38.0, 48.0, 0.15
# The clavicle lies above this, from the head's centre, and is not among the labelled bones.
CLAVICLE_MM = 15.0
SUBSCAPULAR_RECESS_MM, RECESS_REACH_MM = np.array([8.0, 24.0, -4.0]), 18.0
VESSEL_HU = 130.0
VESSEL_LENGTH_MM = 28.0
VESSEL_MM2 = 80.0
_TOUCHING = np.ones((3, 3, 3))


def joint_contrast_ml(anatomy: Anatomy, joint_mm: Points) -> float:
    """What is dense and no bone within the capsule or the subscapular recess. A vein runs on beyond them."""
    centre = transform(np.linalg.inv(anatomy.grid.to_mm), joint_mm).round().astype(int)
    reach, roof = (round(mm / anatomy.grid.voxel_mm) for mm in (VEIN_MM + 30, CLAVICLE_MM))
    first = np.maximum(centre - reach, 0)
    box = tuple(map(slice, first, centre + np.array([reach, reach, roof])))
    bones = dilated(anatomy.masks["scapula"][box] | anatomy.masks["humerus"][box])
    loose = (anatomy.hu[box] > DILUTE_HU) & ~bones
    pieces = ndimage.label(loose, _TOUCHING)[0][loose]
    points_mm = transform(anatomy.grid.to_mm, np.argwhere(loose) + first)
    from_joint, from_recess = (
        np.linalg.norm(points_mm - place, axis=1) for place in (joint_mm, SUBSCAPULAR_RECESS_MM)
    )
    beyond = (from_joint > VEIN_MM) & (from_recess > 1.5 * RECESS_REACH_MM)
    runs_on = np.bincount(pieces, beyond) > VEIN_SHARE * np.bincount(pieces)
    return anatomy.volume_ml(((from_joint < CAPSULE_MM) | (from_recess < RECESS_REACH_MM)) & ~runs_on[pieces])


def near_vessels(anatomy: Anatomy) -> Mask:
    """On the section, the surroundings of what is dense, long and not bone."""
    points = section_points(2.0).numpy()
    middle = round(-anatomy.grid.first_mm[0] / anatomy.grid.voxel_mm)
    slab = np.s_[middle - 10 : middle + 11]
    dense = anatomy.hu[slab] > VESSEL_HU
    bones = dilated(anatomy.masks["scapula"][slab] | anatomy.masks["humerus"][slab])
    # The segmenter may take a vessel for scapula, but a vessel is a small island on each section.
    islands, _ = ndimage.label(dense, np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0))))
    small = (np.bincount(islands.ravel()) * anatomy.grid.voxel_mm**2 < VESSEL_MM2)[islands]
    pieces, _ = ndimage.label(dense & (small | ~bones), _TOUCHING)
    lengths = [0, *(max(side.stop - side.start for side in box) for box in ndimage.find_objects(pieces))]
    long = np.zeros(anatomy.hu.shape, np.float32)
    long[slab] = (np.array(lengths) * anatomy.grid.voxel_mm >= VESSEL_LENGTH_MM)[pieces]
    factor = round(2.0 / PIXEL_MM)
    return (anatomy.sample(long, points) > 0.05).repeat(factor, axis=0).repeat(factor, axis=1)
