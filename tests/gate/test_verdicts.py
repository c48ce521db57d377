"""The command, on two source folders."""

import math

import pytest

from tests.support.commands import exported, kernelgate, refusal
from tests.support.projects import SUITE, case_of, contents, gate, library, statuses, two_folders, write

pytestmark = pytest.mark.inline_workers


@pytest.mark.variation
@pytest.mark.real_workers
def test_unchanged_code_passes_at_the_first_look_with_no_git_and_no_opencl(tmp_path, tmp_path_factory):
    two_folders(tmp_path)
    write(tmp_path, {"hidden/pyopencl.py": "raise ImportError"})
    before = contents(tmp_path)
    cache = tmp_path_factory.mktemp("cache")
    report = gate(tmp_path, code=0, PATH="", PYTHONPATH=str(tmp_path / "hidden"), XDG_CACHE_HOME=str(cache))
    assert contents(tmp_path) == before
    kept_compiled = {path.name.partition(".")[0] for path in cache.rglob("*.pyc")}
    assert kept_compiled & {"pickle", "discovery", "toy", "a"} == {"pickle", "discovery"}
    assert (report["verdict"], report["measuring"]["rounds"]) == ("pass", 5)
    assert report["geomean"] == {"ratio": 1, "low": 1, "high": 1, "finding": "clear", "carried_by": None}
    assert report["command"] == "kernelgate gate old new --measure-all"
    assert {(row["project"], row["kind"], row["commit"]) for row in exported(cwd=tmp_path)} == {
        ("toy", "gate", str(tmp_path / name)) for name in ("old", "new")
    }


def test_one_slow_case_is_named_though_the_geomean_is_level(tmp_path):
    rest = 2 ** (-1 / 3)
    two_folders(tmp_path, head=library(a1=2, a2=rest, b1=rest, b2=rest))
    report = gate(tmp_path, code=1)
    assert report["geomean"]["ratio"] == pytest.approx(1)
    assert (report["cases"][0]["name"], report["cases"][0]["finding"]) == ("a.time_it('a1')", "regression")
    assert "The case `a.time_it('a1')` is 2.00x slower, past its 25% threshold." in report["markdown"]
    assert "| `b.time_it('b1')` | 1.00 s | 794 ms | 0.794x [0.794, 0.794] | better |" in report["markdown"]


SWINGING = """
    import functools, pathlib

    @functools.cache
    def cost(name):
        tally = pathlib.Path({folder!r}, name)
        with tally.open("a") as marks:
            marks.write(".")
        return {{"a1": 1.15, "a2": 1 / 1.15}}.get(name, 1) ** (-1) ** tally.stat().st_size

    def work(name):
        global now
        now += cost(name)
"""


def test_only_the_cases_in_doubt_get_more_rounds(tmp_path):
    two_folders(tmp_path, head=library(SWINGING.format(folder=str(tmp_path))))
    report = gate(tmp_path, code=0)
    rounds = {name: (tmp_path / name).stat().st_size for name in ("a1", "a2", "b1", "b2")}
    assert rounds == {"a1": 10, "a2": 10, "b1": 6, "b2": 6}  # The pilot has a process too.
    assert report["measuring"]["rounds"] == 9
    kernelgate("compare", "old", "new", cwd=tmp_path, code=0)


def test_a_pass_warns_of_the_sure_slowdown_that_it_lets_through(tmp_path):
    two_folders(tmp_path, head=library(a1=1.2, a2=1 / 1.2))
    text = gate(tmp_path, code=0)["markdown"]
    assert "the case `a.time_it('a1')` is significantly worse: 20% slower, within its 25%" in text
    assert text.count("within limit") == 1


def test_a_stored_gate_gives_the_same_report_in_another_database(tmp_path):
    two_folders(tmp_path, {"pyproject.toml": "[tool.kernelgate]\nthreshold = '1%'"}, head=library(a1=1.08))
    report = gate(tmp_path, code=1)
    assert report["geomean"]["carried_by"] == "a.time_it('a1')"
    for _ in range(2):
        kernelgate("import", ".kernelgate/results.sqlite", "--db", "home.sqlite", cwd=tmp_path)
    sides = (report["base"]["id"][:8], report["head"]["id"][:8])
    kernelgate("compare", *sides, "--db", "home.sqlite", "--markdown", "again.md", cwd=tmp_path, code=1)
    tables = report["markdown"].partition("**Suites**")[2].partition("Base `")[0]
    assert "a.time_it('a1')" in tables
    assert tables in (tmp_path / "again.md").read_text()
    kernelgate("compare", *sides[::-1], "--db", "home.sqlite", cwd=tmp_path, code=0)


def test_a_change_cannot_loosen_its_own_gate(tmp_path):
    loosened = {"pyproject.toml": "[tool.kernelgate]\nthreshold = 0.9\nbench = 'b1'"}
    two_folders(tmp_path, head={**library(a1=1.2), **loosened})
    report = gate(tmp_path, code=1)
    assert report["edits"] == {"benchmarks": [], "config": False, "settings": True}
    assert "edits [tool.kernelgate]. The base's settings were used." in report["text"]
    assert gate(tmp_path, "--threshold", "15%", code=0)["thresholds"] == {
        "geomean": 0.15,
        "suite": 0.15,
        "case": 0.25,
    }


