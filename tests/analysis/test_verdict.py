import math
import re
from dataclasses import replace

import numpy as np
import pytest

from kernelgate.analysis import stopping
from kernelgate.analysis.cases import pair_cases
from kernelgate.analysis.evidence import LOOKS, Paired, log_ratio, paired, round_ratio
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import carrier, judge
from kernelgate.store.records import IDENTICAL
from tests.support.results import measured


def cases_of(suites, rules=Rules()):  # noqa: B008
    """`suites` gives how many cases each has."""
    readings = [
        measured(f"c{case}", "v", 1.0, f"s{suite}.time_it")
        for suite, count in enumerate(suites)
        for case in range(count)
    ]
    return pair_cases(readings, readings, rules)


def judged(suites, ratios, noise=0.0, rounds=6, rules=Rules()):  # noqa: B008
    cases, wobble = cases_of(suites, rules), noise * np.resize([1, -1], rounds)
    logs = {case.name: math.log(ratio) + wobble for case, ratio in zip(cases, ratios, strict=True)}
    return judge(cases, Paired(logs), rules)


def findings(judgement):
    return {(check.level, check.name) for check in judgement.gated("regression")}


def test_the_documented_example():
    cases = cases_of([1])
    (geomean,) = judge(
        cases, Paired({cases[0].name: np.log([1.06, 1.05, 1.07, 1.06, 1.06])}), Rules()
    ).overall("geomean")
    assert [round(value, 3) for value in vars(geomean.ratio).values()] == [1.060, 1.033, 1.088]
    assert geomean.result == "regression"


def test_each_level_has_its_threshold():
    assert judged([2] * 8, [1.029] * 16).verdict == "pass"
    assert findings(judged([2] * 8, [1.031] * 16)) == {("geomean", "time")}
    assert judged([2] * 8, [1.049] * 2 + [1] * 14).verdict == "pass"
    assert findings(judged([2] * 8, [1.051] * 2 + [1] * 14)) == {("suite", "s0")}
    assert judged([20], [1.25] + [1] * 19).verdict == "pass"
    assert findings(judged([20], [1.26] + [1] * 19)) == {("case", "s0.time_it('c0', 'v')")}


def test_suites_weigh_equally():
    assert judged([1, 9], [1.21] + [1] * 9).overall("geomean")[0].ratio.ratio == pytest.approx(1.1)


def test_a_large_change_that_is_not_significant_is_inconclusive():
    judgement = judged([1], [1.2], noise=0.2)
    assert (judgement.verdict, judgement.gated("regression")) == ("inconclusive", [])


def test_more_cases_make_each_alarm_harder_and_no_pass_harder():
    few, many = (judged([count], [1.3] * count, noise=0.05).overall("case")[0] for count in (2, 200))
    assert many.ratio.low < 1 < few.ratio.low
    assert many.ratio.high == few.ratio.high


def test_accepting_a_case_does_not_let_the_others_through():
    rules = Rules(accept=(re.compile("c0"),))
    assert judged([3], [2, 1, 1], rules=rules).verdict == "pass"
    assert ("suite", "s0") in findings(judged([3], [0.5, 1.1, 1.1], rules=rules))


def narrowed(reached, others, identical, noise=0.0):
    """Each gives the ratios of its cases, or their count. Every case is a suite of its own."""
    cases = cases_of([1] * (len(reached) + len(others) + identical))
    logs = {
        case.name: math.log(ratio) + noise * np.resize([1, -1], 6)
        for case, ratio in zip(cases, [*reached, *others], strict=False)
    }
    readings = [
        case.either if case.name in logs else replace(case.either, status="skipped", reason=IDENTICAL)
        for case in cases
    ]
    return judge(
        pair_cases(readings, readings, Rules(), reached=list(logs)[: len(reached)]), Paired(logs), Rules()
    )


