"""The gate leaves a case out only on proof, and whatever a change can slow is measured."""

import json
import shutil
import signal
import subprocess

import pytest

from tests.support.commands import CHECKOUT, COMMAND, command_with, kernelgate
from tests.support.histories import toy_repository
from tests.support.processes import eventually
from tests.support.programs import require_program
from tests.support.projects import commit, config, gate, library, statuses, two_folders, write
from tests.support.sampling import variation

pytestmark = pytest.mark.inline_workers

MODULE = """
    import os, pathlib, toy
    timer, number, calls, root = toy.clock, 1, 0, pathlib.Path(toy.__file__).parent
    {top}
    def time_it():
        global calls
        calls += 1
        toy.now += {cost}
"""


def module(cost, top=""):
    return {"benchmarks/c.py": MODULE.format(cost=cost, top=top)}


def narrowing(folder, *options, code, **more):
    return gate(folder, *options, code=code, narrows=True, **more)


def identical(report):
    return sorted(name[0] for name, status in statuses(report).items() if status == "identical")


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "repo"


def test_equal_folders_pass_with_no_call_and_the_stored_gate_agrees(tmp_path):
    two_folders(tmp_path, library("del work"))
    report = narrowing(tmp_path, code=0)
    assert identical(report) == ["a", "a", "b", "b"]
    assert (report["geomean"]["ratio"], report["geomean"]["finding"]) == (1, "identical")
    assert "The two sides have the same code" in report["markdown"]
    assert "reaches no case" in kernelgate("compare", "old", "new", cwd=tmp_path).stdout
    assert set(statuses(gate(tmp_path, code=4)).values()) == {"failing"}


def test_docs_and_tests_reach_no_case(tmp_path):
    base = {"README.md": "old", "docs/gone.md": "", "tests/test_toy.py": ""}
    two_folders(tmp_path, base=base, head={"README.md": "new", "NEWS": "", "tests/test_toy.py": "import toy"})
    report = narrowing(tmp_path, code=0)
    assert identical(report) == ["a", "a", "b", "b"]
    assert "The sides differ in `NEWS`, `README.md`" in report["markdown"]


def test_only_the_cases_that_load_a_changed_module_are_measured_and_judged(tmp_path):
    two_folders(
        tmp_path, module("part.COST", "import part"), {"part.py": "COST = 1"}, {"part.py": "COST = 1.04"}
    )
    assert gate(tmp_path, code=0)["geomean"]["ratio"] < 1.02
    report = narrowing(tmp_path, code=1)
    assert (identical(report), report["geomean"]["ratio"]) == (["a", "a", "b", "b"], pytest.approx(1.04))
    assert "Cases: 1 that the change reaches; 4 identical" in report["markdown"]
    assert "The geomean of time, in 1 of its 5 cases, is 4% slower" in report["markdown"]


def functions(last):
    return {"part.py": "".join(f"def f{at}():\n    return {last if at == 9 else 1}\n" for at in range(10))}


def test_the_cases_that_run_an_edited_function_go_first_and_the_others_follow(tmp_path):
    suite = "import part, toy\ntimer, number = toy.clock, 1\n"
    suite += "def time_it(at):\n    toy.now += getattr(part, f'f{at}')()\ntime_it.params = range(10)"
    two_folders(tmp_path, {"benchmarks/c.py": suite}, functions(1), functions(1.1), with_suites=False)
    gate(tmp_path, code=0)
    report = narrowing(tmp_path, code=1)
    assert [case["name"] for case in report["cases"] if case["reached"]] == ["c.time_it(9)"]
    assert set(statuses(report).values()) == {"compared"}
    assert "The geomean of time in the reached cases is 10% slower" in report["text"]
    write(tmp_path / "new", functions(1.02))
    report = narrowing(tmp_path, code=0)
    assert set(statuses(report).values()) == {"compared"}
    assert report["reached"][0]["ratio"] == pytest.approx(1.02)
    stored = kernelgate("compare", "old", "new", cwd=tmp_path).stdout
    assert "in the 1 case that the change reaches: 1.020x" in stored


