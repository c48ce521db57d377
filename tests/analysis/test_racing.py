"""The statistics of a search's races, on turns whose true times are known."""

import numpy as np
import pytest

from kernelgate.analysis import racing


def test_a_load_that_slows_a_whole_turn_or_race_cancels():
    levels = np.array([1, 3, 1.5, 2, 1, 5])
    races = [{"a": levels, "b": 1.05 * levels}, {"b": 7 * 1.05 * levels, "c": 7 * 0.9 * levels}]
    assert racing.relative_costs(races, "a") == pytest.approx({"a": 1, "b": 1.05, "c": 0.9})


def test_one_that_dropped_out_is_judged_on_the_turns_that_it_took():
    race = {"leader": [4, 4, 4, 1, 1, 1, 1, 1], "dropped": [5, 5, 5]}
    for ratio in (racing.usual_ratio, racing.best_ratio):
        assert racing.relative_costs([race], "leader", ratio)["dropped"] == pytest.approx(1.25)


def test_a_quiet_race_outweighs_a_noisy_one():
    races = [{"a": [1] * 12, "b": [0.9, 1.3, 2] * 4}, {"a": [1] * 12, "b": [0.95] * 12}]
    assert 0.95 < racing.relative_costs(races, "a")["b"] < 0.96


def test_one_steady_race_does_not_outvote_several():
    races = [{"a": [1] * 7, "b": [3] * 7}, *[{"a": [1] * 50, "b": [0.95] * 50}] * 2]
    assert racing.relative_costs(races, "a")["b"] == pytest.approx(0.95, rel=0.005)


def test_nothing_is_relative_to_a_reference_that_never_ran():
    assert racing.relative_costs([{"a": [1], "b": [2]}], "c") == {}


@pytest.mark.parametrize(
    ("own", "is_dropped"),
    [
        ([1.05] * 6, False),
        ([1.05] * 7, True),
        ([1.005] * 100, False),
        ([9, 9], False),
        ([9, 9, 9, 1], False),
        ([9] * 4, True),
        ([900], False),
        ([900, 900], True),
    ],
)
def test_who_drops_out_beside_a_leader_of_one_millisecond(own, is_dropped):
    assert racing.surely_slower([[1e-3] * len(own), [1e-3 * each for each in own]]) == [False, is_dropped]


def test_one_of_two_equals_seldom_drops_out_of_a_noisy_race():
    rng = np.random.default_rng(1)

    def drops():
        times = 1 + rng.exponential(0.3, (2, 16))
        return any(any(racing.surely_slower(times[:, :turns])) for turns in range(1, 17))

    assert sum(drops() for _ in range(300)) < 0.05 * 300
