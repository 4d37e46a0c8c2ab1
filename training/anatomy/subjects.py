"""The training shoulders, each as images that can be read at points of its scapular frame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from skimage.measure import marching_cubes

from pipelines.ct.sampling import Grid, Scan, in_patient
from pipelines.findings import Points
from training.anatomy.warp import Surface
from training.ct.cases import (
    HUMERUS,
    SCAPULA,
    Shoulder,
    read_bones,
    read_landmarks,
    read_shoulders,
    with_volumes,
)
from training.fields import Floats

_THICKEST_SLICE_MM = 3.3
_BOX = Grid((-130.0, -45.0, -160.0), (280, 125, 225), 1.0)


@dataclass(frozen=True, eq=False)
class Subject:
    """`hu` is NaN outside the scan. Thin slices show bone best, so they have the most `weight`."""

    shoulder: Shoulder
    landmarks: dict[str, Points]
    hu: Floats
    bones: dict[int, Floats]
    weight: float

    def point(self, key: str) -> Points:
        return self.shoulder.frame.from_patient(self.landmarks[key])

    def direction(self, key: str) -> Points:
        return self.shoulder.frame.axes @ self.landmarks[key]

    def sample(self, volume: Floats, points_mm: Points) -> Floats:
        return ndimage.map_coordinates(volume, (points_mm - _BOX.first_mm).T, order=1, cval=np.nan)

    def scapula_surface(self, count: int) -> Surface:
        """Without the faces where the scan cuts the bone."""
        corners, _, normals, _ = marching_cubes(np.nan_to_num(self.bones[SCAPULA]), 0.5)
        chosen = np.random.default_rng(0).choice(len(corners), count, replace=False)
        points, normals = corners[chosen] + _BOX.first_mm, normals[chosen]
        seen = np.isfinite(self.sample(self.hu, points + 2 * normals))
        return Surface(points[seen], normals[seen])


def read_subjects(images: Path) -> Iterator[Subject]:
    for volume, shoulders in with_volumes(read_shoulders(), images):
        if volume.slice_mm > _THICKEST_SLICE_MM:
            continue
        labels = read_bones(shoulders[0].case)
        masks = {
            bone: Scan.of(replace(volume, hu=np.int16(1) * (labels == bone))) for bone in (SCAPULA, HUMERUS)
        }
        scan = Scan.of(volume)
        for shoulder in shoulders:
            points = in_patient(shoulder.frame, _BOX.points())
            hu = scan.sample(points)
            bones = {
                bone: mask.sample(points).where(~hu.isnan(), torch.nan).numpy()
                for bone, mask in masks.items()
            }
            yield Subject(shoulder, read_landmarks(shoulder), hu.numpy(), bones, 1 / volume.slice_mm)
