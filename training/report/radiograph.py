"""Scores on radiographs: views, landmarks, CSA and AI."""

import itertools
from collections.abc import Mapping

import numpy as np

from pipelines.catalogue import CATALOGUE, reported
from pipelines.catalogue import radiograph as catalogue
from pipelines.findings import AngleFinding, Declined, Finding, Points
from pipelines.images import Radiograph
from pipelines.models import Models
from pipelines.radiograph.geometry import glenoid_height
from pipelines.radiograph.values import RadiographMarks, values_from_marks
from training.report.scores import (
    RATERS,
    REFERENCE,
    Overlay,
    Quantity,
    Score,
    Scores,
    as_served,
    compared,
    error_of,
    numbers_of,
    quantity_of,
)
from training.report.stated import NOT_FOUND
from training.sets.cases import Case
from training.sets.radiographs import nearest_landmarks

CSA, DISTANCE = quantity_of(catalogue.CSA), Quantity("Landmark error (%)", 1, "landmark_error_percent")
# The angle’s two arms, and a dot on the tuberosity.
_STROKES = ([1, 0, 2], [3, 3])


def radiograph_scores() -> Scores:
    method = (
        "The reference is the mean of the raters’ points, and angles are taken in true aspect. A plain row "
        "has every image on which a joint was found. A row “as served” has only what "
        "the node reports. The landmark error is their mean distance, in per cent of the glenoid’s height."
    )
    rows = [quantity_of(row) for row in CATALOGUE["radiograph"]]
    return Scores("Radiographs", method, [*map(error_of, rows), DISTANCE], rows)


def measures(points_px: Points, pixel_aspect: float = 1.0) -> dict[Quantity, float]:
    return numbers_of(reported(values_from_marks(RadiographMarks(points_px, pixel_aspect))))


def _distance(found_px: Points, true_px: Points, aspect: float) -> dict[Quantity, float]:
    found, true = found_px * [1, aspect], true_px * [1, aspect]
    percent = 100 * np.linalg.norm(found - true, axis=1).mean() / glenoid_height(true)
    return {DISTANCE: percent} if np.isfinite(percent) else {}


def _score(case: Case, reader: str, found_px: Points | None, true_px: Points, aspect: float) -> Score:
    true = measures(true_px, aspect)
    if found_px is None:
        return Score(case, None, reader, reference=true)
    values = compared(measures(found_px, aspect), true) | _distance(found_px, true_px, aspect)
    return Score(case, None, reader, values, true)


def _served(case: Case, reader: str, finding: AngleFinding, true_px: Points) -> Score:
    true = numbers_of(values_from_marks(RadiographMarks(true_px, finding.pixel_aspect)))
    values = compared(numbers_of(finding.values), true) | _distance(
        finding.landmarks_px, true_px, finding.pixel_aspect
    )
    return Score(case, None, reader, values, true, finding.reason)


def score_radiograph(
    case: Case, candidates: Mapping[str, Models], scores: Scores
) -> dict[str, list[Finding]]:
    """Returns each candidate's findings."""
    image = case.read_radiograph()
    findings = {candidate: models.measure_radiographs([image]) for candidate, models in candidates.items()}
    scores.views += [(case, candidate, getattr(own[0], "view", "ap")) for candidate, own in findings.items()]
    if not case.landmarks_px:
        return findings
    labels, aspect = list(case.landmarks_px.values()), image.pixel_aspect
    true = np.mean(labels, axis=0)
    scores.rows += [_score(case, RATERS, *pair, aspect) for pair in itertools.combinations(labels, 2)]
    shown = {REFERENCE: true}
    for candidate, models in candidates.items():
        found = nearest_landmarks(image, true, models.radiograph)
        scores.rows.append(_score(case, candidate, found, true, aspect))
        same = []
        if found is not None:
            shown[candidate] = found
            measured = [each for each in findings[candidate] if isinstance(each, AngleFinding)]
            same = [each for each in measured if np.allclose(each.landmarks_px, found, atol=0.1)]
        if same:
            scores.rows.append(_served(case, as_served(candidate), same[0], true))
        else:
            reason = next(
                (each.reason for each in findings[candidate] if isinstance(each, Declined)), NOT_FOUND
            )
            scores.rows.append(Score(case, None, as_served(candidate), reason=reason))
    if (last := list(candidates)[-1]) in shown:
        scores.show(_overlay(case, image, shown, last))
    return findings


def _overlay(case: Case, image: Radiograph, shown: Mapping[str, Points], candidate: str) -> Overlay:
    found, true = (
        measures(shown[reader], image.pixel_aspect).get(CSA, np.nan) for reader in (candidate, REFERENCE)
    )
    lines = {reader: [points[stroke] for stroke in _STROKES] for reader, points in shown.items()}
    caption = f"{case.name}: CSA {found:.1f}°, reference {true:.1f}°"
    return Overlay(abs(found - true), caption, image.pixels, lines, image.pixel_aspect)