def test_cases_that_a_change_does_not_reach_dilute_nothing():
    assert judged([1] * 20, [1.04] + [1] * 19).verdict == "pass"
    assert findings(narrowed([1.04], [], 19)) == {("geomean", "time")}
    assert findings(narrowed([1.04], [1] * 9, 10)) == {("reached", "time")}
    assert narrowed([1.029], [1] * 9, 10).verdict == narrowed([], [], 20).verdict == "pass"


def test_a_few_cases_pass_on_a_suites_threshold_and_many_only_on_the_geomeans():
    few, many = narrowed([1], [], 19, noise=0.02), narrowed([1] * 19, [], 1, noise=0.02)
    assert [1.04 < each.overall("geomean")[0].ratio.high < 1.05 for each in (few, many)] == [True, True]
    assert (few.verdict, many.verdict) == ("pass", "inconclusive")
    assert narrowed([1.031], [], 19, noise=0.008).verdict == "regression"  # Though 1.05 is ruled out.


def test_the_reached_cases_share_the_geomeans_chance_of_a_false_alarm():
    checks = narrowed([1], [1], 3).checks
    assert sum(check.alarm_tail for check in checks) * len(LOOKS) == pytest.approx(0.01)


def test_a_carrier_is_one_case_that_makes_most_of_the_change():
    def found(suites, ratios):
        return carrier(judgement := judged(suites, ratios), judgement.overall("geomean")[0])

    assert found([8], [1.6] + [1] * 7) == ("s0.time_it('c0', 'v')", pytest.approx(1))
    assert found([8], [0.5] + [1] * 7)[0] == "s0.time_it('c0', 'v')"
    assert found([8], [1.06] * 8) is None
    assert found([1, 9], [1.06] * 10) is None


def test_the_rounds_that_it_asks_for_settle_it():
    first = judged([2], [1, 1], noise=0.03)
    needed = stopping.rounds_needed(first)
    assert first.verdict == "inconclusive"
    assert needed <= 40
    assert judged([2], [1, 1], noise=0.03, rounds=needed + needed % 2).verdict == "pass"
    seen = 1 + stopping.smallest_change(first.overall("geomean")[0])
    assert [
        judged([2], [seen * by] * 2, noise=0.03).overall("geomean")[0].result for by in (0.999, 1.001)
    ] == ["open", "regression"]
    assert stopping.rounds_needed(judged([1], [1.03], noise=0.02, rounds=40)) is None


def test_a_round_is_the_ratio_of_its_means_or_under_the_median_protocol_the_median_of_its_pairs():
    assert round_ratio([1, 2, 57], [1, 2, 3], is_mean=True) == pytest.approx(math.log(10))
    assert round_ratio([1.1, 2.2, 90], [1, 2, 3], is_mean=False) == pytest.approx(math.log(1.1))
    assert round_ratio([4], [1, 2, 3], is_mean=False) == pytest.approx(math.log(2))
    head = [measured("c", "v", [2, 8], "s.time_it")]
    cases = pair_cases([measured("c", "v", [1, 2], "s.time_it")], head, Rules())
    assert np.exp(paired(cases).ratios[cases[0].name]) == pytest.approx([2, 4])


def test_values_at_and_below_zero():
    ratios = np.exp(log_ratio([0, 5, 0, -1, -4, 1], [0, 0, 5, -2, -2, -1]))
    assert ratios == pytest.approx([1, 1000, 0.001, 2, 0.5, 1000])


def test_an_interval_lies_below_one_only_for_a_change_that_the_alarms_test_confirms():
    checks = [judged([20], [ratio] * 20, noise=0.03).overall("case")[0] for ratio in np.linspace(0.8, 1, 41)]
    confirmed = [check.estimate.mean + check.estimate.half_width(check.alarm_tail) < 0 for check in checks]
    assert [check.ratio.high < 1 for check in checks] == confirmed
    assert [check.result == "improvement" for check in checks] == [
        check.ratio.high < 1 / 1.01 for check in checks
    ]
    assert 0 < sum(confirmed) < len(checks)
