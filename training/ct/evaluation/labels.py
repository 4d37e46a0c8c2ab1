"""The pipeline's findings against the labels of the same shoulders."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

from pipelines.catalogue.ct import DEGENERATION
from pipelines.ct.alignment import frame_difference
from pipelines.ct.sampling import Scan, transform
from pipelines.findings import CuffFinding, Finding, Mask, Muscle, Points
from pipelines.images import Volume
from training.ct.cases import LABELS, Shoulder
from training.ct.painting import outline_mask
from training.ct.stacks import SHAPE, read_sections, section_classes, section_points_mm

Row = dict[str, Any]


def finding_for(shoulder: Shoulder, findings: Iterable[Finding]) -> CuffFinding | None:
    return next((f for f in findings if isinstance(f, CuffFinding) and f.side == shoulder.side), None)


def degeneration(finding: CuffFinding | None) -> dict[Muscle, float]:
    """Of the muscles that have ratios."""
    numbers = {muscle: finding.number(DEGENERATION, muscle) for muscle in Muscle} if finding else {}
    return {muscle: number for muscle, number in numbers.items() if number is not None}


def dice(first: Mask, second: Mask) -> float:
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def projected(outline_as_mm: Points, shoulder: Shoulder, finding: CuffFinding) -> Mask:
    """A labelled outline on the finding's own section, carried there along that section's normal."""
    points_mm = shoulder.frame.to_patient(np.insert(outline_as_mm, 0, 0, axis=1))
    return outline_mask(finding.frame.from_patient(points_mm)[:, 1:])


def compare_section(shoulder: Shoulder, finding: CuffFinding | None) -> Row:
    """`dice` holds None for a labelled muscle that was declined."""
    row: Row = {
        "shoulder": shoulder.name,
        "found": finding is not None,
        "dice": dict.fromkeys(shoulder.outlines_mm),
    }
    if finding:
        row["along_mm"], row["direction_deg"] = frame_difference(shoulder.frame, finding.frame)
        for name in shoulder.outlines_mm.keys() & finding.outlines.keys():
            label = projected(shoulder.outlines_mm[name], shoulder, finding)
            row["dice"][name] = dice(label, finding.outlines[name].tissues.premorbid)
        row["degeneration"] = degeneration(finding)
    return row


def compare_whole_muscles(shoulder: Shoulder, finding: CuffFinding, volume: Volume) -> Iterator[Row]:
    """Dice and area, pooled over the further labelled sections, with bone left out of both."""
    sections = read_sections(shoulder, LABELS / "test_muscles")
    if len(sections) == 1 or finding.voxel_labels is None:
        return
    points_mm = shoulder.frame.to_patient(np.stack([section_points_mm(offset) for offset in sections]))
    truth = np.stack([section_classes(outlines) for outlines in sections.values()])
    labels = np.pad(finding.voxel_labels.values, 1)
    indices = transform(np.linalg.inv(finding.voxel_labels.to_patient), points_mm).round().astype(int) + 1
    found = labels[tuple(np.moveaxis(np.clip(indices, 0, np.array(labels.shape) - 1), -1, 0))]
    corners_mm = points_mm[:, :: SHAPE[0] - 1, :: SHAPE[1] - 1].reshape(-1, 3)
    hu = Scan.of(volume, corners_mm).sample(torch.tensor(points_mm).float()).numpy()
    soft = hu <= finding.thresholds.bone_above_hu
    for index, muscle in enumerate(Muscle, 1):
        label, ours = (truth == index) & soft & (found <= len(Muscle)), (found == index) & soft
        yield {
            "shoulder": shoulder.name,
            "muscle": muscle,
            "dice": dice(label, ours),
            "area_error": ours.sum() / label.sum() - 1,
        }
