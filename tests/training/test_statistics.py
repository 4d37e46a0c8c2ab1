import numpy as np
import pytest
from scipy import stats

from training.statistics import agreement, f1, icc, paired_t_test


def test_errors_and_line_of_known_values():
    result = agreement([3, 5, 7, 9], [1, 2, 3, 4])
    assert (result.mae, result.bias, result.rmse) == pytest.approx((3.5, 3.5, np.sqrt(13.5)))
    assert (result.slope, result.intercept, result.r2) == pytest.approx((2, 1, 1))
    assert result.limits_of_agreement == pytest.approx(3.5 + np.array([-1.96, 1.96]) * np.sqrt(5 / 3))


def test_icc_is_that_of_the_two_way_analysis_of_variance():
    table = np.array([[9, 2], [6, 1], [8, 4], [7, 1], [10, 5], [6, 2]], float)
    rows, columns = table.mean(axis=1, keepdims=True), table.mean(axis=0)
    between, raters = 2 * rows.var(ddof=1), 6 * columns.var(ddof=1)
    error = np.square(table - rows - columns + table.mean()).sum() / 5
    assert icc(*table.T) == pytest.approx((between - error) / (between + error + 2 * (raters - error) / 6))


def test_copies_of_a_patient_do_not_narrow_an_interval():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    copied = agreement(first.repeat(5), second.repeat(5), np.arange(12).repeat(5).tolist())
    assert copied.mae_ci == pytest.approx(agreement(first, second).mae_ci)


def test_the_t_test_counts_each_patient_once():
    mean, _, p = paired_t_test([1, 3, 4, 9], ["a", "a", "b", "c"])
    assert (mean, p) == pytest.approx((5, stats.ttest_rel([2, 4, 9], [0, 0, 0]).pvalue))


def test_one_patient_gives_no_interval():
    assert np.isnan(agreement([1, 2], [2, 4], ["a", "a"]).mae_ci).all()
    assert np.isnan(paired_t_test([1, 2], ["a", "a"])[2])


def test_f1_counts_misses_and_false_calls():
    pairs = [("y", "y"), ("y", "y"), ("y", None), ("ap", "y"), ("ap", "ap")]
    assert f1(pairs, "y") == pytest.approx(2 / 3)
