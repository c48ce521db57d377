"""`--variant` and the `variants` setting take patterns, and an exact name means itself."""

import shlex

import pytest

from kernelgate.analysis.rules import Scope
from kernelgate.cli.reviewing import HistoryFilter
from kernelgate.cli.spelling import setup_flags
from kernelgate.harness.errors import NoCasesError
from kernelgate.harness.host import Setup
from kernelgate.harness.selection import Selection
from kernelgate.harness.settings import Settings
from kernelgate.harness.sources.base import Case
from kernelgate.history.results import open_projects
from kernelgate.store.database import Database
from kernelgate.store.records import Coverage
from tests.support.commands import refusal
from tests.support.pages import command_report
from tests.support.results import contest, store

NAMES = ["slow", "tile_8", "tile_16", "tile_[8]", "any*", "anything"]
SUITE = [Case(benchmark="s.time_it", suite="s", params={"variant": name}) for name in NAMES]
MEANINGS = [
    ("tile_*", ["tile_8", "tile_16", "tile_[8]"]),
    ("tile_?", ["tile_8"]),
    ("tile_[18]", ["tile_8"]),
    ("tile_[8]", ["tile_[8]"]),
    ("any*", ["any*"]),
]


@pytest.fixture
def file(tmp_path):
    for commit in ("aaaa", "bbbb"):
        store(tmp_path / "db", contest(one=dict.fromkeys(NAMES, 1)), commit=commit)
    return tmp_path / "db"


@pytest.mark.parametrize(("text", "meant"), MEANINGS)
def test_the_cases_to_measure(text, meant):
    for selection in (Selection(variants=[text]), Selection().or_gated(Settings(variants=(text,)))):
        assert [case.variant for case in selection.choose(SUITE)] == meant


@pytest.mark.parametrize(("text", "meant"), MEANINGS)
def test_stored_results(file, tmp_path, text, meant):
    (ranked,) = command_report(file, tmp_path, "variants", "--variant", text)["benchmarks"]
    assert {each["name"] for each in ranked["ranking"]} == set(meant)
    compared = command_report(file, tmp_path, "compare", "aaaa", "bbbb", "--variant", text)["cases"]
    assert {each["name"] for each in compared} == {f"suite.Op.time_call('one', '{name}')" for name in meant}
    with Database(str(file)) as database:
        (results,) = open_projects(database, None)
        for scope in (
            results.fitting(Scope(variants=(text,))),
            HistoryFilter(variants=[text]).scope(results),
        ):
            assert set(scope.variants) == set(meant)


@pytest.mark.parametrize("command", [["variants"], ["compare", "aaaa", "bbbb"], ["changes"]])
def test_a_pattern_that_matches_no_stored_variant_lists_them(file, command):
    line = refusal(*command, "--variant", "slow", "--variant", "x*", "--db", file, cwd=file.parent)
    assert line.endswith(f"'x*' matches none of the chosen cases' variants: use {', '.join(NAMES)}")


def test_a_setting_may_name_a_removed_variant_but_its_patterns_must_match():
    assert len(Selection().or_gated(Settings(variants=("slow", "gone"))).choose(SUITE)) == 1
    with pytest.raises(NoCasesError, match=r"variants 'x\*' matches none .* use slow, tile_8"):
        Selection().or_gated(Settings(variants=("slow", "x*"))).choose(SUITE)


def test_a_night_covers_only_the_patterns_that_it_was_given():
    night = Coverage(variants=("any*",))
    assert night.includes(night)
    assert not night.includes(Coverage(variants=("anything",)))  # `any*` may have been a name.
    assert not Coverage(variants=("anything",)).includes(night)


def test_a_suggested_command_keeps_the_pattern_from_the_shell():
    assert shlex.join(setup_flags(Setup(variants=["tile_*"]))) == "--variant 'tile_*'"
