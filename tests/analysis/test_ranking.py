import numpy as np
import pytest

from kernelgate.analysis.estimates import geomean
from kernelgate.analysis.rules import Rules
from kernelgate.history.candidates import interleaved
from kernelgate.reports import numbers
from kernelgate.reports.document import plain
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.reports.rankings.sentences import headline
from kernelgate.reports.rankings.tables import ranking_tables
from kernelgate.store.selection import group_by_benchmark
from tests.support.results import contest, make_run, measured


def report_of(axis="variant", baseline=None, **cases):
    (found,) = group_by_benchmark(make_run(), contest(**cases))
    return RankingReport.of(interleaved(found, (axis,), Rules()), baseline)


def rank(**cases):
    return report_of(**cases).ranking


def said(**cases):
    return plain(headline(report_of(**cases)))


def rows(key, **cases):
    (table,) = (each for each in ranking_tables(report_of(**cases)) if each.key == key)
    return [list(map(plain, table.row(item))) for item in table.items]


def test_wins_ties_and_regret():
    cases = {"big": {"slow": 8, "a": 1, "b": 2}, "small": {"slow": 2, "a": 1, "b": 1}}
    assert [row[:2] + row[4:5] for row in rows("winners", **cases)] == [
        ["big", "a", "2.00x [2.00, 2.00] b"],
        ["small", "tie: a, b", "1.00x [1.00, 1.00] b"],
    ]
    assert rows("ranking", **cases) == [
        ["a", "4.00x [4.00, 4.00]", "1", "1", "0", "0", "1.00x", "1.00x big"],
        ["b", "2.83x [2.83, 2.83]", "0", "1", "0", "1", "1.41x", "2.00x big"],
        ["slow", "1.00x [1.00, 1.00]", "0", "0", "0", "2", "4.00x", "8.00x big"],
    ]
    assert (
        said(**cases)
        == "a is fastest in geomean over 2 cases: 4.00x [4.00, 4.00] the speed of the baseline, slow."
    )


def test_a_tie_needs_a_narrow_interval():
    assert said(only={"slow": [100, 101, 99, 100], "other": [100] * 4}).startswith(
        "slow and other tie for fastest"
    )
    noisy = {"slow": [10, 12, 9, 13], "other": [11, 9, 10, 10]}
    assert said(only=noisy).startswith("Unresolved: other measured 1.10x [")
    assert [row[2:6] for row in rows("ranking", only=noisy)] == [["0", "0", "1", "0"]] * 2


def test_the_interval_shown_is_the_one_that_decided():
    """At 95%, this is 1.73x [1.23, 2.42]."""
    slow = (1.73 * np.exp(0.273 * np.array([-1.265, -0.632, 0, 0.632, 1.265]))).tolist()
    ((_, winner, _, speedup, *_),) = rows("winners", only={"slow": slow, "None": [1] * 5})
    assert (winner, speedup) == ("unresolved: None, slow", "1.78x [0.986, 3.03]")
    assert said(only={"slow": slow, "None": [1] * 5}).startswith("Unresolved: variant=None measured")


def test_every_placing_follows_from_the_interval_beside_it():
    rng = np.random.default_rng(0)
    cases = {
        f"c{at}": {name: list(rng.lognormal(rng.uniform(0, 0.05), rng.uniform(0, 0.03), 5)) for name in "ab"}
        for at in range(300)
    }
    seen = set()
    for case in rank(**cases).cases:
        (ratio,) = case.board.behind.values()
        expected = (
            "win" if ratio.low > 1.01 else "tie" if 1 / 1.05 < ratio.low < ratio.high < 1.05 else "unresolved"
        )
        assert case.board.placing == expected
        assert ratio.ratio == pytest.approx(
            np.divide(*sorted((each.value for each in case.results.values()), reverse=True))
        )
        seen.add(expected)
    assert len(seen) == 3


@pytest.mark.parametrize(("time", "placing"), [(1.005, "tie"), (1.02, "win")])
def test_a_significant_difference_counts_from_one_percent(time, placing):
    assert rank(only={"slow": time, "other": 1}).board.placing == placing


def test_equal_variants_rarely_get_a_sole_winner_and_show_no_regret():
    rng = np.random.default_rng(0)
    ranking = rank(
        **{f"case{i}": {name: list(rng.lognormal(0, 0.05, 5)) for name in "abc"} for i in range(1000)}
    )
    assert sum(case.board.placing == "win" for case in ranking.cases) < 20
    assert geomean([standing.regret for standing in ranking.standings]) == pytest.approx(1, abs=0.003)


