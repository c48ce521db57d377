import itertools

import pytest

from kernelgate.analysis.axes import default_axes, named_candidate
from kernelgate.analysis.ranking import paired_entries, rank
from kernelgate.store.facts import CaseFacts
from tests.support.results import timed


def grid(facts=None, **values):
    return [
        timed(
            "s.time_it",
            params=dict(zip(values, each, strict=True)),
            rounds=[[1]] * 3,
            facts=facts or CaseFacts(),
        )
        for each in itertools.product(*values.values())
    ]


@pytest.mark.parametrize(
    ("values", "axes"),
    [
        ({"variant": ["a"], "method": ["x", "y"]}, ("variant",)),
        ({"engine": ["a", "b"], "dtype": ["f4", "f8"]}, ("engine",)),
        ({"kind": ["a", "b"], "shape": ["(1, 2)", "(3, 4)"], "n": [1, "1000.0"]}, ("kind",)),
        ({"n": [1, 2], "block": [8, 16], "dtype": ["f4"]}, ("block",)),
        ({}, ()),
    ],
)
def test_the_default_axis(values, axes):
    assert default_axes(grid(**values)) == axes


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("tile=(8, 8) unroll=2", "tile=(8, 8) unroll=2"),
        ("unroll=2,tile=(8, 8)", "tile=(8, 8) unroll=2"),
        ("tile=(4, 4), unroll=1", "tile=(4, 4) unroll=1"),
        ("unroll=2", None),
        ("tile=(8, 8),unroll=3", None),
    ],
)
def test_naming_a_combination(text, name):
    assert named_candidate(text, grid(tile=["(4, 4)", "(8, 8)"], unroll=[1, 2]), ("tile", "unroll")) == name


def test_a_combination_keeps_the_suites_baseline():
    cases, axes = grid(CaseFacts(baseline="b"), variant=["a", "b"], block=[8, 16]), ("variant", "block")
    assert rank(paired_entries(cases, axes), axes).baseline == "variant=b block=8"
