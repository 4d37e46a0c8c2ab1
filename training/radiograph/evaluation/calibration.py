"""Fitting a landmark model's interval scales."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize

from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, ACROMION_INDEX, CSA
from pipelines.radiograph.landmarks import JointPrediction
from pipelines.radiograph.limits import LandmarkLimits
from pipelines.radiograph.networks import RadiographModels
from pipelines.radiograph.validity import half_width
from training.radiograph.evaluation.projections import measures, projections
from training.radiograph.evaluation.simulated import Results, examined
from training.radiograph.library import Specimens

# A little over 90%, because a few hundred cases leave the quantile itself uncertain.
_COVERAGE = 0.92

Errors = Sequence[tuple[JointPrediction, float]]


def calibrate(
    models: RadiographModels, held_out: Specimens, count: int, rng: np.random.Generator
) -> LandmarkLimits:
    yaws = np.concatenate([rng.uniform(-5, 5, count), rng.uniform(-10, 20, count // 2)])
    near = examined(projections(held_out, yaws, rng), models)
    gaps = [
        abs(value.number - case.gap_mm) / value.uncertainty
        for case, exam in near
        if (value := exam.given(ACROMIOHUMERAL_DISTANCE)) and value.number and value.uncertainty
    ]
    limits = models.limits
    return replace(
        limits,
        csa_error=fit_scales(_errors(near, 0), limits.csa_error),
        index_error=fit_scales(_errors(near, 1), limits.index_error),
        gap_error_per_spread=round(limits.gap_error_per_spread * float(np.quantile(gaps, _COVERAGE)), 3),
    )


def _errors(results: Results, measure: int) -> Errors:
    """Of the CSA or the acromion index, against the same shoulder's true AP."""
    return [
        (exam.joint, value.number - measures(case.true_ap_landmarks_mm)[measure])
        for case, exam in results
        if exam.joint and (value := exam.given((CSA, ACROMION_INDEX)[measure])) and value.number
    ]


def fit_scales(errors: Errors, start: Sequence[float]) -> list[float]:
    """Those for `half_width`, by quantile regression."""

    def loss(scales: Sequence[float]) -> float:
        excess = np.array([abs(error) - half_width(joint, scales) for joint, error in errors])
        return float(np.maximum(_COVERAGE * excess, (_COVERAGE - 1) * excess).mean())

    bounds = [(0, 3 * start[0]), (0, 3 * start[1]), (0, 10)]
    return optimize.differential_evolution(loss, bounds, seed=0, maxiter=30, polish=False).x.round(4).tolist()
