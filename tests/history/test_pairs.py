"""How paired nights and the series are read together."""

import math
from dataclasses import replace

import numpy as np
import pytest

from kernelgate.analysis import trend
from kernelgate.analysis.events import Testbed, ChangePoint, Span, group_into_events
from kernelgate.analysis.estimates import Ratio
from kernelgate.cli.reports.bisection import is_a_part
from kernelgate.history.pairs import Link, link_shifts, trends
from kernelgate.history.reconciling import narrowed, reconcile
from kernelgate.history.unpaired import Track

PLACE = Testbed("box", None, "py")


def judged(ratio, reach):
    return {"ratio": ratio, "low": ratio / reach, "high": ratio * reach, "finding": "open"}


def link(span, *ratios, reach=1.01, whole_reach=1.01):
    about = {"benchmark": "s.time_it", "params": {}, "suite": "s", "metric": "time", "unit": "seconds"}
    cases = [
        {
            "name": f"c{at}",
            **about,
            "status": "compared",
            "higher_is_better": False,
            "head": {"value": 1},
            **judged(ratio, reach),
        }
        for at, ratio in enumerate(ratios)
    ]
    whole = judged(math.prod(ratios) ** (1 / len(ratios)), whole_reach)
    return Link(PLACE, Span(*span), "mean", {None: {"geomean": whole, "suites": [], "cases": cases}})


def shift(span, ratio, **changes):
    return ChangePoint(
        case="c0", benchmark="s.time_it", params={}, unit="seconds", direction=1, testbed=PLACE,
        span=Span(*span), window=Span(*span), size=math.log(ratio), value=1, **changes,
    )  # fmt: skip


def together(unpaired, *links):
    unpaired = [replace(each, method=each.method or ("nightly", "full", "mean")) for each in unpaired]
    paired = [each for one in links for each in link_shifts(one, 0.01)]
    return [
        (each.cause, each.span, round(math.exp(each.size), 3))
        for each in reconcile(unpaired, paired, links, 0.01)
    ]


def test_a_chain_multiplies_and_its_interval_grows_with_the_root_of_its_length():
    *_, last = trend.chain([Ratio(1.1, 1.1 / 1.01, 1.1 * 1.01)] * 4)
    assert (last.ratio, last.low, last.high) == pytest.approx((1.1**4, 1.1**4 / 1.01**2, 1.1**4 * 1.01**2))


def test_unsure_cases_count_when_their_suite_moved_but_not_when_one_case_moved_it():
    assert len(list(link_shifts(link((0, 1), 1.04, 1.05, 1.03, 1.0, reach=1.1), 0.01))) == 3
    assert [each.case for each in link_shifts(link((0, 1), 2, 1.02, 1.0, 1.03, reach=1.1), 0.01)] == ["c0"]


def test_a_step_that_both_saw_is_one_with_the_pairs_size_and_the_series_commit():
    assert together([shift((3, 4), 1.13)], link((0, 5), 1.1)) == [("commit", (3, 4), 1.1)]


def test_a_step_that_pairs_rule_out_is_the_machines():
    seen = [shift((3, 4), 1.1)]
    assert together(seen, link((0, 5), 1.0)) == [("machine", (3, 4), 1.1)]
    assert together(seen, link((0, 5), 1.0, reach=1.2)) == [("commit", (3, 4), 1.1)]
    assert together([replace(seen[0], window=Span(3, 6))], link((0, 5), 1.0)) == [("commit", (3, 4), 1.1)]
    assert {cause for cause, *_ in together([shift((1, 2), 1 / 1.1), *seen], link((0, 5), 1.0))} == {"commit"}


def test_a_commit_and_a_new_cpu_on_one_night_are_told_apart():
    found = together([shift((0, 1), 1.65, cause="machine")], link((0, 1), 1.1))
    assert found == [("commit", (0, 1), 1.1), ("machine", (0, 1), 1.5)]


@pytest.mark.parametrize(
    ("values", "span"),
    [([1, 1.01, 1.1, 1.1], (1, 2)), ([1, 1.05, 1.1, 1.1], (0, 3)), ([1.2, 1, 1.1, 1.1], (0, 3))],
)
def test_a_nights_own_runs_narrow_its_step_only_when_they_are_clear(values, span):
    places = np.arange(4)
    assert narrowed(shift((0, 3), 1.1), Track(None, places, places, places, np.array(values))).span == span


def test_each_culprit_of_a_night_has_its_own_event():
    def events(*found):
        shifts = [
            replace(shift(span, ratio, is_paired=True), case=f"c{at}", window=Span(0, 5))
            for at, (span, ratio) in enumerate(found)
        ]
        return {event.span: len(event.points) for event in group_into_events(shifts)}

    assert events(((0, 1), 1.1), ((0, 1), 1.1), ((2, 3), 2)) == {(0, 1): 2, (2, 3): 1}
    assert events(((0, 1), 1.1), ((0, 5), 1.1)) == {(0, 1): 2}
    assert events(((0, 1), 0.7), ((0, 5), 1.5)) == {(0, 1): 1, (0, 5): 1}


def test_the_trend_starts_anew_after_a_pair_that_was_cut_short():
    (found,) = trends([link((0, 1), 1.1), link((1, 2), 1.3, whole_reach=math.inf), link((2, 3), 1.2)])
    assert (found.start, [level.ratio for _, level in found.points]) == (2, [pytest.approx(1.2)])


def test_a_culprit_is_called_a_part_of_the_step_only_beyond_the_noise():
    assert not is_a_part(Ratio(1.1, 1.01, 1.2), Ratio(1.16, 1.01, 1.3))
    assert is_a_part(Ratio(1.1, 1.09, 1.11), Ratio(1.16, 1.15, 1.17))


def test_pairs_of_medians_do_not_rule_out_a_step_in_means():
    medians = replace(link((3, 4), 1), protocol="median")
    assert together([shift((3, 4), 1.1)], medians) == [("commit", (3, 4), 1.1)]