HIDING = {
    "a data file": (module("float((root / 'x.txt').read_text())"), {"x.txt": "1"}, {"x.txt": "2"}),
    "a name that is computed": (
        module("float((root / 'txt.x'[::-1]).read_text())"),
        {"x.txt": "1"},
        {"x.txt": "2"},
    ),
    "data that an import reads": (
        module("COST", "COST = float((root / 'txt.x'[::-1]).read_text())"),
        {"x.txt": "1"},
        {"x.txt": "2"},
    ),
    "a file that exists": (module("1 + (root / 'SLOW').exists()"), {}, {"SLOW": ""}),
    "a file that is gone": (module("2 - os.path.exists(root / 'FAST')"), {"FAST": ""}, {}),
    "a computed name that is gone": (
        module(
            "cost()",
            "from contextlib import suppress\n    def cost():\n        with suppress(OSError):\n"
            "            return len((root / 'TSAF'[::-1]).read_text())\n        return 2",
        ),
        {"FAST": "x"},
        {},
    ),
    "a folder's listing": (
        module("len(os.listdir(root / 'd'.upper()))"),
        {"D/1": ""},
        {"D/1": "", "D/2": ""},
    ),
    "the root's listing": (module("len(list(root.glob('*_' + 'x')))"), {"1_x": ""}, {"1_x": "", "2_x": ""}),
    "a late import": (
        module("1 if calls < 300 else __import__('late').COST"),
        {"late.py": "COST = 1"},
        {"late.py": "COST = 2"},
    ),
    "a late import within a package": (
        {**module("pack.cost(calls)", "import pack"), "pack/mid.py": "from .late import COST"}
        | {
            "pack/__init__.py": "def cost(n):\n    if n < 300: return 1\n"
            "    from . import mid\n    return mid.COST"
        },
        {"pack/late.py": "COST = 1"},
        {"pack/late.py": "COST = 2"},
    ),
    "a late import by a name that is put together": (
        module("1 if calls < 300 else pkgutil.resolve_name(f'pack.{\"etal\"[::-1]}:COST')", "import pkgutil"),
        {"pack/late.py": "COST = 1"},
        {"pack/late.py": "COST = 2"},
    ),
    "a late read": (
        module("1 if calls < 300 else float((root / 'data' / str(7)).read_text())"),
        {"data/7": "1"},
        {"data/7": "2"},
    ),
    "a side effect of an import": (
        {**module("toy.COSTS['a1']", "import noisy"), "noisy.py": ""},
        {},
        {"noisy.py": "import toy; toy.COSTS['a1'] = 2"},
    ),
    "a module that shadows another": (
        module("getattr(colorsys, 'COST', 1)", "import colorsys"),
        {},
        {"colorsys.py": "COST = 2"},
    ),
    "what setup_cache read": (
        {
            "benchmarks/c.py": """
                import pathlib, toy
                timer, number = toy.clock, 1
                def setup_cache():
                    return float(pathlib.Path(toy.__file__).with_name("txt.x"[::-1]).read_text())
                def time_free(cost):
                    toy.now += 1
                def time_it(cost):
                    toy.now += cost
            """
        },
        {"x.txt": "1"},
        {"x.txt": "2"},
    ),
    "what a child process reads": (
        module("COST", "COST = float(os.popen(f'cat {root}/x.t' + 'xt').read())"),
        {"x.txt": "1"},
        {"x.txt": "2"},
    ),
    "what compiled code reads": (
        module(
            "COST",
            "import ctypes; c = ctypes.CDLL(None)\n"
            "    COST = c.read(c.open(bytes(root) + b'txt.x/'[::-1], 0), ctypes.create_string_buffer(9), 9)",
        ),
        {"x.txt": "1"},
        {"x.txt": "22"},
    ),
}


@pytest.mark.parametrize("kind", [each if at % 4 == 1 else variation(each) for at, each in enumerate(HIDING)])
def test_no_change_hides(tmp_path, kind):
    two_folders(tmp_path, *HIDING[kind])
    report = narrowing(tmp_path, code=1)
    assert report["cases"][0]["name"] == "c.time_it"
    assert identical(report) == ["a", "a", "b", "b"] or kind in (
        "a folder's listing",
        "what setup_cache read",
    )


def test_a_constant_is_followed_to_those_that_come_from_it(tmp_path):
    def sizes(block):
        return {"sizes.py": f"BLOCK = {block}\nSTEPS = BLOCK / 10"}

    others = {"benchmarks/d.py": module("1", "import sizes")["benchmarks/c.py"]}
    two_folders(
        tmp_path,
        {**module("sizes.STEPS", "import sizes"), **others},
        sizes(10),
        sizes(10.4),
        with_suites=False,
    )
    report = narrowing(tmp_path, code=1)
    assert [case["name"] for case in report["cases"] if case["reached"]] == ["c.time_it"]


