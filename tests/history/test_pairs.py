"""How paired nights and the series are read together."""

import math
from dataclasses import replace

import numpy as np
import pytest

from kernelgate.analysis import trend
from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.events import ChangePoint, Span, group_into_events
from kernelgate.analysis.rules import Rules
from kernelgate.cli.reports.bisection import is_a_part
from kernelgate.history.narrowing import narrowed
from kernelgate.history.pairs import NightlyPair, paired_points, trends
from kernelgate.history.reconciling import reconcile
from kernelgate.history.series import Series
from kernelgate.store.records import Gate, GateRatio, Procedure, RunKind, Testbed
from tests.support.results import timed

BOX = Testbed("box", None, "py")
CASES = {f"s.c{at}": timed(f"s.c{at}", params={}) for at in range(4)}


def pair_of(span, *ratios, width=1.01, whole_width=1.01):
    whole = math.prod(ratios) ** (1 / len(ratios))
    stored = [GateRatio("geomean", "time", "time", whole, whole / whole_width, whole * whole_width)]
    stored += [
        GateRatio("case", "time", name, each, each / width, each * width)
        for name, each in zip(CASES, ratios, strict=False)
    ]
    gate = Gate(base_uid="", head_uid="", verdict="pass", rules=Rules().stored(), command="", ratios=stored)
    return NightlyPair(BOX, Span(*span), "mean", [gate])


def point_of(span, ratio, **changes):
    return ChangePoint(
        case=CASES["s.c0"],
        direction=1,
        testbed=BOX,
        span=Span(*span),
        window=Span(*span),
        size=math.log(ratio),
        value=1,
        **changes,
    )


def points_of(pair):
    return list(paired_points(pair, CASES, 0.01))


def together(unpaired, *pairs):
    unpaired = [replace(each, procedure=Procedure(RunKind.NIGHTLY, "full", "mean")) for each in unpaired]
    paired = [[each] for pair in pairs for each in points_of(pair)]
    return [
        (each.cause, each.span, round(math.exp(each.size), 3))
        for each in reconcile(unpaired, paired, pairs, 0.01)
    ]


def steps_in(values, ratio):
    at = np.arange(len(values))
    found = narrowed(
        point_of((0, len(values) - 1), ratio), Series(None, at, at, at, np.array(values), 0 * at)
    )
    return [(each.span, round(math.exp(each.size), 2)) for each in found]


def test_a_chain_multiplies_and_its_interval_grows_with_the_root_of_its_length():
    *_, last = trend.chain([Ratio(1.1, 1.1 / 1.01, 1.1 * 1.01)] * 4)
    assert (last.ratio, last.low, last.high) == pytest.approx((1.1**4, 1.1**4 / 1.01**2, 1.1**4 * 1.01**2))


def test_unresolved_cases_count_when_their_suite_moved_but_not_when_one_case_moved_it():
    assert len(points_of(pair_of((0, 1), 1.04, 1.05, 1.03, 1.0, width=1.1))) == 3
    assert [each.case.name for each in points_of(pair_of((0, 1), 2, 1.02, 1.0, 1.03, width=1.1))] == ["s.c0"]


def test_a_step_that_both_saw_is_one_with_the_pairs_size_and_the_series_commit():
    assert together([point_of((3, 4), 1.13)], pair_of((0, 5), 1.1)) == [("commit", (3, 4), 1.1)]


def test_a_step_that_pairs_rule_out_is_the_machines():
    seen = [point_of((3, 4), 1.1)]
    assert together(seen, pair_of((0, 5), 1.0)) == [("machine", (3, 4), 1.1)]
    assert together(seen, pair_of((0, 5), 1.0, width=1.2)) == [("commit", (3, 4), 1.1)]
    assert together([replace(seen[0], window=Span(3, 6))], pair_of((0, 5), 1.0)) == [("commit", (3, 4), 1.1)]
    assert {cause for cause, *_ in together([point_of((1, 2), 1 / 1.1), *seen], pair_of((0, 5), 1.0))} == {
        "commit"
    }


def test_a_commit_and_a_new_cpu_on_one_night_are_told_apart():
    found = together([point_of((0, 1), 1.65, cause="machine")], pair_of((0, 1), 1.1))
    assert found == [("commit", (0, 1), 1.1), ("machine", (0, 1), 1.5)]


@pytest.mark.parametrize(
    ("values", "span"),
    [([1, 1.01, 1.1, 1.1], (1, 2)), ([1, 1.05, 1.1, 1.1], (0, 3)), ([1.2, 1, 1.1, 1.1], (0, 3))],
)
def test_a_nights_own_runs_narrow_its_step_only_when_they_are_clear(values, span):
    assert steps_in(values, 1.1) == [(span, 1.1)]


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ([1, 2, 8], [((0, 1), 2), ((1, 2), 4)]),
        ([1.05, 1, 2, 2.02, 8, 7.9], [((1, 2), 2.04), ((3, 4), 3.93)]),
        ([1, 1.1, 8], [((1, 2), 8)]),
        ([1, 16, 8], [((0, 2), 8)]),
        ([3, 4, 8], [((0, 2), 8)]),
    ],
    ids=["two", "two among five", "one and noise", "a spike", "the ends disagree with the pair"],
)
def test_several_steps_in_a_night_are_told_apart_only_when_they_are_large_and_clean(values, steps):
    assert steps_in(values, 8) == steps


def test_each_culprit_of_a_night_has_its_own_event():
    def events(*found):
        shifts = [
            replace(point_of(span, ratio, is_paired=True), case=CASES[f"s.c{at}"], window=Span(0, 5))
            for at, (span, ratio) in enumerate(found)
        ]
        return {event.span: len(event.points) for event in group_into_events(shifts)}

    assert events(((0, 1), 1.1), ((0, 1), 1.1), ((2, 3), 2)) == {(0, 1): 2, (2, 3): 1}
    assert events(((0, 1), 1.1), ((0, 5), 1.1)) == {(0, 1): 2}
    assert events(((0, 1), 0.7), ((0, 5), 1.5)) == {(0, 1): 1, (0, 5): 1}


def test_the_trend_starts_anew_after_a_pair_that_was_cut_short():
    (found,) = trends(
        [pair_of((0, 1), 1.1), pair_of((1, 2), 1.3, whole_width=math.inf), pair_of((2, 3), 1.2)]
    )
    assert (found.start, [level.ratio for _, level in found.points]) == (2, [pytest.approx(1.2)])


def test_a_culprit_is_called_a_part_of_the_step_only_beyond_the_noise():
    assert not is_a_part(Ratio(1.1, 1.01, 1.2), Ratio(1.16, 1.01, 1.3))
    assert is_a_part(Ratio(1.1, 1.09, 1.11), Ratio(1.16, 1.15, 1.17))


def test_pairs_of_medians_do_not_rule_out_a_step_in_means():
    medians = replace(pair_of((3, 4), 1), protocol="median")
    assert together([point_of((3, 4), 1.1)], medians) == [("commit", (3, 4), 1.1)]
