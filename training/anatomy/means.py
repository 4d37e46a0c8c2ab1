"""The mean scapula, humerus and section outlines of the training shoulders."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.draw import polygon2mask

from pipelines.findings import Mask, Muscle, Points
from training.anatomy.atlas import Atlas
from training.anatomy.fields import depth, positions, solid
from training.anatomy.subjects import Subject
from training.anatomy.warp import Warp, register
from training.ct.cases import HUMERUS, SCAPULA
from training.demo.mean_shoulder import GRID, SECTION
from training.fields import Floats

_SURFACE_POINTS = 4000
# Few scans reach further down the arm; below this the shaft is extruded.
_SHAFT_MM = 68


class BoneVolume(NamedTuple):
    depth_mm: Floats
    hu: Floats


@dataclass(frozen=True, eq=False)
class Correspondence:
    """The atlas bent to the mean scapula, and the maps between the mean and each subject."""

    atlas: Atlas
    subjects: Sequence[Subject]
    to_subjects: Sequence[Warp]
    from_subjects: Sequence[Warp]

    @staticmethod
    def find(atlas: Atlas, subjects: Sequence[Subject]) -> "Correspondence":
        template = atlas.surface("scapula", _SURFACE_POINTS)
        registered = [register(template, subject.scapula_surface(_SURFACE_POINTS)) for subject in subjects]
        # Where a scan cuts the acromion, the registered one is the atlas's own.
        complete = [subject.landmarks["acromion_complete"] for subject in subjects]
        mean = np.average(registered, axis=0, weights=complete)
        return Correspondence(
            atlas.warped(Warp.through(template.points_mm, mean, stiffness=1.0)),
            subjects,
            [Warp.through(mean, points) for points in registered],
            [Warp.through(points, mean) for points in registered],
        )

    def landmark(self, key: str) -> Points:
        pairs = zip(self.subjects, self.from_subjects, strict=True)
        labelled = [(subject, warp) for subject, warp in pairs if key in subject.landmarks]
        points = [warp(subject.point(key)[None])[0] for subject, warp in labelled]
        return np.average(points, axis=0, weights=[subject.weight for subject, _ in labelled])


def mean_scapula(found: Correspondence) -> BoneVolume:
    region = depth(solid(found.atlas.points("scapula"))) > -7
    points = positions(region)
    share, hu = _average(found.subjects, SCAPULA, region, [warp(points) for warp in found.to_subjects])
    # The blade is about a voxel thick, so its crest must count where the subjects' blades miss each other.
    return _bone(share, hu, np.minimum(0.5, np.maximum(0.2, 0.7 * ndimage.maximum_filter(share, 5))))


def mean_humerus(subjects: Sequence[Subject], centre_mm: Points, radius_mm: float) -> BoneVolume:
    """With the shaft straight down and the greater tuberosity lateral."""
    subjects = [subject for subject in subjects if "shaft_direction" in subject.landmarks]
    region = np.zeros(GRID.shape, bool)
    lateral, anterior, superior = np.rint(centre_mm - GRID.first_mm).astype(int)
    lowest = superior - _SHAFT_MM
    region[lateral - 32 : lateral + 36, anterior - 32 : anterior + 32, lowest : superior + 32] = True
    offsets = (positions(region) - centre_mm) / radius_mm
    places = []
    for subject in subjects:
        out, up = subject.direction("tuberosity_direction"), -subject.direction("shaft_direction")
        axes = np.stack([out, np.cross(up, out), up]) * subject.landmarks["head_radius_mm"]
        places.append(subject.point("head_centre_mm") + offsets @ axes)
    share, hu = _average(subjects, HUMERUS, region, places)
    # Each scan that ends in the shaft leaves a step there.
    shaft = ((superior - 25 - np.arange(GRID.shape[2], dtype=np.float32)) / 20).clip(0, 1)
    for volume in (share, hu):
        volume[..., :lowest] = volume[..., lowest : lowest + 8].mean(axis=2, keepdims=True)
        volume += shaft * (ndimage.gaussian_filter(volume, (1, 1, 6)) - volume)
    return _bone(ndimage.gaussian_filter(share, 0.6), hu, 0.5)


def mean_outline(found: Correspondence, muscle: Muscle) -> Floats:
    """The depth within the outline, on the grid's section."""
    plane = np.zeros(GRID.shape, bool)
    plane[SECTION] = True
    points, depths = positions(plane), []
    for subject, warp in zip(found.subjects, found.to_subjects, strict=True):
        if muscle in subject.shoulder.outlines_mm:
            outline = subject.shoulder.outlines_mm[muscle] - GRID.first_mm[1:]
            own, indices = depth(polygon2mask(GRID.shape[1:], outline)), (warp(points) - GRID.first_mm).T[1:]
            depths.append(ndimage.map_coordinates(own, indices, order=1, mode="nearest"))
    return np.mean(depths, axis=0).reshape(GRID.shape[1:])


def _average(
    subjects: Sequence[Subject], bone: int, region: Mask, places: list[Points]
) -> tuple[Floats, Floats]:
    """The share of subjects with bone at each place, and that bone's density."""
    seen, filled, mass = np.zeros((3, region.sum()))
    for subject, points in zip(subjects, places, strict=True):
        own = subject.sample(subject.bones[bone], points) * subject.weight
        seen += np.isfinite(own) * subject.weight
        filled += np.nan_to_num(own)
        mass += np.nan_to_num(own * subject.sample(subject.hu, points))
    share, hu = np.zeros((2, *GRID.shape), np.float32)
    share[region], hu[region] = filled / (seen + 1e-3), mass / (filled + 1e-3)
    return share, hu


def _bone(share: Floats, hu: Floats, level: Floats | float) -> BoneVolume:
    """Near the surface the share places it more finely than a mask can."""
    coarse = depth(share > level)
    return BoneVolume(np.where(abs(coarse) < 1.2, (coarse + 3 * (share - level)) / 2, coarse), hu)