def test_a_file_that_cannot_be_outlined_is_still_measured(tmp_path):
    sides = ({"part.py": f"P = 0x{'f' * 4096}\nCOST = {cost}"} for cost in (1, 2))
    two_folders(tmp_path, module("part.COST", "import part"), *sides)
    narrowing(tmp_path, code=1)


def test_the_report_names_the_file_that_keeps_a_case_in_doubt(tmp_path):
    top = "from math import *; PAGE, DOCS = 'index', 'docs/'"
    two_folders(tmp_path, module("1", top), head={"index.md": "", "noxfile.py": "", "docs/a.md": ""})
    assert "their code could lead to `docs`." in narrowing(tmp_path, code=0)["markdown"]


def test_a_link_that_leads_elsewhere_is_a_difference(tmp_path):
    two_folders(tmp_path, {**module("float((root / 'knil'[::-1]).read_text())"), "one": "1", "two": "2"})
    for side, target in (("old", "one"), ("new", "two")):
        (tmp_path / side / "link").symlink_to(target)
    assert "link is a link" in narrowing(tmp_path, code=1)["text"]


@pytest.mark.real_workers
def test_bytecode_and_a_shared_process_hide_nothing(tmp_path):
    suite = """
        import functools, pathlib, toy
        timer, number, kernelgate = toy.clock, 1, {"shares_process": True, "uniform": True}
        @functools.cache
        def program(name):
            return float(pathlib.Path(toy.__file__).with_name(name + ".cl").read_text())
        def time_it(name, n):
            toy.now += program(name)
        time_it.params = (["x", "y"], [1, 2])
    """
    raw = "def timeraw_it():\n    return 'import importlib; importlib.import_module(\"trap\"[::-1])'"
    both = {"benchmarks/c.py": suite, "benchmarks/r.py": raw, "y.cl": "1"}
    two_folders(
        tmp_path,
        {**both, "benchmarks/__init__.py": "", "part.py": ""},
        {"x.cl": "1"},
        {"x.cl": "2"},
        with_suites=False,
    )
    report = narrowing(tmp_path, "--bench", "^c", code=1)
    assert {case["name"]: (case["status"], case["reached"]) for case in report["cases"]} == {
        f"c.time_it({name!r}, {n})": ("compared", True) if name == "x" else ("identical", False)
        for name in "xy"
        for n in (1, 2)
    }
    write(tmp_path / "new", {"x.cl": "1", "part.py": "raise SystemExit(1)", "benchmarks/__init__.py": ""})
    assert statuses(narrowing(tmp_path, "--bench", "^r", code=3)) == {"r.timeraw_it": "broken"}


