import json
import math

import numpy as np
import pytest

from kernelgate.analysis.cases import pair_cases
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.unpaired import NearbyRuns, Unpaired
from kernelgate.analysis.verdict import judge
from kernelgate.store.records import Described
from tests.support.commands import kernelgate, refusal
from tests.support.projects import commit, git
from tests.support.results import measured, store
from tests.support.sampling import sample


def night(level):
    """Its rounds agree exactly, so any width comes from the other nights."""
    return [measured(case, "auto", [level] * 5, f"{suite}.time_it") for suite in "ab" for case in "xy"]


def history(folder, levels, prefix="night", **changes):
    for number, level in enumerate(levels):
        store(folder / "db", night(level), commit=f"{prefix}-{number}", **changes)


def noisy(count, noise, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, noise, count))


def compare(folder, *arguments, code):
    done = kernelgate("compare", *arguments, "--db", "db", "--json", "out.json", cwd=folder, code=code)
    return {**json.loads((folder / "out.json").read_text()), "text": done.stdout}


def test_two_lone_runs_are_inconclusive_however_far_apart(tmp_path):
    history(tmp_path, [1, 2])
    report = compare(tmp_path, "night-0", "night-1", code=4)
    assert (report["geomean"]["ratio"], report["geomean"]["high"], report["paired"]) == (2, None, False)
    assert "Any change could be noise" in report["text"]


@sample(("noise", "last", "code"), [(0.002, 1.08, 1), (0.08, 1.08, 4), (0.002, 1, 0), (0.08, 1, 4)], kept=2)
def test_the_history_sets_the_width(tmp_path, noise, last, code):
    history(tmp_path, [*noisy(20, noise), 1, last])
    assert compare(tmp_path, "night-20", "night-21", code=code)["geomean"]["ratio"] == pytest.approx(last)


def test_a_lasting_step_is_no_noise_but_a_slow_night_is(tmp_path):
    history(tmp_path, noisy(20, 0.002) * np.repeat([2, 1], 10), "step")
    compare(tmp_path, "step-17", "step-19", code=0)
    history(
        tmp_path, noisy(20, 0.002) * np.where(np.arange(20) == 9, 2, 1), "spike", machine=Described("other")
    )
    compare(tmp_path, "spike-17", "spike-19", code=4)


def test_machines_and_environments(tmp_path):
    history(tmp_path, noisy(12, 0.002))
    history(tmp_path, 1.5 * noisy(12, 0.002, 1), machine=Described("slow"))
    history(tmp_path, 0.5 * noisy(12, 0.002, 2), environment=Described("py3.13"))
    by_option = compare(tmp_path, "night-3", "night-3", "--machine", "box", "--machine", "slow", code=1)
    by_name = compare(tmp_path, "box", "slow", code=1)
    assert [each["geomean"]["ratio"] for each in (by_option, by_name)] == pytest.approx([1.5, 1.5], rel=0.01)
    assert by_name["base"]["commit"] == by_name["head"]["commit"] == "night-11"
    assert compare(tmp_path, "py3.11", "py3.13", code=0)["geomean"]["ratio"] == pytest.approx(0.5, rel=0.01)
    assert compare(tmp_path, "night-1", "night-2", code=0)["geomean"]["ratio"] == pytest.approx(1, rel=0.01)


def test_git_names_failures_and_edits(tmp_path):
    first, second = commit(tmp_path, {"a": "1"}), commit(tmp_path, {"a": "2"})
    git(tmp_path, "tag", "release", first)
    store(tmp_path / "db", night(1), commit=first)
    store(tmp_path / "db", [*night(1)[1:], measured("x", "auto", "failed", "a.time_it")], commit=second)
    store(tmp_path / "db", night(1), commit=second, dirty=True)
    assert compare(tmp_path, "release", "HEAD", code=3)["cases"][0]["head"]["reason"] == "it failed"
    compare(tmp_path, first[:7].upper(), second[:7], "--bench", "b.time", code=4)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("night-0", "nowhere"), "the latest are"),
        (("night", "night-1"), "give more of it"),
        (("night-0", "night-0"), "the same runs"),
        (("night-0", "quick-0"), "not measured alike"),
        (("night-0", "night-1", "--machine", "nowhere"), "it has runs on box"),
        (("night-0", "night-1", "--bench", "nothing"), "no stored result matches"),
    ],
)
def test_a_wrong_call(tmp_path, arguments, said):
    history(tmp_path, [1, 1])
    history(tmp_path, [1], "quick", tier="quick")
    assert said in refusal("compare", *arguments, "--db", "db", cwd=tmp_path)


@sample("is_adjacent", [True, False])
def test_false_alarms_over_seeded_histories(is_adjacent):
    rng, verdicts = np.random.default_rng(3), []
    for _ in range(1000):
        count = int(rng.integers(5, 25) if is_adjacent else rng.integers(4, 7))
        first = count - 2 if is_adjacent else 0
        runs = [night(math.exp(level))[:1] for level in rng.normal(0, 0.05, count)]
        cases = pair_cases(runs[first], runs[-1], Rules())
        base, head = frozenset({first}), frozenset({count - 1})
        values = np.array([[run[0].value for run in runs]])
        evidence = Unpaired(cases, NearbyRuns(values, base, head), NearbyRuns(values, head, base))
        verdicts.append(judge(cases, evidence, Rules()).verdict)
    assert verdicts.count("regression") <= 10


@pytest.mark.parametrize(
    ("levels", "ratio", "code"),
    [((1, math.inf), 1000, 1), ((math.inf, 1), 0.001, 4), ((math.inf,) * 2, 1, 4)],
)
def test_a_value_that_reaches_infinity_has_moved_as_one_that_reaches_zero(tmp_path, levels, ratio, code):
    history(tmp_path, [levels[0]] * 9 + [levels[1]])
    report = compare(tmp_path, "night-8", "night-9", code=code)
    assert report["geomean"]["ratio"] == pytest.approx(ratio)
