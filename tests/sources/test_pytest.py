import json
import os
import sys
import venv

import pytest

from tests.support.commands import exported, kernelgate, refusal
from tests.support.harnesses import TESTS, pytest_project
from tests.support.processes import is_running
from tests.support.projects import case_of, commit, contents, gate, library, statuses, write

pytestmark = pytest.mark.short_pilots

A1, A2 = (f"tests/test_toy.py::test_work[{each}]" for each in ("a1", "a2"))
OPTIONS = ("--pytest", "tests")


def run(folder, *options, code=0, **environment):
    kernelgate("run", *OPTIONS, "--quick", "--rounds", 3, *options, cwd=folder, code=code, **environment)
    return {
        (row["benchmark"].rpartition("::")[2], *row["params"].values()): row for row in exported(cwd=folder)
    }


def test_a_slower_working_tree_fails_the_gate_and_is_explained(tmp_path):
    commit(pytest_project(tmp_path), {})
    write(tmp_path, library(a2=1.5))
    before = contents(tmp_path)
    report = gate(tmp_path, *OPTIONS, code=1, sides=["main"], narrows=True)
    assert {case["name"]: case["ratio"] for case in report["cases"]} == pytest.approx({A1: 1, A2: 1.5})
    assert "--pytest tests" in report["command"]
    assert [(each["case"], each["failure"]) for each in report["explanations"]] == [(A2, None)]
    assert contents(tmp_path) == before


def test_what_a_test_declares_is_honoured(tmp_path):
    tests = """
        import asyncio, gc, unittest
        import pytest, toy

        pytestmark = pytest.mark.benchmark(timer=toy.clock)

        @pytest.mark.parametrize("how", [lambda: toy.work("a1"), lambda: toy.work("b1")],
                                 ids=["one", "other"])
        @pytest.mark.parametrize("shape", [(1, 2)])
        def test_axes(benchmark, how, shape, prepared):
            assert benchmark(lambda: how() or prepared) == 7
            assert benchmark.stats["mean"] == benchmark.stats.stats.min in (1, 3)

        def test_pedantic(benchmark):
            log = []
            def target(argument):
                toy.work("a1")
                return log.append("call") or argument
            setup = lambda: toy.work("b1") or ((len(log),), {})
            result = benchmark.pedantic(target, setup=setup, teardown=log.append, rounds=5, warmup_rounds=2)
            assert (log.count("call"), len(log), result) == (7, 14, 12)

        def test_iterations(benchmark):
            benchmark.pedantic(toy.work, args=("b1",), rounds=2, iterations=10)
            assert toy.clock() == 21 * 3

        @pytest.mark.benchmark(timer=toy.clock, disable_gc=True)
        def test_without_collector(codspeed_benchmark):
            codspeed_benchmark(lambda: toy.work("b1" if gc.isenabled() else "a1"))

        def test_coroutine(benchmark):
            async def work():
                await asyncio.sleep(0)
                toy.work("b1")
            asyncio.run(benchmark(work))

        def test_only_marked(prepared):
            toy.work("b1")

        class TestOld(unittest.TestCase):
            def test_method(self):
                toy.work("a1")

        def test_skipped(benchmark):
            pytest.importorskip("no_such_module")

        def test_skipped_within(benchmark):
            benchmark(pytest.skip, "from within")

        @pytest.mark.xfail(reason="known")
        def test_known(benchmark):
            assert benchmark(toy.work, "a1")

        def test_wrong(benchmark):
            assert benchmark(lambda: toy.work("a1") or 3) == 4

        def test_lacking(benchmark, nothing):
            pass
    """
    conftest = "import pytest, toy\n@pytest.fixture\ndef prepared():\n    toy.work('b1')\n    return 7\n"
    rows = run(
        pytest_project(tmp_path, {"tests/test_toy.py": tests, "conftest.py": conftest}, b1=3.0), code=1
    )
    assert {key: row["value"] for key, row in rows.items() if row["status"] == "ok"} == {
        ("test_axes", "(1, 2)", "one"): 1,
        ("test_axes", "(1, 2)", "other"): 3,
        ("test_pedantic",): 1,
        ("test_iterations",): 3,
        ("test_without_collector",): 1,
        ("test_coroutine",): 3,
        ("test_only_marked",): 3,
        ("test_method",): 1,
    }
    others = {
        key[0]: f"{row['status']}: {row['reason']}" for key, row in rows.items() if row["status"] != "ok"
    }
    assert others.pop("test_skipped").startswith("skipped: could not import 'no_such_module'")
    assert others.pop("test_wrong").startswith("failed: AssertionError: assert 3 == 4")
    assert others == {
        "test_skipped_within": "skipped: from within",
        "test_known": "skipped: it is expected to fail: known",
        "test_lacking": "failed: fixture 'nothing' not found",
    }


