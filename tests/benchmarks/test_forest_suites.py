import dataclasses

import pytest

from benchmarks import forest, forest_split
from benchmarks.support import resources, suite, workloads
from kernelgate.forest import RandomForestClassifier, levels
from kernelgate.runtime import default_queue
from kernelgate.runtime.launcher import launcher_for
from tests.support.devices import AMPERE

QUICK_FIT, QUICK_SEARCH = "synthetic-higgs-4K-d6", "synthetic-higgs-4K-level-4"


@pytest.fixture(autouse=True)
def _fresh_contests():
    suite.contest_of.cache_clear()


@pytest.mark.sweep
@pytest.mark.parametrize("kind", [forest.Training, forest_split.SplitKernel])
def test_every_cpu_case_passes_its_check(kind):
    for name, case in kind.cases.items():
        if case.cpu == "never":
            with pytest.raises(NotImplementedError, match="another kind of device"):
                kind().setup(name, "auto")
        else:
            kind().setup(name, "auto")


@pytest.mark.sweep
@pytest.mark.parametrize("case", [name for name, case in forest.Fit.cases.items() if case.cpu != "never"])
def test_a_fit_keeps_to_its_memory_in_both_forms(case, monkeypatch):
    # Memory goes by the batch, and these trees make the first batch and a whole later one.
    monkeypatch.setitem(forest.Fit.cases, case, dataclasses.replace(forest.Fit.cases[case], trees=6))
    benchmark = forest.Fit()
    benchmark.setup(case, "auto")
    # The ranks alone are as large as the input.
    assert 1 < benchmark.track_memory(case, "auto") <= 4
    assert 1 < benchmark.track_memory_at_depth_32(case, "auto") <= 4

    # The traits alone decide what a fit allocates. A CPU takes long over the GPU forms.
    monkeypatch.setattr(launcher_for(default_queue()), "traits", AMPERE)
    gpu_forest = benchmark._another_forest(n_estimators=1)
    assert 1 < benchmark._memory(gpu_forest) <= 4
    assert gpu_forest.trees_ == benchmark._call.forest.trees_[:1]


def test_scikit_learn_is_measured_on_the_same_task(monkeypatch):
    monkeypatch.setitem(forest.Fit.cases, "small", forest.Training.cases[QUICK_FIT])
    benchmark, params = forest.Fit(), []
    for variant in ("auto", "sklearn"):
        benchmark.setup("small", variant)
        assert 0.6 < benchmark.track_accuracy("small", variant) < 0.9
        params.append(benchmark._call.forest.get_params())
    ours, theirs = params
    assert {name for name in ours if ours[name] != theirs.get(name)} == {"variant"}
    assert theirs["n_jobs"] == -1


def test_a_forest_that_learns_nothing_gets_no_time(monkeypatch):
    real = RandomForestClassifier.fit
    monkeypatch.setattr(RandomForestClassifier, "fit", lambda self, x, y: real(self, x, y[::-1]))
    with pytest.raises(workloads.WrongResultError, match="on held-out rows"):
        forest.Training().setup(QUICK_FIT, "auto")


def test_a_variant_with_other_trees_gets_no_time(monkeypatch):
    real = RandomForestClassifier.fit

    def coarser(self, x, y):
        return real(self.set_params(n_bins=127, variant="auto") if self.variant == "after" else self, x, y)

    monkeypatch.setattr(RandomForestClassifier, "fit", coarser)
    with pytest.raises(workloads.WrongResultError, match="its trees are not"):
        forest.Training().setup(QUICK_FIT, "after")


def test_a_search_that_misses_splits_gets_no_time(monkeypatch):
    monkeypatch.setattr(
        levels.Batch, "search", lambda self: self._search(self._geometry._replace(least_in_leaf=60))
    )
    with pytest.raises(workloads.WrongResultError, match="outputs are wrong"):
        forest_split.SplitKernel().setup(QUICK_SEARCH, "auto")


@pytest.mark.variation
def test_one_histogram_saves_its_local_memory(monkeypatch):
    case = dataclasses.replace(forest_split.SplitKernel.cases[QUICK_SEARCH], depth=0)
    monkeypatch.setitem(forest_split.SplitKernel.cases, "root", case)
    benchmark, taken = forest_split.SplitKernel(), []
    for variant in ("before", "one_histogram"):
        benchmark.setup("root", variant)
        taken.append(benchmark.track_local_memory("root", variant))
    assert taken[0] - taken[1] == 2 * 128 * 4


def test_spills_are_read_from_the_kernels_own_lines():
    log = """ptxas info    : Function properties for sum_parts
ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Function properties for search_wide
ptxas         .     16 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
"""
    assert [resources.stack_in_log(log, name) for name in ("sum_parts", "search_wide", "search")] == [
        0,
        16,
        None,
    ]
