"""Why a case is slower. The verdicts come from a clock of the benchmark's own, and the profiles are real."""

import json
import random

import numpy as np
import pytest

from calibration.tile_sweep import Shape
from kernelgate.analysis.growth import sure_growth
from kernelgate.harness.explain import causes
from kernelgate.harness.sources.in_worker import kernels
from kernelgate.kernels import own_kernel
from kernelgate.store.explanations import Amounts, Explanation, Fact, KernelFinding
from tests.support.commands import command_with, kernelgate
from tests.support.devices import AMPERE
from tests.support.histories import reported, toy_repository
from tests.support.pages import Page, start
from tests.support.projects import commit, gate, library, two_folders
from tests.support.sampling import variation

pytestmark = pytest.mark.inline_workers

SUITE = """
    import part, toy
    timer, number = toy.clock, 1
    def setup():
        part.prepare()
    def time_it():
        part.handle()
        toy.now += 1e-4 * toy.COSTS["a1"]
"""

PART = """\
import json, pathlib, time
TEXT, PAUSE = "[1]", 0
HERE = pathlib.Path(__file__).parent

def prepare():
    pass

def parse(text):
    return json.loads(text)

def wait(seconds):
    if seconds:
        time.sleep(seconds)

def pause():
    if PAUSE:
        time.sleep(PAUSE)

def handle():
    parse(TEXT)
    wait(float((HERE / "wait.txt").read_text()))
    pause()
"""


def project(old="", new="", **files):
    both = {"benchmarks/c.py": SUITE, "part.py": PART, "wait.txt": "0"}
    return both, {**library(a1=11), "part.py": PART.replace(old, new, 1), **files}


def explained(folder, *change, options=(), **files):
    both, head = project(*change, **files)
    two_folders(folder, both, head=head, with_suites=False)
    report = gate(folder, *options, code=1, narrows=True)
    (explanation,) = report["explanations"]
    return report, explanation


SLEEP = "    return json.loads", "    time.sleep(0.001)\n    return json.loads"
CAUSES = {
    "own time": (SLEEP, r"parse (part.py:8) takes", "mostly in time.sleep. It is edited."),
    "more calls": (
        ("    parse(TEXT)", "    for _ in range(2000):\n        parse(TEXT)"),
        "handle (part.py:19) takes",
        "mostly in parse (part.py:8). It is edited.",
    ),
    "a constant": (
        ('PAUSE = "[1]", 0', 'PAUSE = "[1]", 0.001'),
        "pause (part.py:15)",
        "It reads the edited PAUSE.",
    ),
    "an import": (
        ("import json,", "import gc; gc.set_threshold(699)\nimport json,"),
        "The case imports part.py",
        "runs.",
    ),
    "recursion": (
        ("    parse(TEXT)", "    __import__('copy').deepcopy([[n] for n in range(200)])"),
        "handle (part.py:19) takes",
        "It is edited.",
    ),
    "an argument": (
        ("wait(float(", "wait(0.001 + float("),
        "wait (part.py:11)",
        "It is called from the edited handle (part.py:19).",
    ),
}


@pytest.mark.parametrize("kind", [each if at == 1 else variation(each) for at, each in enumerate(CAUSES)])
def test_the_first_cause_is_the_function_behind_the_time(tmp_path, kind):
    change, start_of_text, end_of_text = CAUSES[kind]
    _, explanation = explained(tmp_path, *change)
    assert explanation["causes"][0]["text"].startswith(start_of_text)
    assert explanation["causes"][0]["text"].endswith(end_of_text)


def test_a_data_file_comes_before_the_function_that_no_one_edited(tmp_path):
    _, explanation = explained(tmp_path, **{"wait.txt": "0.001"})
    named = [each["name"] for each in explanation["causes"] if each["kind"] != "counter"]
    assert named == ["wait.txt", "wait (part.py:11)"]


def test_a_function_that_has_lost_its_cache_is_the_cause_and_not_its_caller(tmp_path):
    both, head = project(*SLEEP)
    cached = head["part.py"].replace("def parse", "@__import__('functools').cache\ndef parse")
    two_folders(tmp_path, both, {"part.py": cached}, head, with_suites=False)
    assert gate(tmp_path, code=1)["explanations"][0]["causes"][0]["name"] == "parse (part.py:8)"


@pytest.mark.variation
def test_a_name_that_is_edited_elsewhere_ties_no_function_to_the_change(tmp_path):
    both, head = project(**{"wait.txt": "0.001", "other.py": "sleep = 2"})
    two_folders(tmp_path, {**both, "other.py": "sleep = 1"}, head=head, with_suites=False)
    assert gate(tmp_path, code=1)["explanations"][0]["causes"][0]["name"] == "wait.txt"


