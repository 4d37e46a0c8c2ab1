"""How well two series of measurements agree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 2000

Values = NDArray[np.float64]
Interval = tuple[float, float]


@dataclass(frozen=True)
class AgreementStatistics:
    """Differences are the first series less the second. Intervals are 95%, and what is undefined is NaN.

    `icc` is ICC(2,1): two-way, absolute agreement, single measurements. The line predicts the first series.
    """

    n: int
    mae: float
    mae_ci: Interval
    rmse: float
    rmse_ci: Interval
    bias: float
    bias_ci: Interval
    limits_of_agreement: Interval
    icc: float
    slope: float
    intercept: float
    r2: float


def _bootstrap_errors(differences: Values, groups: Sequence[object]) -> Values:
    """The 2.5th and 97.5th percentiles of `_errors`. A group's differences are drawn together."""
    names, group = np.unique(np.asarray(groups), return_inverse=True)
    if len(names) < 2:
        return np.full((2, 3), np.nan)
    draws = np.random.default_rng(0).integers(len(names), size=(RESAMPLES, len(names)))
    samples = (differences.repeat(np.bincount(draw, minlength=len(names))[group]) for draw in draws)
    return np.percentile([_errors(sample) for sample in samples], [2.5, 97.5], axis=0)


def agreement(
    first: ArrayLike, second: ArrayLike, patients: Sequence[object] | None = None
) -> AgreementStatistics:
    y, x = np.asarray(first, float), np.asarray(second, float)
    differences = y - x
    mae, rmse, bias = _errors(differences)
    low, high = _bootstrap_errors(differences, patients or range(len(x))).tolist()
    mae_ci, rmse_ci, bias_ci = zip(low, high, strict=True)
    limits = limits_of_agreement(differences)
    return AgreementStatistics(
        len(x), mae, mae_ci, rmse, rmse_ci, bias, bias_ci, limits, icc(y, x), *regression(x, y)
    )


def _errors(differences: Values) -> tuple[float, float, float]:
    """MAE, RMSE and bias."""
    return np.abs(differences).mean(), np.sqrt(np.square(differences).mean()), differences.mean()


def deviation(values: ArrayLike) -> float:
    return float(np.std(np.asarray(values), ddof=1)) if np.size(values) > 1 else np.nan


def limits_of_agreement(differences: Values) -> Interval:
    bias, reach = float(differences.mean()), 1.96 * deviation(differences)
    return bias - reach, bias + reach


def f1(pairs: Sequence[tuple[object, object]], label: object) -> float:
    """Of one class, from (true, found) pairs."""
    true, found = (np.array([value == label for value in column]) for column in zip(*pairs, strict=True))
    return float(2 * np.sum(true & found) / (true.sum() + found.sum()))


def icc(first: Values, second: Values) -> float:
    cases, residual = deviation(first + second) ** 2 / 2, deviation(first - second) ** 2 / 2
    total = cases + residual + float((first - second).mean()) ** 2 - 2 * residual / len(first)
    return (cases - residual) / total if total > 0 else np.nan


def regression(x: Values, y: Values) -> tuple[float, float, float]:
    """Slope, intercept and R² of the least-squares line."""
    if len(x) < 3 or np.ptp(x) == 0:
        return np.nan, np.nan, np.nan
    slope, intercept = np.polyfit(x, y, 1).tolist()
    return slope, intercept, float(np.corrcoef(x, y)[0, 1] ** 2) if np.ptp(y) else np.nan


def paired_t_test(differences: ArrayLike, patients: Sequence[object]) -> tuple[float, Interval, float]:
    """The mean difference, its interval and the two-sided p. Each patient counts once, by their mean."""
    from scipy import stats

    _, patient = np.unique(np.asarray(patients), return_inverse=True)
    means = np.bincount(patient, np.asarray(differences)) / np.bincount(patient)
    if not deviation(means) > 1e-12:
        # The same change in several patients, such as declining them all, counts as significant.
        return float(means.mean()), (np.nan, np.nan), 0.0 if len(means) > 1 and means.any() else np.nan
    test = stats.ttest_1samp(means, 0)
    low, high = test.confidence_interval()
    return float(means.mean()), (float(low), float(high)), float(test.pvalue)
