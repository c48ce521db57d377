import numpy as np
import pytest

from kernelgate.analysis import phrases
from kernelgate.analysis.ranking import head_to_head, rank
from kernelgate.analysis.ratios import geomean
from tests.support.results import contest, measured


def standings(ranking):
    return {standing.variant: standing for standing in ranking.standings}


def test_wins_ties_and_regret():
    ranking = rank(contest(big={"slow": 8, "a": 1, "b": 2}, small={"slow": 2, "a": 1, "b": 1}))
    big, small = ranking.cases
    assert (big.winners, big.runner_up, big.lead.ratio) == (("a",), "b", pytest.approx(2))
    assert (small.winners, small.runner_up) == (("a", "b"), "slow")
    assert list(standings(ranking)) == ["a", "b", "slow"]
    a, b, slow = ranking.standings
    assert (a.speedup.ratio, a.wins, a.ties, a.losses, a.regret) == (pytest.approx(4), 1, 1, 0, 1)
    assert (b.regret, b.worst_regret, b.worst_case) == (pytest.approx(2**0.5), pytest.approx(2), "big")
    assert (slow.losses, slow.regret) == (2, pytest.approx(4))
    assert (
        phrases.headline(ranking) == "a leads in geomean over 2 cases: 4.00x [4.00, 4.00] the speed of slow."
    )


def test_a_difference_within_the_noise_is_a_tie():
    ranking = rank(contest(only={"slow": [10, 12, 9, 13], "other": [11, 9, 10, 10]}))
    assert ranking.cases[0].winners == ranking.leaders == ("other", "slow")
    assert phrases.headline(ranking).startswith("other and slow tie for the lead")


def test_a_large_difference_within_the_noise_is_not_called_a_tie():
    ranking = rank(contest(only={"slow": [10, 30, 9, 23], "None": [11, 9, 10, 10]}))
    assert phrases.headline(ranking) == (
        "variant=None comes first in geomean over 1 case, but the noise is too great to tell it from slow."
    )


@pytest.mark.parametrize(("time", "winners"), [(1.005, 2), (1.02, 1)])
def test_a_sure_difference_counts_from_one_percent(time, winners):
    assert len(rank(contest(only={"slow": time, "other": 1})).cases[0].winners) == winners


def test_equal_variants_rarely_get_a_sole_winner_and_show_no_regret():
    rng = np.random.default_rng(0)
    cases = {f"case{i}": {name: list(rng.lognormal(0, 0.05, 5)) for name in "abc"} for i in range(1000)}
    ranking = rank(contest(**cases))
    assert sum(standing.wins for standing in ranking.standings) < 20
    assert geomean([standing.regret for standing in ranking.standings]) == pytest.approx(1, abs=0.003)


def test_a_variant_cannot_lead_by_missing_the_hard_cases():
    ranking = rank(
        contest(easy={"slow": 9, "picky": 1, "whole": 3}, hard={"slow": 9, "picky": "failed", "whole": 8})
    )
    assert ranking.leaders == ("whole",)
    assert ranking.cases[1].outcome("picky") == "failed"
    assert phrases.standing_row(ranking.standings[-1], ranking)[:2] == [
        "picky",
        "9.00x [9.00, 9.00] on 1 of 2",
    ]


def test_a_failed_baseline_leaves_the_others_ranked_on_their_case():
    ranking = rank(contest(only={"slow": "failed", "a": 1, "b": 2}))
    assert (ranking.cases[0].winners, ranking.cases[0].speedups) == (("a",), {})
    assert phrases.headline(ranking) == "a leads in geomean over 1 case. The baseline, slow, has no time."


def test_a_case_that_the_baseline_fails_still_counts_for_the_lead():
    ranking = rank(contest(easy={"slow": 4, "a": 1, "b": 2}, hard={"slow": "failed", "a": 9, "b": 1}))
    assert ranking.leaders == ("b",)
    assert phrases.headline(ranking).endswith(
        "2.00x [2.00, 2.00] the speed of slow, on the 1 where that has a time."
    )


def test_a_variant_alone_wins_nothing():
    ranking = rank(contest(only={"a": 1}))
    assert (ranking.baseline, ranking.standings[0].wins) == ("a", 0)
    assert "nothing to rank" in phrases.headline(ranking)


def test_any_axis_and_baseline():
    ranking = rank(contest(big={"a": 8, "b": 4}, small={"a": 2, "b": 1}), axis="case", baseline="small")
    assert [case.case for case in ranking.cases] == ["a", "b"]
    assert standings(ranking)["big"].speedup.ratio == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("seconds", "text"), [(2.5e-5, "25.0 us"), (0.00099999, "1.00 ms"), (1234, "1,230 s"), (0, "0 ns")]
)
def test_times_read_naturally(seconds, text):
    assert phrases.quantity(seconds) == text


def test_rates_name_the_larger_work_and_the_cache():
    streaming = measured("c", "v", [1e-6], bytes=4000, flops=1000, footprint=4000)
    assert phrases.rate(streaming, 3999) == "4.00 GB/s"
    dense = measured("c", "v", [1e-6], bytes=4000, flops=50_000, footprint=4000)
    assert phrases.rate(dense, 4000) == "50.0 GFLOP/s (in cache)"


def test_a_suite_may_state_bytes_alone():
    assert phrases.rate(measured("c", "v", [1e-6], bytes=4000), 0) == "4.00 GB/s"


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [(999_999, "bytes", "1.00 MB"), (-2500, "bytes", "-2.50 kB"), (-2, "seconds", "-2.00 s")],
)
def test_the_unit_follows_the_rounded_size(value, unit, text):
    assert phrases.quantity(value, unit) == text


@pytest.mark.parametrize("value", [0, -1, np.inf])
def test_a_value_that_stands_in_no_ratio_is_not_a_loss(value):
    ranking = rank(contest(some={"a": 1}, none={"a": value}))
    assert phrases.headline(ranking) == "Only a has a time, so there is nothing to rank."
    assert (ranking.cases[1].outcome("a"), ranking.standings[0].losses) == ("unranked", 0)


def test_variants_that_share_no_case_are_not_ranked():
    ranking = rank(contest(x={"a": 1, "b": "skipped"}, y={"a": "skipped", "b": 2}))
    assert phrases.headline(ranking) == "No other has a time on a case where a has one, so nothing leads."


@pytest.mark.parametrize(
    ("a", "b", "doubt"),
    [
        ([1], [10], "too few runs have measured this to tell a lead from noise"),
        ([11, 9, 10, 10], [10, 30, 9, 23], "the noise is too great to tell it from b"),
    ],
)
@pytest.mark.parametrize("baseline", ["slow", "a", "b"])
def test_the_doubt_about_a_lead_is_the_same_for_any_baseline(a, b, doubt, baseline):
    ranking = rank(contest(only={"slow": "failed", "a": a, "b": b}), baseline=baseline)
    assert phrases.headline(ranking) == f"a comes first in geomean over 1 case, but {doubt}."


def test_the_cases_of_an_interrupted_run_rank_on_the_rounds_that_they_share():
    ranking = rank(contest(early={"a": [2] * 5}, late={"a": [1] * 3}), axis="case")
    assert [(each.variant, each.regret) for each in ranking.standings] == [("late", 1), ("early", 2)]


def test_a_head_to_head_is_decided_where_both_have_a_time():
    ranking = rank(contest(easy={"a": 2, "b": 1}, hard={"a": 5, "b": "failed"}))
    assert (ranking.leaders, head_to_head(ranking, "a", "b").leaders) == (("a",), ("b",))
