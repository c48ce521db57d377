"""`run --config` on small real projects, whose benchmarks read a clock that the code under test moves."""

import json

import pytest

from tests.support.commands import exported, kernelgate, refusal
from tests.support.projects import commit, config, contents, write

TOY = """
now = 0.0

def clock():
    return now

def work(cost):
    global now
    now += cost * {scale}
"""

SUITE = """
import toy

timer, number = toy.clock, 1

def time_tiles(block, unroll, n):
    toy.work(n * {(8, 1): 4, (8, 2): 3, (16, 1): 1, (16, 2): 2}[block, unroll])

time_tiles.params, time_tiles.param_names = [[8, 16], [1, 2], [1, 10]], ["block", "unroll", "n"]

def time_sort(kind, n):
    toy.work(n * {"tile[8]": 1, "tile8": 2, "heap": 4}[kind])

time_sort.params, time_sort.param_names = [["heap", "tile8", "tile[8]"], [1, 10]], ["kind", "n"]

def track_score(kind):
    return {"low": 1, "high": 2}[kind]

track_score.params, track_score.param_names = [["low", "high"]], ["kind"]

def time_plain():
    toy.work(5)
"""

RUN = ("run", "--config", "asv.conf.json", "--quick", "--rounds", "3")
TILES = ("--bench", "tiles", "--axis", "unroll", "--axis", "block")
COMBINATIONS = ["block=16 unroll=1", "block=16 unroll=2", "block=8 unroll=2", "block=8 unroll=1"]


def project(folder, root=".", files=(), **changes):
    own = {f"{root}/toy/__init__.py": TOY.format(scale=1)}
    suite = {"benchmarks/__init__.py": "", "benchmarks/b.py": SUITE}
    return write(folder / "tree", {**own, **suite, **config(**changes), **dict(files)})


def stale_copy(folder, name="toy"):
    return {"PYTHONPATH": str(write(folder, {f"{name}/__init__.py": TOY.format(scale=100)}))}


def report_of(folder, *arguments, **keywords):
    file = folder.parent / "report.json"
    done = kernelgate(*arguments, "--json", file, cwd=folder, **keywords)
    report = json.loads(file.read_text())
    return {**report, **{each["benchmark"]: each for each in report["benchmarks"]}, "text": done.stdout}


def order(ranking):
    return [each["name"] for each in ranking["ranking"]]


@pytest.mark.inline_workers
def test_a_whole_suite_is_ranked_stored_and_left_as_it_was(tmp_path):
    tree = project(tmp_path, files={"pyproject.toml": "[tool.kernelgate]\nhigher-is-better = 'score'"})
    before = contents(tree)
    report = report_of(tree, *RUN, OCL_ICD_VENDORS=str(tmp_path / "none"), KERNELGATE_DEVICE="no such one")
    assert contents(tree) == before
    assert order(report["b.time_sort"]) == ["tile[8]", "tile8", "heap"]
    assert order(report["b.track_score"]) == ["high", "low"]
    assert report["b.time_tiles"]["axis"] == "n"
    assert [(each["benchmark"], each["value"]) for each in report["unranked"]] == [("b.time_plain", 5)]
    assert "b.time_plain" in report["text"]
    assert {(row["project"], row["commit"], row["device"]) for row in exported(cwd=tree)} == {
        ("toy", "unknown", None)
    }
    (elsewhere := tmp_path / "elsewhere").mkdir()
    again = report_of(elsewhere, "variants", "--db", tree / ".kernelgate/results.sqlite")
    assert again["benchmarks"] == report["benchmarks"]


@pytest.mark.inline_workers
def test_combinations_are_interleaved_and_nothing_else_counts_as_paired(tmp_path):
    tree = project(tmp_path)
    head = commit(tree, {})
    ranking = report_of(tree, *RUN, *TILES, "--baseline", "unroll=2,block=8")["b.time_tiles"]
    assert (order(ranking), ranking["baseline"]) == (COMBINATIONS, "block=8 unroll=2")
    assert ranking["ranking"][0]["params"] == {"block": 16, "unroll": 1}
    assert ranking["ranking"][0]["speedup"]["ratio"] == pytest.approx(3)
    assert [each["case"] for each in ranking["cases"]] == ["n=1", "n=10"]
    rows = exported(cwd=tree)
    assert (
        len({row["group"] for row in rows}) == len({(row["group"], row["params"]["n"]) for row in rows}) == 2
    )
    assert {(row["commit"], row["dirty"]) for row in rows} == {(head, False)}
    assert order(report_of(tree, "variants")["b.time_tiles"]) == COMBINATIONS
    for axes, is_paired in ((["block"], True), (["n"], False), (["block", "n"], False)):
        options = [word for axis in axes for word in ("--axis", axis)]
        assert report_of(tree, "variants", *options)["b.time_tiles"]["paired"] is is_paired