@pytest.mark.variation
def test_a_module_that_only_the_base_has_is_a_cause(tmp_path):
    both, head = project()
    both["benchmarks/c.py"] += "    try:\n        import fast\n    except ImportError:\n        pass\n"
    two_folders(tmp_path, both, {"fast.py": ""}, head, with_suites=False)
    assert gate(tmp_path, code=1)["explanations"][0]["causes"][0]["name"] == "fast.py"


def test_a_slower_setup_is_no_evidence_and_the_report_says_that_there_is_none(tmp_path):
    report, explanation = explained(tmp_path, "    pass", "    time.sleep(0.00001)")
    assert (explanation["causes"], explanation["functions"]) == ([], [])
    assert "The evidence points nowhere" in report["text"]
    assert "Changed files that the case reads: `part.py`, `toy.py`." in report["markdown"]


@pytest.mark.variation
@pytest.mark.real_workers
def test_page_faults_and_memory_are_told_when_they_move(tmp_path):
    fresh = "    __import__('mmap').mmap(-1, 1 << 24).write(bytes(1 << 24))\n    pause()"
    _, explanation = explained(tmp_path, "    pause()\n", fresh + "\n")
    assert explanation["counters"]["page_faults"]["head"] > 8 > explanation["counters"]["page_faults"]["base"]
    assert "peak_bytes" in explanation["counters"]


@pytest.mark.variation
@pytest.mark.real_workers
def test_a_slower_import_is_profiled_in_its_own_interpreter(tmp_path):
    both = {"benchmarks/c.py": "def timeraw_it():\n    return 'import part'", "part.py": ""}
    two_folders(tmp_path, both, head={"part.py": "import time; time.sleep(0.2)"}, with_suites=False)
    (explanation,) = gate(tmp_path, code=1, narrows=True)["explanations"]
    assert explanation["causes"][0]["name"] == "<module> (part.py:1)"


KERNEL_SUITE = """
    import pathlib, numpy as np, pyopencl as cl, toy
    from kernelgate import runtime
    timer, number, state = toy.clock, 1, []
    def setup():
        if not state:
            queue = runtime.default_queue()
            source = pathlib.Path(toy.__file__).with_name("k.cl").read_text()
            program = cl.Program(queue.context, source).build(f"-DSTEPS={int(20000 * toy.COSTS['a1'] ** 2)}")
            state.extend([queue, program.first, program.second, cl.Buffer(queue.context, 1, 256)])
    def time_it():
        queue, first, second, buffer = state
        first(queue, (1,), (1,), buffer)
        second(queue, (1,), (1,), buffer).wait()
        toy.now += 1e-4 * toy.COSTS["a1"]
"""
KERNELS = """
    kernel void first(global float* x) { x[1] = 1; }
    kernel void second(global float* x) {
        for (int i = 0; i < STEPS; i++) *x = *x * 0.5f + x[1];
    }
"""


@pytest.mark.sweep
@pytest.mark.real_workers
def test_any_pyopencl_suite_gets_each_kernels_time_and_options(tmp_path):
    both = {"benchmarks/c.py": KERNEL_SUITE, "k.cl": KERNELS}
    two_folders(tmp_path, both, head={**library(a1=8), "k.cl": KERNELS + "// Edited."}, with_suites=False)
    for side in ("old", "new"):
        (tmp_path / side / "numpy.py").unlink()
    (explanation,) = gate(tmp_path, code=1, narrows=True)["explanations"]
    assert (explanation["causes"][0]["kind"], explanation["causes"][0]["name"]) == ("kernel", "second")
    assert (
        "reads the edited k.cl. It differs in -DSTEPS from 20000 to 1280000."
        in explanation["causes"][0]["text"]
    )
    assert [each["launches"] for each in explanation["kernels"]] == [{"base": 1, "head": 1}] * 2


PLANNING = """
    import numpy as np, pyopencl.array as cla, toy
    from kernelgate import kernels, runtime
    timer, number, state = toy.clock, 1, []
    def setup():
        if not state:
            state.append(cla.to_device(runtime.default_queue(), np.ones((64, 4096), np.float32)))
            kernels.REDUCE._planners["auto"] = kernels.REDUCE._planners[toy.VARIANT]
    def time_it():
        kernels.reduce(state[0], "max").get()
        toy.now += 1e-4 * toy.COSTS["a1"]
"""


