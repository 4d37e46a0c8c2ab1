"""Muscles, lung, fat and skin round the mean bones. The atlas's thin muscles are thickened."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull

from pipelines.findings import Muscle
from training.anatomy.atlas import Atlas
from training.anatomy.fields import FAR_MM, depth, solid
from training.demo.mean_shoulder import GRID, SECTION, Tissue
from training.fields import Floats

_CUFF_GROWTH_MM = {
    Muscle.SUPRASPINATUS: 1.5,
    Muscle.SUBSCAPULARIS: 4.0,
    Muscle.INFRASPINATUS: 0.5,
    Muscle.TERES_MINOR: 0.5,
}
_NEIGHBOUR_GROWTH_MM = {
    "deltoid": 2.0,
    "trapezius": 2.5,
    "teres_major": 7.0,
    "triceps": 2.5,
    "biceps": 2.0,
    "coracobrachialis": 2.5,
    "pectoralis_major": 1.5,
    "pectoralis_minor": 2.0,
    "serratus": 1.0,
    "rhomboid": 3.0,
    "levator": 4.0,
}
_CHEST_WALL_MM, _FAT_MM, _SKIN_MM = 11.0, 9.0, 1.5
_GAP_MM = 7.5
_COARSE = 4


def soft_tissues(
    atlas: Atlas, outlines: Mapping[Muscle, Floats], scapula_mm: Floats, humerus_mm: Floats
) -> NDArray[np.uint8]:
    """`outlines`, `scapula_mm` and `humerus_mm` are depths."""
    chest, neck, from_midline = _trunk(atlas)
    cuff = {muscle: _cuff_muscle(atlas, muscle, outlines[muscle], scapula_mm) for muscle in Muscle}
    cuff = {muscle: np.minimum(own, -chest - 1) for muscle, own in cuff.items()}
    in_cuff = np.max(list(cuff.values()), axis=0) > 0
    cuff_mm = depth(in_cuff)
    others = {word: depth(solid(atlas.points(word)), 1.5) + mm for word, mm in _NEIGHBOUR_GROWTH_MM.items()}
    # Deltoid lies on a healthy cuff, so fat left between them would be atrophy.
    others["deltoid"] = np.maximum(others["deltoid"], (others["deltoid"] + cuff_mm + _GAP_MM).clip(max=1))
    neighbours = [*others.values(), chest, neck]

    flesh = depth(in_cuff | (np.max([*neighbours, scapula_mm + 2, humerus_mm], axis=0) > 0), 9.0)
    tissues = np.zeros(GRID.shape, np.uint8)
    tissues[flesh > -_FAT_MM - _SKIN_MM] = Tissue.SKIN
    tissues[flesh > -_FAT_MM] = Tissue.FAT
    tissues[(_label_deepest(neighbours) > 0) & (cuff_mm < -1.1)] = Tissue.OTHER_MUSCLE
    # Cartilage, capsule and tendon.
    tissues[humerus_mm > -4] = Tissue.OTHER_MUSCLE
    owners = _label_deepest(list(cuff.values()))
    for number, muscle in enumerate(cuff, 1):
        tissues[owners == number] = Tissue[muscle.name]
    tissues[(chest > _CHEST_WALL_MM) & (from_midline > 28)] = Tissue.LUNG
    return tissues


def _cuff_muscle(atlas: Atlas, muscle: Muscle, outline_mm: Floats, scapula_mm: Floats) -> Floats:
    """The atlas's muscle, blended into the mean outline towards the section."""
    own = depth(solid(atlas.points(muscle.value)), 1.5) + _CUFF_GROWTH_MM[muscle]
    lateral = np.arange(GRID.shape[0], dtype=np.float32)[:, None, None] - SECTION
    nearness = np.exp(-((lateral / np.where(lateral > 0, 14, 28)) ** 2))
    own += nearness * (outline_mm - own[SECTION]) * (own > 8 - FAR_MM)
    # An outline keeps clear of the bone's blur, but the muscle lies on the bone.
    return own + (scapula_mm + 3).clip(0, 2.5)


def _label_deepest(depths: list[Floats]) -> NDArray[np.uint8]:
    """Numbers the deepest shape at each voxel from 1, and leaves a plane of 0 between two shapes."""
    owners, deepest = np.zeros(GRID.shape, np.uint8), np.zeros(GRID.shape, np.float32)
    for number, own in enumerate(depths, 1):
        owners[own > deepest] = number
        np.maximum(deepest, own, out=deepest)
    touching = ndimage.maximum_filter(owners, footprint=ndimage.generate_binary_structure(3, 1)) > owners
    return owners * ~touching


def _trunk(atlas: Atlas) -> tuple[Floats, Floats, Floats]:
    """Depths in the rib cage and the neck, and the distance from the midline (the atlas's x = 0)."""
    ribs = {
        name: atlas.frame.to_patient(mesh.vertices) for name, mesh in atlas.meshes.items() if "_rib" in name
    }
    half = np.concatenate(list(ribs.values()))[::20]
    planes = ConvexHull(np.r_[half, half * [-1, 1, 1]]).equations
    points = atlas.frame.to_patient(GRID.coarser(_COARSE).points().numpy())
    chest = np.stack([-(part @ planes[:, :3].T + planes[:, 3]).max(axis=-1) for part in points])
    neck = 45 - np.hypot(points[..., 0], points[..., 1] - ribs["first_rib"][:, 1].mean() - 15)
    first, second, third = (
        ndimage.zoom(part.astype(np.float32), _COARSE, order=1, mode="nearest", grid_mode=True)
        for part in (ndimage.gaussian_filter(chest, 1), np.minimum(neck, -chest), -points[..., 0])
    )
    return first, second, third
