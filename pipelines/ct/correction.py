"""A shoulder's finding from a reader's outlines. Its values have no interval, which describes the model."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from pipelines.catalogue.ct import DEGENERATION
from pipelines.ct.cautions import tissue_cautions
from pipelines.ct.muscle_values import FROM_CT_VALUES, ON_SECTION, muscle_values, tissues_within, withhold
from pipelines.ct.polygons import enclosed
from pipelines.errors import InputError
from pipelines.findings import (
    STRUCTURES,
    CuffFinding,
    Mask,
    Muscle,
    Outline,
    Points,
    Reason,
    VoxelLabels,
    absent,
)

REMOVED = Reason("not_marked", "The reader has not outlined the muscle.")
OVERRULED = Reason("corrected", "The reader corrected the outline, and this cannot be measured from it.")

_SMALLEST_MM2 = 10.0
# Neighbours may overlap a little. Two outlines that share this much of the larger one are the same.
_SAME_SHARE = 0.8
# These lie in the scan, and hold whatever the outline. `muscle_values` judges the posture and blur anew.
_LASTING = ("metal", "metal_streaks", "streaks")


def with_outlines(finding: CuffFinding, outlines_px: Mapping[Muscle, Points]) -> CuffFinding:
    """An outline without points is removed. A changed muscle loses all that was measured off the section."""
    outlines, values = dict(finding.outlines), []
    for muscle, points_px in outlines_px.items():
        elsewhere = [
            each for each in finding.values if each.muscle == muscle and each.measurement not in ON_SECTION
        ]
        values += [each.withheld(OVERRULED if len(points_px) else REMOVED) for each in elsewhere]
        if not len(points_px):
            outlines.pop(muscle, None)
            values += absent(ON_SECTION, REMOVED, muscle)
            continue
        tissues = tissues_within(finding, _checked_mask(finding, muscle, points_px))
        outlines[muscle] = Outline(points_px, tissues)
        measured, reason = muscle_values(finding, muscle, tissues), finding.value(DEGENERATION, muscle).reason
        values += (
            withhold(measured, FROM_CT_VALUES, reason) if reason and reason.code in _LASTING else measured
        )
    _check_distinct(outlines)
    corrected = replace(
        finding.with_values(values),
        outlines={muscle: outlines[muscle] for muscle in Muscle if muscle in outlines},
        voxel_labels=finding.voxel_labels and _without(finding.voxel_labels, outlines_px),
    )
    outdated = set(tissue_cautions(finding))
    kept = [each for each in finding.cautions if each not in outdated]
    return replace(corrected, cautions=(*kept, *tissue_cautions(corrected)))


def _without(labels: VoxelLabels, muscles: Collection[Muscle]) -> VoxelLabels:
    table = np.arange(256, dtype=np.uint8)
    table[[1 + STRUCTURES.index(muscle) for muscle in muscles]] = 0
    values = cv2.LUT(labels.values.reshape(len(labels.values), -1), table)
    return replace(labels, values=values.reshape(labels.values.shape))


def _check_distinct(outlines: Mapping[Muscle, Outline]) -> None:
    for one, other in combinations(outlines, 2):
        first, second = outlines[one].tissues.premorbid, outlines[other].tissues.premorbid
        if np.count_nonzero(first & second) > _SAME_SHARE * max(map(np.count_nonzero, (first, second))):
            raise InputError(f"The outlines of {one.label} and {other.label} enclose the same muscle.")


def _checked_mask(finding: CuffFinding, muscle: Muscle, points_px: Points) -> Mask:
    hu = finding.section.hu
    if (points_px < -1).any() or (points_px > hu.shape[::-1]).any():
        raise InputError(f"The outline of {muscle.label} leaves the section.")
    mask = enclosed(points_px, hu.shape)
    if np.count_nonzero(mask) * finding.section.pixel_mm**2 < _SMALLEST_MM2:
        raise InputError(f"The outline of {muscle.label} encloses almost nothing.")
    if np.isnan(hu[mask]).any():
        raise InputError(
            f"The outline of {muscle.label} reaches beyond the scan. Remove a muscle that is cut off."
        )
    return mask