@pytest.mark.inline_workers
def test_shards_keep_a_cases_candidates_together(tmp_path):
    tree = project(tmp_path)
    for shard in ("1/3", "2/3", "3/3"):
        kernelgate(*RUN, *TILES, "--shard", shard, cwd=tree)
    ranking = report_of(tree, "variants")["b.time_tiles"]
    assert (order(ranking), ranking["paired"], len(ranking["cases"])) == (COMBINATIONS, True, 2)


@pytest.mark.inline_workers
def test_variant_matches_the_candidates_of_a_benchmark_with_no_such_parameter(tmp_path):
    tree = project(tmp_path)
    report = report_of(tree, *RUN, "--variant", "tile*")
    assert [order(each) for each in report["benchmarks"]] == [["tile[8]", "tile8"]]
    assert order(report_of(tree, "variants", "--variant", "tile[8]")["b.time_sort"]) == ["tile[8]"]


@pytest.mark.parametrize(
    ("root", "files", "changes"),
    [
        (".", {}, {"repo": "https://example.test/toy.git"}),
        ("src", {}, {"launch_method": "spawn"}),
        ("lib", {"pyproject.toml": "[tool.kernelgate]\nsource-roots = ['lib']"}, {}),
    ],
)
def test_the_tree_is_measured_and_not_an_installed_copy(tmp_path, root, files, changes):
    tree = project(tmp_path, root, {"setup.py": "", **files}, **changes)
    report = report_of(tree, *RUN, "--bench", "plain", **stale_copy(tmp_path / "installed"))
    assert report["unranked"][0]["value"] == pytest.approx(5)


@pytest.mark.parametrize(
    ("root", "name", "place", "remedy"),
    [
        ("lib", "toy", "installed", 'add "lib" to source-roots'),
        ("lib", "Other Name", "installed", 'add "lib" to source-roots'),
        ("deep/down", "toy", "tree/.venv/lib/site-packages", "set source-roots"),
    ],
)
def test_an_installed_copy_is_refused(tmp_path, root, name, place, remedy):
    tree = project(tmp_path, root, project=name)
    line = refusal(*RUN, cwd=tree, **stale_copy(tmp_path / place))
    assert f"would import toy from {tmp_path / place}" in line
    assert remedy in line


def test_a_suite_that_puts_another_copy_first_is_refused(tmp_path):
    copy = stale_copy(tmp_path / "tree/build/lib")["PYTHONPATH"]
    tree = project(tmp_path, files={"benchmarks/__init__.py": f"import sys; sys.path.insert(0, {copy!r})"})
    assert "the suite's change of sys.path" in refusal(*RUN, cwd=tree)


@pytest.mark.parametrize(
    ("changes", "options"), [({"default_benchmark_timeout": 1}, ()), ({}, ("--timeout", 1))]
)
def test_timeouts(tmp_path, changes, options):
    hanging = "import time\ndef track_hang():\n    time.sleep(60)"
    tree = project(tmp_path, files={"benchmarks/b.py": hanging}, **changes)
    assert "timed out after 1 s" in report_of(tree, *RUN, *options, code=1)["unranked"][0]["reason"]


def test_the_matrixs_variables_are_set(tmp_path):
    suite = "import os\ndef track_size():\n    return int(os.environ['SIZE'])"
    tree = project(tmp_path, files={"benchmarks/b.py": suite}, matrix={"env": {"SIZE": ["1", "2"]}})
    assert report_of(tree, *RUN, "--environment", "SIZE2")["unranked"][0]["value"] == 2


def test_a_module_that_does_not_load_fails_the_run_only_if_it_may_be_chosen(tmp_path):
    tree = project(tmp_path, files={"benchmarks/broken.py": "import absent"})
    assert report_of(tree, *RUN, "--bench", "score")["faults"][0]["module"] == "broken"
    assert "b.track_score" in report_of(tree, *RUN, "--bench", "score|broken", code=1)
    assert "No module named 'absent'" in refusal(*RUN, "--bench", "broken", cwd=tree)


@pytest.mark.inline_workers
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--device", "cpu"], "--device is for the library's own suites"),
        (["--plugin", "benchmarks/b.py"], "--plugin is for the library's own suites"),
        (["--cases", "asv.conf.json"], "--cases (or $KERNELGATE_CASES) is for"),
        (["--repo", "absent"], "there is no folder absent"),
        (["--bench", "tiles", "--axis", "size"], "use block, unroll, n"),
        (["--axis", "block", "--axis", "kind"], "no benchmark has 'block' and 'kind' together"),
        (["--axis", "machine"], "a run has one machine"),
        ([*TILES, "--baseline", "block=8"], "use one of block=8 unroll=1, "),
        (["--bench", "sort", "--variant", "q*"], "use heap, tile8, tile[8]"),
        (["--bench", "alike"], "2 cases whose parameters all read (1)"),
    ],
)
def test_wrong_calls_measure_nothing(tmp_path, options, expected):
    alike = "def time_alike(x): pass\ntime_alike.params = [1, '1']"
    tree = project(tmp_path, files={"benchmarks/c.py": alike})
    assert expected in refusal(*RUN, *options, cwd=tree)
    assert not (tree / ".kernelgate").exists()