@pytest.mark.sweep
@pytest.mark.real_workers
def test_a_kernel_file_of_the_library_reaches_the_cases_whose_programs_hold_it(tmp_path):
    for side in ("old", "new"):
        for name in ("library", "benchmarks"):
            shutil.copytree(
                CHECKOUT / name, tmp_path / side / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        for name in ("asv.conf.json", "pyproject.toml"):
            shutil.copy(CHECKOUT / name, tmp_path / side)
    (kernel,) = (tmp_path / "new").rglob("reduction/common.cl")
    kernel.write_text(kernel.read_text() + "\n#define UNUSED\n")
    chosen = (
        "--bench",
        r"time_call\('(small-8x8|small-4x8x8x4|vit-197|short-4096x64)'",
        "--threshold",
        "900%",
    )
    report = narrowing(tmp_path, *chosen, code=0, command=command_with("short_pilots"))
    found = {(case["suite"], case["status"], case["reached"]) for case in report["cases"]}
    assert found == {
        ("attention", "identical", False),
        ("axpy", "identical", False),
        ("reduce", "compared", True),
        ("split", "identical", False),
    }


def test_an_edited_suite_still_runs_though_the_code_is_the_same(repo):
    toy_repository(repo, **module("1"))
    write(repo, module("1 / 0"))
    assert statuses(narrowing(repo, code=3, sides=["main"]))["c.time_it"] == "broken"


STAMP = (
    "import os, shutil, sysconfig; to = sysconfig.get_path('purelib'); shutil.copy('toy.py', to); "
    "print('__version__ = ' + repr('1.0+g' + os.environ['ASV_COMMIT'][:9]), file=open(to + '/toy.py', 'a'))"
)


def installing(code):
    commands = {"build_command": [], "install_command": [f'python -c "{code}"'], "uninstall_command": []}
    return config(**commands, environment_type="bare", plugins=[".bare"], branches=["main"])


def test_revisions_that_install_the_same_but_for_their_commit_pass_with_no_call(repo):
    first = toy_repository(repo, **installing(STAMP), **library("del work\n"))
    commit(repo, {"README.md": "new", "checks/test_toy.py": "", "uninstalled.py": ""})
    report = narrowing(repo, code=0, sides=[first])
    assert (len(identical(report)), report["measuring"]["seconds"]) == (4, 0)
    write(repo, library(a1=2))
    assert identical(narrowing(repo, code=4, sides=[first])) == []


CHECKOUTS = {
    "by a variable": (module("float(open(os.environ['ASV_ENV_DIR'] + '/proj' + 'ect/x.txt').read())"), {}),
    "by its name": (module("float((root.parents[2] / 'project' / 'x.txt').read_text())"), {}),
    "by a path that the build wrote": (
        module("float(open(toy.HOME + '/x.txt').read())"),
        installing(STAMP + "; print('HOME =', repr(os.getcwd()), file=open(to + '/toy.py', 'a'))"),
    ),
    "from git": (
        module("float(os.popen(f'git -C {os.environ[\"ASV_CONF_DIR\"]} show $ASV_COMMIT:x.txt').read())"),
        {},
    ),
}


@pytest.mark.parametrize("way", [each if at == 2 else variation(each) for at, each in enumerate(CHECKOUTS)])
def test_a_file_that_is_not_installed_counts_where_a_benchmark_can_get_at_it(repo, way):
    first = toy_repository(repo, **CHECKOUTS[way][0], **CHECKOUTS[way][1], **{"x.txt": "1"})
    commit(repo, {"x.txt": "2"})
    assert narrowing(repo, "--bench", "^c", code=1, sides=[first])["geomean"]["ratio"] == 2


@pytest.mark.variation
def test_compiled_code_differs_by_what_is_loaded_and_not_by_where_it_was_built(repo):
    build = STAMP + f"; os.system('{require_program('clang-15')} -g -shared -o ' + to + '/cost.so cost.c')"
    suite = module("cost()", "import ctypes; cost = ctypes.CDLL(str(root / 'cost.so')).cost")
    first = toy_repository(repo, **installing(build), **suite, **{"cost.c": "int cost() { return 1; }"})
    write(repo, {"cost.c": "// A comment.\nint cost() { return 1; }"})
    assert len(identical(narrowing(repo, code=0, sides=[first]))) == 5
    write(repo, {"cost.c": "int cost() { return 2; }"})
    narrowing(repo, code=1, sides=[first])


@pytest.mark.variation
@pytest.mark.real_workers
def test_two_environments_differ_in_a_dependency_that_only_a_late_call_loads(tmp_path):
    write(tmp_path, {**config(), "benchmarks/__init__.py": "", **module("1 if calls < 300 else toy.late()")})
    for side in ("old", "new"):
        subprocess.run([COMMAND[0], "-m", "venv", "--without-pip", side], cwd=tmp_path, check=True)
        (packages,) = (tmp_path / side).glob("lib/*/site-packages")
        write(
            packages,
            {**library("def late():\n    return __import__('ped'[::-1]).COST"), "dep.py": "COST = 1"},
        )
    assert identical(narrowing(tmp_path, code=0)) == ["c"]
    write(packages, {"dep.py": "COST = 2"})
    narrowing(tmp_path, code=1)


def test_when_the_budget_leaves_no_time_to_trace_the_rest_is_measured(tmp_path):
    two_folders(tmp_path, head={"README.md": ""})
    report = narrowing(tmp_path, "--budget", "0.000001", code=4)
    assert len(identical(report)) == 1
    assert "too much of the budget" in report["text"]


@pytest.mark.variation
def test_an_interruption_while_tracing_is_inconclusive(tmp_path):
    hanging = module(f"open({str(tmp_path / 'began')!r}, 'w') and __import__('time').sleep(999)")
    two_folders(tmp_path, hanging, head={"README.md": ""})
    with subprocess.Popen([*COMMAND, "gate", "old", "new"], cwd=tmp_path) as command:
        assert eventually((tmp_path / "began").exists)
        command.send_signal(signal.SIGINT)
    assert command.returncode == 130
    assert json.loads((tmp_path / ".kernelgate/results.gate.json").read_text())["verdict"] == "inconclusive"
