"""Muscle outlines on a few parallel sections, as sparse labels in 3D."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from pipelines.ct.section import ANTERIOR_MM, SUPERIOR_MM
from pipelines.findings import Muscle, Points
from training.ct.cases import LABELS, Shoulder
from training.ct.painting import rasterise

PIXEL_MM = 1.0
SHAPE = (230, 128)
MEDIAL_END_MM = -130
SLAB_MM = 2.5

Sections = dict[int, dict[Muscle, Points]]


def read_sections(shoulder: Shoulder, folder: Path = LABELS / "muscles") -> Sections:
    """Outlines by lateral offset. An empty outline is an absent muscle, and a missing one is unknown."""
    sections = {0: dict(shoulder.outlines_mm)}
    path = folder / f"{shoulder.name}.json"
    for section in json.loads(path.read_bytes())["sections"] if path.exists() else []:
        outlines = section["outlines_mm"].items()
        sections[section["offset_mm"]] = {Muscle(name): np.array(points) for name, points in outlines}
    return sections


def section_points_mm(lateral_mm: float) -> Points:
    """Where the pixels of `section_classes` lie in the scapular frame."""
    rows, columns = (np.indices(SHAPE) + 0.5) * PIXEL_MM
    return np.stack([np.full(SHAPE, lateral_mm), ANTERIOR_MM - columns, SUPERIOR_MM - rows], axis=-1)


def section_classes(outlines: dict[Muscle, Points]) -> np.ndarray:
    """0, or 1 + the muscle's index; the background is −1 where a muscle is unknown."""
    classes = np.full(SHAPE, 0 if len(outlines) == len(Muscle) else -1, np.int8)
    for index, muscle in enumerate(Muscle, 1):
        if len(outlines.get(muscle, ())):
            classes[rasterise(outlines[muscle], SHAPE, PIXEL_MM)] = index
    return classes


def _cores(classes: np.ndarray) -> np.ndarray:
    """The pixels that are not close to a border between classes."""
    return ndimage.minimum_filter(classes, 5) == ndimage.maximum_filter(classes, 5)


@dataclass(frozen=True, eq=False)
class SparseLabels:
    """Indexed [lateral, row, column] in millimetres. `nearest` holds the closest section's classes, and
    `known` those that can be trusted there, with −1 elsewhere."""

    nearest: Tensor
    known: Tensor

    @staticmethod
    def of(sections: Sections) -> "SparseLabels":
        planes = {offset: section_classes(outlines) for offset, outlines in sections.items()}
        if len(planes) > 1:
            planes[MEDIAL_END_MM] = np.zeros(SHAPE, np.int8)
        cores = {offset: _cores(plane) for offset, plane in planes.items()}
        nearest, known = [], []
        for lateral in range(MEDIAL_END_MM, max(planes) + 5):
            closest = min(planes, key=lambda offset: abs(offset - lateral))
            before = max((offset for offset in planes if offset <= lateral), default=None)
            after = min((offset for offset in planes if offset >= lateral), default=None)
            trusted = np.full(SHAPE, abs(closest - lateral) <= SLAB_MM)
            if before is not None and after is not None:
                # Between two sections, only what they agree on.
                trusted |= (planes[before] == planes[after]) & cores[before] & cores[after]
            nearest.append(planes[closest])
            known.append(np.where(trusted, planes[closest], -1))
        return SparseLabels(torch.from_numpy(np.stack(nearest)), torch.from_numpy(np.stack(known)))

    def look_up(self, points_las_mm: Tensor) -> tuple[Tensor, Tensor]:
        lateral, anterior, superior = points_las_mm.unbind(dim=-1)
        places = (lateral - MEDIAL_END_MM + 0.5, SUPERIOR_MM - superior, ANTERIOR_MM - anterior)
        index = tuple(
            place.long().clamp(0, size - 1) for place, size in zip(places, self.known.shape, strict=True)
        )
        return self.nearest[index], self.known[index]
