import math

import numpy as np
import pytest
from scipy import stats

from kernelgate.analysis.estimates import Estimate, Ratio
from kernelgate.analysis.samples import Sample, ratio_of


def ratio(*pairs, error_rate=0.05):
    return ratio_of([tuple(Sample(np.mean(side), side) for side in pair) for pair in pairs], error_rate)


@pytest.mark.parametrize(
    ("low", "high", "finding"),
    [
        (1.011, 9, "slower"),
        (1.015, 1.02, "slower"),
        (0.1, 0.98, "faster"),
        (0.96, 1.04, "equal"),
        (1.005, 1.04, "equal"),
        (1.005, 1.06, "unresolved"),
        (0.9, 1, "unresolved"),
        (0, math.inf, "unresolved"),
    ],
)
def test_the_rule(low, high, finding):
    assert Ratio(min(high, 1.02), low, high).finding(margin=1.01, equal_within=1.05) == finding


def test_the_margin_and_the_error_rate_are_arguments():
    estimate = Estimate.from_rounds(np.log([1.05, 1.12, 1.02, 1.09, 1.07]))
    assert [estimate.interval(rate).finding() for rate in (0.05, 0.001)] == ["slower", "unresolved"]
    assert estimate.interval(0.05).finding(margin=1.2) == "equal"


def test_the_documented_example():
    found = ratio(([20, 24, 22, 30, 21], [10, 11, 12, 14, 10]))
    assert (found.ratio, found.low, found.high) == pytest.approx((2.05, 1.88, 2.23), abs=0.005)


@pytest.mark.parametrize("error_rate", [0.05, 0.01])
def test_the_interval_is_students_on_the_logs(error_rate):
    slow, fast = np.random.default_rng(0).lognormal(size=(2, 7))
    expected = stats.ttest_rel(np.log(slow), np.log(fast)).confidence_interval(1 - error_rate)
    found = ratio((slow, fast), error_rate=error_rate)
    assert (found.low, found.high) == pytest.approx(np.exp(expected))


def test_noise_that_moves_both_sides_cancels():
    found = ratio(([2, 20, 7], [1, 10, 3.5]))
    assert (found.low, found.high) == pytest.approx((2, 2))


def test_one_round_proves_nothing():
    assert (found := ratio(([1], [1]))) == Ratio(1, 0, math.inf)
    assert found.finding() == "unresolved"


def test_what_is_faster_in_most_rounds_and_slower_on_average_is_not_called_faster():
    found = ratio(([1] * 299 + [500], [2] * 300))
    assert (found.ratio, found.finding()) == (pytest.approx(799 / 600), "unresolved")


def test_the_geomeans_interval_covers_when_cases_share_a_rounds_noise():
    rng, covered = np.random.default_rng(1), 0
    for _ in range(2000):
        noise = rng.normal(0, 0.05, (2, 1, 5)) + 0.02 * rng.standard_t(3, (2, 6, 5))
        slow, fast = np.exp(noise)
        found = ratio(*zip(1.5 * slow, fast, strict=True))
        covered += found.low <= 1.5 <= found.high
    assert 0.935 < covered / 2000 < 0.965


def test_equal_code_differs_in_under_one_case_of_a_hundred():
    times = np.random.default_rng(2).lognormal(0, 0.1, (4000, 2, 5))
    assert sum(ratio(pair, error_rate=0.01).finding().is_significant for pair in times) < 40


def test_an_interval_uses_the_rounds_that_all_cases_have():
    found = ratio(([2, 2, 2, 2], [1, 1, 1, 1]), ([8, 8, 8], [1, 1, 1]))
    assert (found.low, found.high) == pytest.approx((4, 4))
