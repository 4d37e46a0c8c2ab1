"""Scores on radiographs: views, landmarks, CSA and AI."""

import itertools
from collections.abc import Mapping

import numpy as np

from pipelines.catalogue.radiograph import ACROMION_INDEX
from pipelines.findings import AngleFinding, Points
from pipelines.images import Radiograph
from pipelines.models import Models
from pipelines.radiograph.geometry import acromion_index, critical_shoulder_angle, glenoid_height
from training.report.scores import RATERS, REFERENCE, Overlay, Quantity, Score, Scores, as_served
from training.sets.cases import Case
from training.sets.radiographs import nearest_landmarks

CSA, INDEX = Quantity("CSA (°)", 2), Quantity("Acromion index", 4)
CSA_ERROR, INDEX_ERROR = Quantity("CSA error (°)", 2), Quantity("Acromion index error", 4)
DISTANCE = Quantity("Landmark error (%)", 1)
_PART = "radiograph"
# The angle’s two arms, and a dot on the tuberosity.
_STROKES = ([1, 0, 2], [3, 3])


def radiograph_scores() -> Scores:
    method = (
        "The reference is the mean of the raters’ points, and angles are taken in true aspect. A plain row "
        "has every image on which a joint was found. A row “as served” has only what "
        "the node reports. The landmark error is their mean distance, in per cent of the glenoid’s height."
    )
    return Scores("Radiographs", method, [CSA_ERROR, INDEX_ERROR, DISTANCE], [CSA, INDEX])


def measures(points_px: Points, pixel_aspect: float = 1.0) -> dict[Quantity, float]:
    points = points_px * [1, pixel_aspect]
    return {CSA: critical_shoulder_angle(points), INDEX: acromion_index(points)}


def _score(
    case: Case, reader: str, found_px: Points, true_px: Points, aspect: float, no_index: str | None = None
) -> Score:
    found, true = measures(found_px, aspect), measures(true_px, aspect)
    distance = np.linalg.norm((found_px - true_px) * [1, aspect], axis=1).mean() / glenoid_height(
        true_px * [1, aspect]
    )
    values = {CSA: found[CSA], CSA_ERROR: abs(found[CSA] - true[CSA]), DISTANCE: 100 * distance}
    if not no_index:
        values |= {INDEX: found[INDEX], INDEX_ERROR: abs(found[INDEX] - true[INDEX])}
    return Score(
        case, _PART, reader, {key: value for key, value in values.items() if np.isfinite(value)}, true
    )


def score_radiograph(case: Case, arms: Mapping[str, Models], scores: Scores) -> None:
    image = case.read_radiograph()
    findings = {arm: models.measure_radiographs([image]) for arm, models in arms.items()}
    scores.views += [(arm, case.view, getattr(own[0], "view", "ap")) for arm, own in findings.items()]
    if not case.landmarks_px:
        return
    labels, aspect = list(case.landmarks_px.values()), image.pixel_aspect
    true = np.mean(labels, axis=0)
    scores.rows += [_score(case, RATERS, *pair, aspect) for pair in itertools.combinations(labels, 2)]
    shown = {REFERENCE: true}
    for arm, models in arms.items():
        found = nearest_landmarks(image, true, models.radiograph)
        if found is None:
            scores.rows.append(Score(case, _PART, arm))
        else:
            shown[arm] = found
            scores.rows.append(_score(case, arm, found, true, aspect))
        measured = [each for each in findings[arm] if isinstance(each, AngleFinding) and not each.reason]
        same = [
            each for each in measured if found is not None and np.allclose(each.landmarks_px, found, atol=0.1)
        ]
        if same:
            scores.rows.append(
                _score(
                    case,
                    as_served(arm),
                    same[0].landmarks_px,
                    true,
                    aspect,
                    same[0].value(ACROMION_INDEX).reason,
                )
            )
        else:
            reason = next(
                (each.reason for each in findings[arm] if each.reason),
                "Another shoulder was measured.",
            )
            scores.rows.append(Score(case, _PART, as_served(arm), reason=reason))
    if (last := list(arms)[-1]) in shown:
        scores.show(_overlay(case, image, shown, last))


def _overlay(case: Case, image: Radiograph, shown: Mapping[str, Points], arm: str) -> Overlay:
    found, true = (measures(shown[reader], image.pixel_aspect)[CSA] for reader in (arm, REFERENCE))
    lines = {reader: [points[stroke] for stroke in _STROKES] for reader, points in shown.items()}
    caption = f"{case.name}: CSA {found:.1f}°, reference {true:.1f}°"
    return Overlay(abs(found - true), caption, image.pixels, lines, image.pixel_aspect)