def test_it_runs_beside_the_real_plug_ins_whatever_the_project_configures(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    options = (
        "--benchmark-skip --benchmark-timer toy.clock -n 2 --strict-markers -m 'not benchmark' --codspeed"
    )
    files = {
        "pytest.ini": f"[pytest]\naddopts = {options}\nfilterwarnings = error\n",
        "tests/test_toy.py": TESTS.replace("(timer=toy.clock)", ""),
    }
    rows = run(pytest_project(tmp_path, files, a2=2.0), "--json", "ranking.json", PYTHONPATH=str(tmp_path))
    assert {key: row["value"] for key, row in rows.items()} == {
        ("test_work", "a1"): 1,
        ("test_work", "a2"): 2,
    }
    (ranking,) = json.loads((tmp_path / "ranking.json").read_text())["benchmarks"]
    assert [case["winners"] for case in ranking["cases"]] == [["a1"]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (library("def work(name): return 1 / 0"), "ZeroDivisionError"),
        ({"toy.py": "import gone"}, "does not load: ModuleNotFoundError: No module named 'gone'"),
        (
            {"tests/test_toy.py": TESTS.replace("benchmark(toy.work", "assert benchmark(toy.work")},
            "assert None",
        ),
        ({"conftest.py": "raise OSError('no data')"}, "conftest.py does not load: OSError: no data"),
    ],
    ids=["call", "import", "assertion", "conftest"],
)
def test_what_a_change_breaks_is_broken(tmp_path, change, cause):
    pytest_project(tmp_path / "old")
    pytest_project(tmp_path / "new", change)
    report = gate(tmp_path, *OPTIONS, "--bench", "a1", code=3)
    assert statuses(report)[A1] == "broken"
    assert cause in report["text"]


def test_a_change_cannot_swap_its_test_or_its_helper(tmp_path):
    tests = TESTS.replace("toy.work, name", "toy.work, chosen(name)").replace(
        "import toy", "import toy\nfrom helper import chosen"
    )
    commit(pytest_project(tmp_path, {"tests/test_toy.py": tests, "tests/helper.py": "chosen = str"}), {})
    write(tmp_path, {**library(a1=2.0), "tests/helper.py": "chosen = lambda name: 'b1'"})
    report = gate(tmp_path, *OPTIONS, "--bench", "a1", "--suite", "base", code=1, sides=["main"])
    assert case_of(report, A1)["ratio"] == pytest.approx(2)
    assert "edits the benchmarks: tests/helper.py" in report["text"]


def test_tests_within_the_package_leave_each_side_its_own_code(tmp_path):
    for name, cost in (("old", 1.0), ("new", 2.0)):
        code = library(a1=cost)["toy.py"]
        write(tmp_path / name, {"src/toy/__init__.py": code, "src/toy/test_toy.py": f"{TESTS}# {name}"})
    before = contents(tmp_path)
    report = gate(tmp_path, "--pytest", "src", "--bench", "a1", code=1)
    assert [case["ratio"] for case in report["cases"]] == pytest.approx([2])
    assert contents(tmp_path) == before


LATE_IMPORT = "def test_work(benchmark):\n    benchmark(lambda: __import__('toy').work('a1'))"


@pytest.mark.parametrize("tests", [TESTS, LATE_IMPORT], ids=["at once", "in the call"])
@pytest.mark.parametrize("installed", ["tree/deep/er/code", "site-packages"], ids=["editable", "copied"])
def test_a_side_that_would_import_another_copy_is_refused(tmp_path, tests, installed):
    commit(
        tree := tmp_path / "tree", {"deep/er/code/toy.py": library()["toy.py"], "tests/test_toy.py": tests}
    )
    write(tree / "deep/er/code", library(a1=2.0))
    write(tmp_path / installed, library(a1=2.0))
    done = kernelgate("gate", "main", *OPTIONS, cwd=tree, code=2, PYTHONPATH=str(tmp_path / installed))
    assert f"would import toy from {tmp_path / installed}/toy.py" in done.stderr


def test_code_that_only_sounds_like_a_benchmark_stays_each_sides_own(tmp_path):
    for name, cost in (("old", "a1"), ("new", "b1")):
        code = f"import toy\ndef run(name, benchmark):\n    toy.work('{cost}')"
        tests = "from performance import backtest\n" + TESTS.replace(
            "toy.work, name", "backtest.run, name, 0"
        )
        pytest_project(tmp_path / name, {"performance/backtest.py": code, "tests/test_toy.py": tests}, b1=2.0)
    report = gate(tmp_path, "--pytest", ".", "--bench", "a1", code=1)
    assert case_of(report, A1)["ratio"] == pytest.approx(2)


def test_an_unedited_test_is_compared_though_the_base_cannot_load_its_new_module(tmp_path):
    pytest_project(tmp_path / "old", {"pytest.ini": "[pytest]\naddopts = --strict-markers"})
    tests = f"{TESTS}\n@pytest.mark.slow\ndef test_new(): pass"
    pytest_project(
        tmp_path / "new", {"pytest.ini": "[pytest]\nmarkers = slow", "tests/test_toy.py": tests}, a1=2.0
    )
    assert case_of(gate(tmp_path, *OPTIONS, "--bench", "a1", code=1), A1)["ratio"] == pytest.approx(2)