@pytest.mark.sweep
@pytest.mark.real_workers
def test_the_librarys_variant_and_plan_are_compared(tmp_path):
    sides = library("VARIANT = 'tree'"), library("VARIANT = 'cascade_dynamic'", a1=2)
    two_folders(tmp_path, {"benchmarks/c.py": PLANNING}, *sides, with_suites=False)
    for side in ("old", "new"):
        (tmp_path / side / "numpy.py").unlink()
    (explanation,) = gate(tmp_path, code=1)["explanations"]
    assert "The plan differs: reduce: variant from tree to " in explanation["causes"][0]["text"]
    assert "cascade_dynamic" in explanation["plan"][0]["head"]


def test_an_own_kernels_plan_differs_by_its_sizes_and_not_by_its_text():
    def fields(body, group_size=1):
        product = Shape(1, 8, 8, 8).product(np.dtype("float32"))
        return dict(
            kernels._fields(own_kernel(product, AMPERE, body, groups=1, group_size=group_size), "", 9)
        )

    assert fields("int one;") == fields("int other;") != fields("int one;", group_size=2)


FAULTS = {"fails": "1 / 0", "crashes": "__import__('os').abort()", "hangs": "time.sleep(999)"}


@pytest.mark.parametrize("fault", ["fails", variation("hangs"), variation("crashes")])
def test_a_profiler_that_goes_wrong_leaves_the_verdict_and_the_reports(tmp_path, fault):
    both, head = project("    pause()\n", f"    __import__('sys').getprofile() and {FAULTS[fault]}\n")
    two_folders(tmp_path, both, head=head, with_suites=False)
    report = gate(tmp_path, code=1, command=command_with("brief_explanations"))
    assert report["geomean"]["ratio"] == pytest.approx(11)
    assert "The explanation is incomplete" in report["markdown"]
    assert "points nowhere" not in report["markdown"]


def test_an_explanation_is_stored_merged_and_shown_by_compare_and_the_dashboard(tmp_path):
    report, explanation = explained(tmp_path, *SLEEP)
    kernelgate("import", ".kernelgate/results.sqlite", "--db", "home.sqlite", cwd=tmp_path)
    options = ("--db", "home.sqlite", "--json", "again.json")
    kernelgate("compare", "old", "new", *options, cwd=tmp_path, code=1)
    assert json.loads((tmp_path / "again.json").read_text())["explanations"] == [explanation]
    kernelgate("compare", "new", "old", *options, cwd=tmp_path)
    assert json.loads((tmp_path / "again.json").read_text())["explanations"] == []
    start(tmp_path / "home.sqlite")
    page = Page("Compare", gate=report["head"]["id"])
    assert explanation["causes"][0]["text"] in page.text
    assert page.table("why-1-functions")[0]["function"] == "parse (part.py:8)"
    assert "time.sleep" in [each.text for each in page.html.iterfind(".//figure//div[@title]")]


def test_bisect_explains_the_commit_that_it_finds_and_stores_that(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    suite = SUITE.replace("part, toy", "toy; part = toy")
    good = toy_repository(
        repo := tmp_path / "repo",
        **{"benchmarks/c.py": suite},
        **library(part := PART.replace("wait(float", "(lambda: float")),
    )
    before, slow = commit(repo, {}), commit(repo, library(part.replace(*SLEEP), a1=11))
    commit(repo, {"README.md": ""})
    report = reported("bisect", good, "main", "--bench", "^c", cwd=repo)
    assert report["commit"] == slow
    assert "`parse (toy.py:" in report["markdown"].partition("\n1. ")[2][:20]
    assert "1. parse (toy.py:" in kernelgate("compare", before, slow, cwd=repo, code=1).stdout


@pytest.mark.parametrize(("source", "on_device", "names"), [("b", 1.1, ["k"]), ("a", 1.1, []), ("b", 1, [])])
def test_a_changed_kernel_answers_for_a_slower_device_when_the_passes_are_too_noisy(source, on_device, names):
    level, facts = Amounts(1, 1), [Fact("source", "a", source)]
    kernel = KernelFinding(name="k", launches=level, seconds=level, has_grown=False, facts=facts)
    found = Explanation(case="c", device_seconds=Amounts(1, on_device), kernels=[kernel])
    assert [each.name for each in causes._causes(found, 0.1, [], [])] == names


def test_noise_is_seldom_taken_for_growth_and_a_stall_hides_none():
    rng = random.Random(1)

    def passes(level):
        return [level * rng.lognormvariate(0, 0.1) for _ in range(20)]

    assert sum(sure_growth(passes(1), passes(1), 0.5) is not None for _ in range(2000)) <= 12
    assert sure_growth([*passes(1), 90], [*passes(1.5), 1.5], 0.5).growth == pytest.approx(0.5, abs=0.15)
    assert sure_growth([1], [2], 0.5).growth == 1
