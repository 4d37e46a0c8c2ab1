"""A shoulder's finding from a reader's outlines. Its values have no interval, which describes the model."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from pipelines.catalogue.ct import DEGENERATION
from pipelines.ct.cautions import tissue_cautions
from pipelines.ct.composition import largest_island
from pipelines.ct.muscle_values import FROM_CT_VALUES, ON_SECTION, muscle_values, tissues_within, withhold
from pipelines.ct.polygons import enclosed, trace, windings
from pipelines.errors import InputError
from pipelines.findings import (
    INJURY_CODES,
    STRUCTURES,
    CuffFinding,
    Muscle,
    Outline,
    Plane,
    Points,
    Reason,
    VoxelLabels,
    absent,
)

REMOVED = Reason("not_marked", "The reader has not outlined the muscle.")
OVERRULED = Reason("corrected", "The reader corrected the outline, and this cannot be measured from it.")

# Each of 90 model-labelled outlines is over 13 mm wide at its widest.
_NARROWEST_MM = 6.0
# A line drawn by hand may close with a small loop.
_LOOP_SHARE = 0.01
# A neighbour that gives way keeps this much of itself, and this much of that in one piece.
_LEAST_KEPT, _LEAST_IN_ONE_PIECE = 0.2, 0.9
# These lie in the scan, and hold whatever the outline. `muscle_values` judges the posture and blur anew.
_LASTING = ("metal", "metal_streaks", "streaks", *INJURY_CODES)


def with_outlines(finding: CuffFinding, outlines_px: Mapping[Muscle, Points]) -> CuffFinding:
    """An outline without points is removed, and a neighbour gives way to one that is laid over it.

    A changed muscle loses all that was measured off the section.
    """
    before = {muscle: each.points_px for muscle, each in finding.outlines.items()}
    drawn = {muscle: points for muscle, points in (before | dict(outlines_px)).items() if len(points)}
    outlines_px = {**outlines_px, **giving_way(finding.section, drawn, before)}
    outlines = {muscle: each for muscle, each in finding.outlines.items() if muscle not in outlines_px}
    values = []
    for muscle, points_px in sorted(outlines_px.items()):
        elsewhere = [
            each for each in finding.values if each.muscle == muscle and each.measurement not in ON_SECTION
        ]
        values += [each.withheld(OVERRULED if len(points_px) else REMOVED) for each in elsewhere]
        if not len(points_px):
            values += absent(ON_SECTION, REMOVED, muscle)
            continue
        mask = enclosed(points_px, finding.section.hu.shape)
        for neighbour in outlines.values():
            mask &= ~neighbour.tissues.premorbid
        tissues = tissues_within(finding, mask)
        outlines[muscle] = Outline(points_px, tissues)
        measured, reason = muscle_values(finding, muscle, tissues), finding.value(DEGENERATION, muscle).reason
        values += (
            withhold(measured, FROM_CT_VALUES, reason) if reason and reason.code in _LASTING else measured
        )
    corrected = replace(
        finding.with_values(values),
        outlines={muscle: outlines[muscle] for muscle in Muscle if muscle in outlines},
        voxel_labels=finding.voxel_labels and _without(finding.voxel_labels, outlines_px),
    )
    outdated = set(tissue_cautions(finding))
    kept = [each for each in finding.cautions if each not in outdated]
    return replace(corrected, cautions=(*kept, *tissue_cautions(corrected)))


def giving_way(
    section: Plane, outlines_px: Mapping[Muscle, Points], before_px: Mapping[Muscle, Points]
) -> dict[Muscle, Points]:
    """The outlines that have to shrink. Of two that overlap, that is the one that lay there before.

    Raises `InputError` for a new outline that cannot be a muscle's.
    """
    shape, shrunk = section.hu.shape, {}
    for muscle, points in outlines_px.items():
        if (points < -1).any() or (points > shape[::-1]).any():
            raise InputError(f"The outline of {muscle.label} leaves the section.")
        if not np.array_equal(points, before_px.get(muscle, ())):
            _check(section, muscle, points)
    masks = {muscle: enclosed(points, shape) for muscle, points in outlines_px.items()}
    for pair in combinations(sorted(masks), 2):
        shared = masks[pair[0]] & masks[pair[1]]
        # Outlines that only run together share single pixels, which must not cost a muscle its 3D values.
        if not (shared[1:, 1:] & shared[1:, :-1] & shared[:-1, 1:] & shared[:-1, :-1]).any():
            continue
        held = {each: enclosed(before_px[each], shape)[shared].sum() for each in pair if each in before_px}
        over, under = sorted(pair, key=lambda each: held.get(each, 0))
        rest = masks[under] & ~shared
        if rest.sum() < _LEAST_KEPT * masks[under].sum():
            raise InputError(f"The outlines of {under.label} and {over.label} enclose the same muscle.")
        masks[under] = largest_island(rest)
        if masks[under][shared].any() or masks[under].sum() < _LEAST_IN_ONE_PIECE * rest.sum():
            raise InputError(f"The outline of {over.label} cuts through {under.label}.")
        shrunk[under] = trace(masks[under]).astype(float)
        _check(section, under, shrunk[under])
    return shrunk


def _without(labels: VoxelLabels, muscles: Collection[Muscle]) -> VoxelLabels:
    table = np.arange(256, dtype=np.uint8)
    table[[1 + STRUCTURES.index(muscle) for muscle in muscles]] = 0
    values = cv2.LUT(labels.values.reshape(len(labels.values), -1), table)
    return replace(labels, values=values.reshape(labels.values.shape))


def _check(section: Plane, muscle: Muscle, points_px: Points) -> None:
    name = f"The outline of {muscle.label}"
    turns = windings(points_px, section.hu.shape)
    mask = turns != 0
    if max((turns == 1).sum(), (turns == -1).sum()) < (1 - _LOOP_SHARE) * mask.sum():
        raise InputError(f"{name} crosses itself.")
    radius_px = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3).max()
    if 2 * radius_px * section.pixel_mm < _NARROWEST_MM:
        raise InputError(f"{name} is a sliver, under {_NARROWEST_MM:g} mm wide. Draw round the whole muscle.")
    if np.isnan(section.hu[mask]).any():
        raise InputError(f"{name} reaches beyond the scan. Remove a muscle that is cut off.")
