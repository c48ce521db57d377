import math

import numpy as np
import pytest
from scipy import stats

from kernelgate.analysis.ratios import geomean_ratio, is_surely_slower, paired_ratio


def test_the_documented_example():
    """docs/measuring.md works this one through."""
    ratio = paired_ratio([20, 24, 22, 30, 21], [10, 11, 12, 14, 10])
    assert (ratio.ratio, ratio.low, ratio.high) == pytest.approx((2.05, 1.88, 2.23), abs=0.005)


def test_the_interval_is_students_on_the_logs():
    slow, fast = np.random.default_rng(0).lognormal(size=(2, 7))
    expected = stats.ttest_rel(np.log(slow), np.log(fast)).confidence_interval(0.95)
    ratio = paired_ratio(slow, fast)
    assert (ratio.low, ratio.high) == pytest.approx(np.exp(expected))


def test_noise_that_moves_both_sides_cancels():
    ratio = paired_ratio([2, 20, 7], [1, 10, 3.5])
    assert (ratio.low, ratio.high) == pytest.approx((2, 2))


def test_one_round_proves_nothing():
    ratio = paired_ratio([5], [1])
    assert (ratio.low, ratio.high, is_surely_slower([([5], [1])])) == (0, math.inf, False)


def test_the_geomeans_interval_covers_when_cases_share_a_rounds_noise():
    rng, covered = np.random.default_rng(1), 0
    for _ in range(2000):
        noise = rng.normal(0, 0.05, (2, 1, 5)) + 0.02 * rng.standard_t(3, (2, 6, 5))
        slow, fast = np.exp(noise)
        ratio = geomean_ratio(list(zip(1.5 * slow, fast, strict=True)))
        covered += ratio.low <= 1.5 <= ratio.high
    assert 0.935 < covered / 2000 < 0.965


def test_equal_code_is_called_slower_in_under_one_case_of_a_hundred():
    times = np.random.default_rng(2).lognormal(0, 0.1, (4000, 2, 5))
    assert sum(is_surely_slower([(a, b)]) or is_surely_slower([(b, a)]) for a, b in times) < 40


def test_a_geomean_uses_the_rounds_that_all_cases_have():
    assert geomean_ratio([([2, 2, 2, 99], [1, 1, 1, 1]), ([8, 8, 8], [1, 1, 1])]).ratio == pytest.approx(4)