def test_a_faster_rival_that_failed_a_case_is_named_with_the_reason():
    cases = {"easy": {"slow": 9, "picky": 1, "whole": 3}, "hard": {"slow": 9, "picky": "failed", "whole": 8}}
    assert rank(**cases).board.unbeaten == ["whole"]
    assert rows("ranking", **cases)[-1][:2] == ["picky", "9.00x [9.00, 9.00] on 1 of 2"]
    assert said(**cases).startswith("whole is fastest of those that ran as many cases")
    assert said(**cases).endswith(
        "picky cannot lead, as it failed 1 case. "
        "On the 1 case that both ran, it has 3.00x [3.00, 3.00] the speed of whole."
    )


def test_the_only_variant_that_ran_everything_is_not_called_fastest_unless_it_is():
    assert said(x={"a": 2, "b": 1}, y={"a": 2, "b": "skipped"}).startswith(
        "Only a has a time on 2 cases. b cannot"
    )
    assert said(x={"a": 1, "b": 2}, y={"a": 2, "b": "skipped"}).endswith(
        "the speed of the next, b, on the 1 case that both ran."
    )


def test_a_failed_baseline_leaves_the_others_ranked():
    assert (
        said(only={"slow": "failed", "a": 1, "b": 2})
        == "a is fastest on the one case. The baseline, slow, has no time."
    )
    assert said(easy={"slow": 4, "a": 1, "b": 2}, hard={"slow": "failed", "a": 9, "b": 1}).endswith(
        "2.00x [2.00, 2.00] the speed of the baseline, slow, on the 1 case that both ran."
    )


def test_a_baseline_that_wins_is_held_against_the_next():
    assert said(only={"slow": 1, "a": 3, "b": 2}).endswith(": 2.00x [2.00, 2.00] the speed of the next, b.")


def test_any_axis_and_baseline():
    ranking = rank(big={"a": 8, "b": 4}, small={"a": 2, "b": 1}, axis="case", baseline="small")
    assert [case.case for case in ranking.cases] == ["a", "b"]
    assert ranking.standings[1].speedup.ratio == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (2.5e-5, "seconds", "25.0 us"),
        (0.00099999, "seconds", "1.00 ms"),
        (1234, "seconds", "1,230 s"),
        (0, "seconds", "0 ns"),
        (999_999, "bytes", "1.00 MB"),
        (-2500, "bytes", "-2.50 kB"),
        (-2, "seconds", "-2.00 s"),
    ],
)
def test_quantities_read_naturally(value, unit, text):
    assert numbers.quantity(value, unit) == text


def test_rates_name_the_larger_work_and_the_cache():
    assert numbers.rate(measured("c", "v", [1e-6], bytes=4000)) == "4.00 GB/s"
    dense = measured("c", "v", [1e-6], bytes=4000, flops=50_000)
    assert plain(numbers.rate(dense, is_in_cache=True)) == "50.0 GFLOP/s (in cache)"


@pytest.mark.parametrize("value", [0, -1, np.inf])
def test_a_value_that_stands_in_no_ratio_is_not_a_loss(value):
    assert said(some={"a": 1}, none={"a": value}) == "Only a has a time, so there is nothing to rank."
    assert rank(some={"a": 1}, none={"a": value}).standings[0].case_placings == ["alone", "unranked"]


def test_variants_that_share_no_case_are_not_ranked():
    assert said(x={"a": 1, "b": "skipped"}, y={"a": "skipped", "b": 2}) == (
        "No other has a time on a case where a has one, so nothing leads."
    )


@pytest.mark.parametrize(
    ("a", "b", "doubt"),
    [([1], [10], "unknown."), ([11, 9, 10, 10], [10, 30, 9, 23], "too great to tell it from b.")],
)
@pytest.mark.parametrize("baseline", ["slow", "a", "b"])
def test_the_doubt_about_a_lead_is_the_same_for_any_baseline(a, b, doubt, baseline):
    answer = said(only={"slow": "failed", "a": a, "b": b}, baseline=baseline)
    assert answer.startswith("Unresolved: a measured")
    assert f"but the noise is {doubt}" in answer


def test_the_cases_of_an_interrupted_run_rank_on_the_rounds_that_they_share():
    ranking = rank(early={"a": [2] * 5}, late={"a": [1] * 3}, axis="case")
    assert [(each.variant, each.regret) for each in ranking.standings] == [("late", 1), ("early", 2)]


def test_a_head_to_head_is_decided_where_both_have_a_time():
    report = report_of(easy={"a": 2, "b": 1}, hard={"a": 5, "b": "failed"})
    assert (report.ranking.board.fastest, report.head_to_head("a", "b").ranking.board.fastest) == ("a", "b")