def test_a_change_to_the_suite_is_listed_and_the_bases_suite_still_sees_the_slowdown(tmp_path):
    edited = {"benchmarks/a.py": SUITE.format(names=["a2", "c1"])}
    two_folders(tmp_path, head={**library(a1=3, c1=1), **edited})
    report = gate(tmp_path, code=0)
    assert statuses(report).items() >= {"a.time_it('a1')": "removed", "a.time_it('c1')": "new"}.items()
    assert report["edits"]["benchmarks"] == ["a.py"]
    assert "This change edits the benchmarks: `a.py`" in report["markdown"]
    report = gate(tmp_path, "--suite", "base", code=1)
    assert statuses(report).items() >= {"a.time_it('a1')": "compared", "a.time_it('c1')": "new"}.items()


def test_an_accepted_trade_off_passes_and_is_shown(tmp_path):
    two_folders(tmp_path, head=library(a1=2))
    report = gate(tmp_path, "--accept", "a1", "--accept", "typo", code=0)
    assert report["geomean"]["ratio"] == pytest.approx(2**0.25)
    assert report["geomean"]["without_accepted"]["ratio"] == 1
    assert "| `a.time_it('a1')` | 1.00 s | 2.00 s | 2.000x [2.000, 2.000] | accepted |" in report["markdown"]
    assert "--accept typo matches no case" in report["text"]
    kernelgate("compare", "old", "new", cwd=tmp_path, code=0)
    gate(tmp_path, "--accept", "a2", code=1)
    gate(tmp_path, "--bench", "b1", code=0)
    assert "--accept a2" in kernelgate("compare", "old", "new", cwd=tmp_path, code=1).stdout


HOLES = """
    import toy
    timer, number = toy.clock, 1
    def setup(kind):
        if kind in toy.SKIPS:
            raise NotImplementedError("not here")
    def time_it(kind):
        assert kind not in toy.WRONG, "wrong result"
        toy.work("a1")
    time_it.params = ["fine", "x", "y", "z"]
"""


def test_what_cannot_be_compared_is_listed(tmp_path):
    base, head = library("SKIPS, WRONG = ['x'], ['y', 'z']"), library("SKIPS, WRONG = ['x'], ['y']")
    two_folders(
        tmp_path,
        {"benchmarks/h.py": HOLES, "benchmarks/lost.py": "import nowhere"},
        base,
        head,
        with_suites=False,
    )
    report = gate(tmp_path, code=0)
    assert statuses(report) == {
        "h.time_it('fine')": "compared",
        "h.time_it('x')": "skipped",
        "h.time_it('y')": "failing",
        "h.time_it('z')": "fixed",
        "lost": "failing",
    }
    assert all(name in report["markdown"] for name in statuses(report))
    nothing = gate(tmp_path, "--bench", "'[xy]'", code=4)
    assert (nothing["geomean"], nothing["budget_needed"]) == (None, None)


@pytest.mark.variation
def test_a_new_skip_needs_accepting_and_a_wrong_result_cannot_be_accepted(tmp_path):
    base, head = library("SKIPS = WRONG = []"), library("SKIPS, WRONG = ['x'], ['y']")
    two_folders(tmp_path, {"benchmarks/h.py": HOLES}, base, head, with_suites=False)
    assert (
        case_of(gate(tmp_path, "--bench", "fine|'x'", code=3), "h.time_it('x')")["head"]["reason"]
        == "not here"
    )
    gate(tmp_path, "--bench", "fine|'x'", "--accept", "'x'", code=0)
    report = gate(tmp_path, "--accept", ".", code=3)
    assert case_of(report, "h.time_it('y')")["head"]["reason"] == "AssertionError: wrong result"


@pytest.mark.variation
@pytest.mark.real_workers
@pytest.mark.parametrize(
    ("head", "broken"),
    [
        ({"toy.py": "raise ImportError('oops')"}, 4),
        ({"toy.py": "import os; os.abort()"}, 4),
        ({"benchmarks/a.py": "def time_it(:"}, 2),
    ],
)
def test_a_head_that_does_not_import_is_broken(tmp_path, head, broken):
    two_folders(tmp_path, head=head)
    assert list(statuses(gate(tmp_path, code=3)).values()).count("broken") == broken


