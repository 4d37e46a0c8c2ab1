"""Puts the mean shoulder together."""

from pathlib import Path

import numpy as np

from pipelines.findings import Muscle, Points
from training.anatomy.atlas import Atlas
from training.anatomy.fields import depth, positions, solid
from training.anatomy.means import BoneVolume, Correspondence, mean_humerus, mean_outline, mean_scapula
from training.anatomy.soft_tissue import soft_tissues
from training.anatomy.subjects import read_subjects
from training.demo.mean_shoulder import MeanShoulder

_JOINT_SPACE_MM = 2.6


def learn_mean_shoulder(images: Path, atlas_folder: Path) -> MeanShoulder:
    found = Correspondence.find(Atlas.read(atlas_folder), list(read_subjects(images)))
    scapula = mean_scapula(found)
    poles = np.stack([found.landmark("glenoid_inferior_mm"), found.landmark("glenoid_superior_mm")])
    radius_mm = float(np.mean([subject.landmarks["head_radius_mm"] for subject in found.subjects]))
    humerus = mean_humerus(found.subjects, _seat_head(scapula, poles, radius_mm), radius_mm)
    clavicle = _atlas_bone(found.atlas, "clavicle", cortex_mm=1.6)
    np.minimum(clavicle.depth_mm, -scapula.depth_mm - _JOINT_SPACE_MM, out=clavicle.depth_mm)
    bones = [scapula, humerus, clavicle, _atlas_bone(found.atlas, "_rib", cortex_mm=0.3)]
    depths = np.stack([bone.depth_mm for bone in bones])
    outlines = {muscle: mean_outline(found, muscle) for muscle in Muscle}
    return MeanShoulder(
        tissues=soft_tissues(found.atlas, outlines, scapula.depth_mm, humerus.depth_mm),
        bone_depth_mm=depths.max(axis=0),
        bone_hu=np.choose(depths.argmax(axis=0), [bone.hu for bone in bones]),
        axes=found.atlas.frame.axes,
        landmarks_mm=np.array([*poles[:, ::2], _outermost(scapula, poles), _outermost(humerus, poles)]),
    )


def _outwards(poles_mm: Points) -> Points:
    """Square to the glenoid line, as seen from the front."""
    lateral, _, superior = poles_mm[1] - poles_mm[0]
    return np.array([superior, 0, -lateral]) / np.hypot(lateral, superior)


def _seat_head(scapula: BoneVolume, poles_mm: Points, radius_mm: float) -> Points:
    """The head's centre, opposite the middle of the glenoid and a joint space from it."""
    surface = positions(abs(scapula.depth_mm - 0.25) < 0.25)
    centres = poles_mm.mean(axis=0) + np.arange(15, 30, 0.25)[:, None] * _outwards(poles_mm)
    clearances = np.array([np.linalg.norm(surface - centre, axis=1).min() for centre in centres])
    return centres[np.argmax(clearances > radius_mm + _JOINT_SPACE_MM)]


def _atlas_bone(atlas: Atlas, word: str, cortex_mm: float) -> BoneVolume:
    # Filling a sampled surface adds half a voxel all round.
    depth_mm = depth(solid(atlas.points(word)), 0.9) - 0.5
    hu = np.interp(depth_mm, [cortex_mm - 0.5, cortex_mm + 1], [800, 120])
    return BoneVolume(depth_mm, hu.astype(np.float32))


def _outermost(bone: BoneVolume, poles_mm: Points) -> Points:
    """Where a line parallel to the glenoid touches the bone above the inferior rim: (lateral, superior)."""
    skin = abs(bone.depth_mm) < 0.5
    points, outwards = positions(skin), _outwards(poles_mm)
    reach = np.where(points[:, 2] > poles_mm[0, 2], points @ outwards + bone.depth_mm[skin], -np.inf)
    middle = points[reach > reach.max() - 0.7].mean(axis=0)
    return (middle + (reach.max() - middle @ outwards) * outwards)[::2]
