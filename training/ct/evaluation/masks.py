"""The 3D muscles and bones against the labels of the development shoulders."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from pipelines.ct.sampling import Scan, transform
from pipelines.findings import STRUCTURES, CuffFinding, Muscle
from pipelines.images import Volume
from training.ct.bodies import box_of
from training.ct.cases import HUMERUS, LABELS, SCAPULA, bones_path, read_bones
from training.ct.stacks import SHAPE, read_sections, section_classes, section_points_mm
from training.report.ct import dice
from training.report.scores import Quantity, Reading, Score

DICE_3D = Quantity("Dice in 3D", 3, "volume", ideal=1)
AREA = Quantity("Area over the labelled area", 2, "volume", ideal=1)
SURFACE = Quantity("Share of the surface within 1 mm", 2, "volume", ideal=1)


def score_whole_muscles(reading: Reading, finding: CuffFinding, volume: Volume) -> Iterator[Score]:
    """Pooled over the further labelled sections, with bone left out of both."""
    sections = read_sections(reading.case.shoulder, LABELS / "test_muscles")
    if len(sections) == 1 or finding.voxel_labels is None:
        return
    points_mm = reading.case.frame.to_patient(np.stack([section_points_mm(offset) for offset in sections]))
    truth = np.stack([section_classes(outlines) for outlines in sections.values()])
    labels = np.pad(finding.voxel_labels.values, 1)
    indices = transform(np.linalg.inv(finding.voxel_labels.to_patient), points_mm).round().astype(int) + 1
    found = labels[tuple(np.moveaxis(np.clip(indices, 0, np.array(labels.shape) - 1), -1, 0))]
    corners_mm = points_mm[:, :: SHAPE[0] - 1, :: SHAPE[1] - 1].reshape(-1, 3)
    hu = Scan.of(volume, corners_mm).sample(torch.tensor(points_mm).float()).numpy()
    soft = hu <= finding.thresholds.bone_above_hu
    for index, muscle in enumerate(Muscle, 1):
        label, ours = (truth == index) & soft & (found <= len(Muscle)), (found == index) & soft
        own = replace(reading, condition=muscle.label)
        yield from (own.score(DICE_3D, dice(label, ours)), own.score(AREA, ours.sum() / label.sum()))


def score_bones(reading: Reading, finding: CuffFinding, volume: Volume) -> Iterator[Score]:
    case, labels = reading.case.shoulder.case, finding.voxel_labels
    if labels is None or not bones_path(case, LABELS / "test").exists():
        return
    bones = read_bones(case, LABELS / "test")[box_of(labels, volume)]
    for name, label in (("scapula", SCAPULA), ("humerus", HUMERUS)):
        masks = labels.values == 1 + STRUCTURES.index(name), bones == label
        own = replace(reading, condition=name)
        ours, theirs = (mask & ~ndimage.binary_erosion(mask) for mask in masks)
        apart_mm = ndimage.distance_transform_edt(~theirs, volume.spacing_mm)[ours]
        yield from (own.score(DICE_3D, dice(*masks)), own.score(SURFACE, (apart_mm <= 1).mean()))
