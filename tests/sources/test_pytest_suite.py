"""Both sides run the same tests, under the same configuration of pytest."""

import pytest

from tests.support.commands import kernelgate
from tests.support.harnesses import TESTS, pytest_project
from tests.support.projects import gate, library, write

pytestmark = pytest.mark.short_pilots

WRAPPER = "import pytest\n@pytest.fixture\ndef timed(benchmark): return benchmark"
TEST = """
import pytest, toy
pytestmark = getattr(pytest.mark, "bench" "mark")(timer=toy.clock)
def test_work({fixture}): {fixture}(toy.work, {name!r})
"""


def ratio(folder, *options):
    (case,) = gate(folder, *options, code=1)["cases"]
    return case["ratio"]


@pytest.mark.parametrize(
    ("module", "fixture", "beside"),
    [
        ("speed/test_it.py", "timed", {"conftest.py": WRAPPER}),
        ("speed/bench_it.py", "benchmark", {"speed/pytest.ini": "[pytest]\npython_files = bench_*.py"}),
    ],
    ids=["a wrapper of the fixture", "a nested configuration"],
)
def test_a_lighter_test_does_not_hide_slower_code(tmp_path, module, fixture, beside):
    for side, cost, name in (("old", 1.0, "a1"), ("new", 2.0, "a2")):
        test = TEST.format(fixture=fixture, name=name)
        write(tmp_path / side, {**library(a1=cost), **beside, module: test})
    assert ratio(tmp_path, "--pytest", "speed", "--suite", "base") == pytest.approx(2)


def test_a_module_that_only_pytest_can_tell_from_code_must_be_named(tmp_path):
    for side, cost, name in (("old", 1.0, "a1"), ("new", 2.0, "a2")):
        test = "from wrappers import timed" + TEST.format(fixture="timed", name=name)
        write(tmp_path / side, {**library(a1=cost), "wrappers.py": WRAPPER, "speed/test_it.py": test})
    said = kernelgate("gate", "old", "new", "--pytest", "speed", cwd=tmp_path, code=2).stderr
    assert "add --pytest speed/test_it.py" in said
    options = "--pytest", "speed", "--pytest", "speed/test_it.py", "--suite", "base"
    assert ratio(tmp_path, *options) == pytest.approx(2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.ini", "[pytest]\naddopts = {}"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '{}'"),
    ],
)
def test_a_change_cannot_swap_the_clock(tmp_path, monkeypatch, name, text):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    tests = "import toy\ndef test_work(benchmark): benchmark(toy.work, 'a1')"
    for side, cost, clock in (("old", 1.0, "clock"), ("new", 2.0, "slow_clock")):
        files = {"tests/test_toy.py": tests, name: text.format(f"--benchmark-timer=clocks.{clock}")}
        clocks = "from toy import clock\ndef slow_clock(): return clock() / 2"
        pytest_project(tmp_path / side, {**files, "clocks.py": clocks}, a1=cost)
    assert ratio(tmp_path, "--pytest", "tests", "--suite", "base") == pytest.approx(2)


def test_an_unedited_test_is_compared_though_its_fixture_needs_the_heads_code(tmp_path):
    tests = TESTS.replace("benchmark, name)", "benchmark, name, data)")
    for side, cost, maker in (("old", 1.0, "make"), ("new", 2.0, "build")):
        fixture = f"import pytest, making\n@pytest.fixture\ndef data(): return making.{maker}()"
        files = {"tests/test_toy.py": tests, "tests/conftest.py": fixture, "making.py": f"{maker} = list"}
        pytest_project(tmp_path / side, files, a1=cost)
    report = gate(tmp_path, "--pytest", "tests", "--bench", "a1", code=1, narrows=True)
    assert report["geomean"]["ratio"] == pytest.approx(2)
    assert "The base ran its own version of tests/test_toy.py::test_work[a1]" in report["text"]


def test_the_shared_configuration_may_not_choose_a_sides_code(tmp_path):
    def side(name, path, **costs):
        code = {f"{folder}/toy.py": library(a1=cost)["toy.py"] for folder, cost in costs.items()}
        ini = f"[pytest]\npythonpath = {path}"
        write(tmp_path / name, {**code, "tests/test_toy.py": TESTS, "pytest.ini": ini})

    side("old", "v1", v1=1.0, v2=2.0)
    side("new", "v2", v1=1.0, v2=2.0)
    said = kernelgate("gate", "old", "new", "--pytest", "tests", cwd=tmp_path, code=2)
    assert "pythonpath has ['v1']" in said.stdout + said.stderr
    side("new", "v1 tests src", v1=2.0)
    assert ratio(tmp_path, "--pytest", "tests", "--bench", "a1") == pytest.approx(2)