def test_metrics_have_their_own_geomeans_and_a_tracked_one_needs_a_direction(tmp_path):
    suite = """
        import toy
        def mem_it():
            return [0] * int(toy.COSTS["size"])
        def track_rate():
            return toy.COSTS["rate"]
        def track_errors():
            return toy.COSTS["errors"]
    """
    base, head = library(size=10_000, rate=100, errors=0), library(size=5000, rate=80, errors=0)
    two_folders(tmp_path, {"benchmarks/m.py": suite}, base, head)
    report = gate(tmp_path, code=0)
    assert (report["geomean"]["ratio"], report["tracked_geomean"]) == (1, None)
    assert report["memory_geomean"]["ratio"] == pytest.approx(0.5, abs=0.01)
    assert (statuses(report)["m.track_rate"], case_of(report, "m.track_rate")["head"]["value"]) == (
        "ungated",
        80,
    )
    settings = "[tool.kernelgate]\nhigher-is-better = 'rate'\nlower-is-better = ['errors']"
    write(tmp_path, {"old/pyproject.toml": settings})
    report = gate(tmp_path, "--bench", "track", code=1)
    assert report["tracked_geomean"]["ratio"] == pytest.approx(math.sqrt(1.25))


def test_a_spent_budget_is_inconclusive_and_says_what_it_would_need(tmp_path):
    two_folders(tmp_path)
    report = gate(tmp_path, "--budget", "0.000001", code=4)
    assert sorted(statuses(report).values()) == ["compared", "unmeasured", "unmeasured", "unmeasured"]
    assert f"It would need about --budget {report['budget_needed']}." in report["text"]


@pytest.mark.variation
def test_the_bases_settings_can_make_inconclusive_a_failure(tmp_path):
    settings = "[tool.kernelgate]\non-inconclusive = {!r}".format
    two_folders(tmp_path, {"pyproject.toml": settings("fail")}, head={"pyproject.toml": settings("warn")})
    assert gate(tmp_path, "--budget", "0.000001", code=5)["verdict"] == "inconclusive"


def test_the_scope_is_the_bases_until_the_command_widens_it(tmp_path):
    suite = SUITE.format(names=["a1", "a2"]) + "time_it.param_names = ['variant']"
    both = {"benchmarks/a.py": suite, "pyproject.toml": "[tool.kernelgate]\nvariants = ['a1']"}
    two_folders(tmp_path, both, head=library(a2=2))
    assert len(gate(tmp_path, code=0)["cases"]) == 3
    gate(tmp_path, "--variant", "a2", code=1)
    assert "use a1, a2" in refusal_after_start(tmp_path, "--variant", "a3")
    assert "one of a, b" in refusal_after_start(tmp_path, "--bench", "nothing")


def refusal_after_start(folder, *options):
    report = gate(folder, *options, code=2)
    assert report["verdict"] == "error"
    return report["error"]


@pytest.mark.variation
def test_a_folder_whose_code_would_not_be_the_one_imported_is_refused(tmp_path):
    two_folders(tmp_path, head={"toy.py": None, "lib/toy.py": library(a1=2)["toy.py"]})
    write(tmp_path / "old", {"numpy.py": None})  # The command itself gets this folder on its path.
    elsewhere = {"PYTHONPATH": str(tmp_path / "old")}
    assert "set source-roots" in refusal("gate", "old", "new", cwd=tmp_path, **elsewhere)
    write(tmp_path, {"old/pyproject.toml": "[tool.kernelgate]\nsource-roots = ['.', 'lib']"})
    gate(tmp_path, code=1, **elsewhere)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("old", "nowhere"), "only one of 'old' and 'nowhere' is a folder"),
        (("old", "new", "--threshold", "3"), "such as 0.03"),
        (("old", "new", "--budget", "nan"), "above 0"),
        (("old", "new", "--accept", "("), "not a regular expression"),
        (("old", "new", "--config", "none.json"), "there is no file none.json"),
        (("old", "new", "--json", "a", "--markdown", "a"), "give each its own file"),
        (("main",), "there is no asv.conf.json"),
        (("main", "--config", "new/asv.conf.json"), "is not a git repository"),
    ],
)
def test_a_wrong_call(tmp_path, arguments, said):
    two_folders(tmp_path)
    assert said in refusal("gate", *arguments, cwd=tmp_path)


def test_a_case_that_an_edit_of_its_benchmark_breaks_is_broken(tmp_path):
    two_folders(tmp_path, head={"benchmarks/a.py": SUITE.format(names=["a1", "a2"]).replace("work", "wrok")})
    assert list(statuses(gate(tmp_path, code=3)).values()) == ["broken"] * 2 + ["compared"] * 2


def test_a_suite_that_imports_its_own_tree_on_both_sides_is_refused(tmp_path):
    hack = "import os, sys; sys.path.insert(0, os.path.dirname(__path__[0]))"
    two_folders(tmp_path, {"benchmarks/__init__.py": hack}, head=library(a1=10))
    assert "remove the suite's change of sys.path" in refusal_after_start(tmp_path)


@pytest.mark.variation
def test_a_head_that_fails_only_now_and_then_is_broken(tmp_path):
    once = f"""
    import pathlib
    if not (marker := pathlib.Path({str(tmp_path / "failed")!r})).exists():
        usual = work
        def work(name):
            if name == "a1" and not marker.exists():
                marker.touch()
                raise ValueError("a race")
            usual(name)
    """
    two_folders(tmp_path, head=library(once))
    report = gate(tmp_path, code=3)
    assert (statuses(report)["a.time_it('a1')"], "a race" in report["text"]) == ("broken", True)