def test_a_test_that_hangs_is_torn_down_and_leaves_no_process(tmp_path):
    tests = """
        import pathlib, subprocess, time
        import pytest

        @pytest.fixture
        def server():
            child = subprocess.Popen(["sleep", "1000"], start_new_session=True)
            pathlib.Path("pid").write_text(str(child.pid))
            yield
            pathlib.Path("ended").touch()

        def test_hang(benchmark, server):
            benchmark(time.sleep, 1000)
    """
    rows = run(pytest_project(tmp_path, {"tests/test_toy.py": tests}), "--timeout", 1, code=1)
    assert rows["test_hang",]["reason"].startswith("timed out after 1 s")
    assert not is_running(int((tmp_path / "pid").read_text()))
    assert (tmp_path / "ended").exists()


def test_a_path_with_no_benchmark_is_refused(tmp_path):
    write(tmp_path, {"tests/test_it.py": "def test_it(): pass", "pytest.ini": ""})
    assert "no test in tests has the fixture or the mark `benchmark`" in refusal(
        "run", *OPTIONS, cwd=tmp_path
    )
    assert f"there is no speed in {tmp_path}" in refusal("run", "--pytest", "speed", cwd=tmp_path)
    assert "choose the test with --bench" in refusal("run", "--pytest", "tests/test_it.py::a", cwd=tmp_path)
    assert "lies outside" in refusal("run", "--pytest", tmp_path.parent, cwd=tmp_path)
    write(tmp_path, {"pytest.ini": "[pytest]\naddopts = --no-such-option"})
    assert "unrecognized arguments: --no-such-option" in refusal("run", *OPTIONS, cwd=tmp_path)


def test_the_tests_run_on_the_named_or_the_active_environment(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    pytest_project(tmp_path)
    expected = f"{tmp_path}/bare/bin/python has no pytest"
    assert expected in refusal("run", *OPTIONS, "--python", "bare", cwd=tmp_path)
    assert expected in refusal("run", *OPTIONS, cwd=tmp_path, VIRTUAL_ENV=str(tmp_path / "bare"))
    rows = run(
        tmp_path, "--python", os.path.relpath(sys.executable, tmp_path), VIRTUAL_ENV=str(tmp_path / "bare")
    )
    assert len(rows) == 2


EXTENSION = {
    "pyproject.toml": "[tool.setuptools]\next-modules = [{name = '_fast', sources = ['fast.c']}]",
    "fast.c": "",
}


def test_compiled_modules_that_nothing_builds_are_refused(tmp_path):
    commit(pytest_project(tmp_path, EXTENSION), {})
    write(tmp_path, {"fast.c": "int slower;"})
    said = kernelgate("gate", "main", *OPTIONS, cwd=tmp_path, code=2).stderr
    assert "nothing builds them" in said
    assert "setuptools.setup()" in said
    gate(tmp_path, *OPTIONS, "--build", "", code=0, sides=["main"], narrows=True)
    elsewhere = "--build", "mkdir build && touch build/_fast.so"
    assert "leaves none" in kernelgate("gate", "main", *OPTIONS, *elsewhere, cwd=tmp_path, code=2).stderr


def test_a_build_script_of_poetrys_counts_as_compiled_modules(tmp_path):
    pytest_project(tmp_path, {"pyproject.toml": "[tool.poetry.build]\nscript = 'build.py'", "fast.c": ""})
    assert "nothing builds them" in refusal("run", *OPTIONS, cwd=tmp_path)


@pytest.mark.parametrize("by", ["name", "origin"])
def test_a_module_that_only_the_installed_project_has_is_refused(tmp_path, by):
    project = pytest_project(tmp_path / "shop", {"tests/conftest.py": "import _fast"})
    installed = {
        "_fast.py": "",
        "it-1.dist-info/METADATA": f"Name: {'Shop' if by == 'name' else 'it'}",
        "it-1.dist-info/RECORD": "_fast.py,,",
        "it-1.dist-info/direct_url.json": json.dumps({"url": project.as_uri() if by == "origin" else ""}),
    }
    said = refusal("run", *OPTIONS, cwd=project, PYTHONPATH=str(write(tmp_path / "site-packages", installed)))
    assert "would import _fast from" in said


def test_deep_calls_map_no_memory_for_their_frames(tmp_path):
    tests = """
        import resource

        def descend(depth):
            return depth and descend(depth - 1)

        def test_deep(benchmark):
            benchmark(descend, 500)
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            for _ in range(200):
                descend(500)
            assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 200
    """
    assert run(write(tmp_path, {"tests/test_deep.py": tests}))["test_deep",]["status"] == "ok"
