"""Scores on radiographs: views, landmarks, CSA and AI."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pipelines.catalogue import reported
from pipelines.catalogue.radiograph import CSA
from pipelines.findings import AngleFinding, Declined, Finding, Points
from pipelines.images import Radiograph
from pipelines.models import Models
from pipelines.radiograph.geometry import glenoid_height
from pipelines.radiograph.values import RadiographMarks, values_from_marks
from training.report.scores import (
    NOT_FOUND,
    RADIOGRAPHS,
    RATERS,
    REFERENCE,
    Overlay,
    Quantity,
    Reading,
    Score,
    Truth,
    as_served,
    numbers_of,
)
from training.sets.cases import Case
from training.sets.radiographs import nearest_landmarks

LANDMARK_ERROR = Quantity("Landmark error (%)", 2, "radiograph", "landmark_error_percent", 0)
VIEW = Quantity("Share of views that are right", 3, "view", "view", 1)
# The angle’s two arms, and a dot on the tuberosity.
_STROKES = ([1, 0, 2], [3, 3])


def measures(points_px: Points, pixel_aspect: float = 1.0) -> Truth:
    return numbers_of(reported(values_from_marks(RadiographMarks(points_px, pixel_aspect))))


def against_points(
    reading: Reading, found_px: Points | None, true_px: Points, aspect: float
) -> Iterator[Score]:
    yield _distance(reading, found_px, true_px, aspect)
    if found_px is not None:
        yield from reading.numbers(measures(found_px, aspect), measures(true_px, aspect))


def _distance(reading: Reading, found_px: Points | None, true_px: Points, aspect: float) -> Score:
    if found_px is None:
        return reading.score(LANDMARK_ERROR, None, reason=NOT_FOUND)
    found, true = found_px * [1, aspect], true_px * [1, aspect]
    share = np.linalg.norm(found - true, axis=1).mean() / glenoid_height(true)
    return reading.score(LANDMARK_ERROR, 100 * share)


def score_radiograph(
    case: Case, image: Radiograph, candidates: Mapping[str, Models], findings: Mapping[str, list[Finding]]
) -> Iterator[Score | Overlay]:
    """`findings` are each candidate's."""
    raters = Reading(RADIOGRAPHS, case, RATERS, case.group)
    for name, own in findings.items():
        if case.view:
            view = getattr(own[0], "view", "ap") or "none"
            yield replace(raters, reader=as_served(name)).classes(VIEW, case.view, view)
    if not case.landmarks_px:
        return
    labels, aspect = list(case.landmarks_px.values()), image.pixel_aspect
    for first, second in itertools.combinations(labels, 2):
        yield from against_points(raters, first, second, aspect)
    shown = {REFERENCE: (true := np.mean(labels, axis=0))}
    for name, models in candidates.items():
        if (found := nearest_landmarks(image, true, models.radiograph)) is not None:
            shown[name] = found
        yield from against_points(replace(raters, reader=name), found, true, aspect)
        yield from _served(replace(raters, reader=as_served(name)), findings[name], found, true, aspect)
    if (last := list(candidates)[-1]) in shown:
        yield _overlay(case, image, shown, last)


def _served(
    reading: Reading, findings: Sequence[Finding], found_px: Points | None, true_px: Points, aspect: float
) -> Iterator[Score]:
    """Of the finding at the joint that `found_px` are on."""
    truth = numbers_of(values_from_marks(RadiographMarks(true_px, aspect)))
    for each in (each for each in findings if isinstance(each, AngleFinding)):
        if found_px is not None and np.allclose(each.landmarks_px, found_px, atol=0.1):
            yield from [_distance(reading, found_px, true_px, aspect), *reading.values(each, truth)]
            return
    reason = next((each.reason for each in findings if isinstance(each, Declined)), NOT_FOUND)
    yield from [reading.score(LANDMARK_ERROR, None, reason=reason), *reading.values(reason, truth)]


def _overlay(case: Case, image: Radiograph, shown: Mapping[str, Points], candidate: str) -> Overlay:
    found, true = (
        measures(shown[reader], image.pixel_aspect).get((CSA, None), np.nan)
        for reader in (candidate, REFERENCE)
    )
    lines = {reader: [points[stroke] for stroke in _STROKES] for reader, points in shown.items()}
    caption = f"{case.name}: CSA {found:.1f}°, reference {true:.1f}°"
    return Overlay(abs(found - true), caption, image.pixels, lines, image.pixel_aspect)
