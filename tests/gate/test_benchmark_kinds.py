"""asv's kinds of benchmark under the gate. These pin what the worker assumes of asv-runner."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import COMMAND
from tests.support.processes import eventually, is_running
from tests.support.projects import SUITE, case_of, config, gate, library, statuses, two_folders, write
from tests.support.sampling import sample

# With these thresholds a real clock cannot move the verdict; only a failure can.
LAX = {"pyproject.toml": "[tool.kernelgate]\nthreshold = '1e300%'"}


def suite(folder, source, base="", head="", more=()):
    both = {"benchmarks/s.py": source, **dict(more)}
    two_folders(folder, both, library(base), library(head), with_suites=False)


@pytest.mark.variation
def test_setups_caches_teardowns_and_parameters(tmp_path):
    source = """
        import functools, os, sys, toy
        from pathlib import Path
        from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params

        def note(text):
            with open(os.environ["LOG"], "a") as log:
                print(text, file=log)

        class Cached:
            timer = staticmethod(toy.clock)
            params = [[0.5, None, "None"], [functools.partial(note)]]
            def setup_cache(self):
                note("cache")
                Path("made").write_text(toy.SIDE)
                return toy.SIDE
            def setup(self, side, *params):
                sys.stdout.buffer.write(b"a real stdout")
                assert side == Path("made").read_text() == toy.SIDE
                assert not vars(self).get("is_set")
                self.is_set, self.left = True, [1]
            def teardown(self, *params):
                self.is_set = False
            def time_it(self, *params):
                self.left.pop()
                toy.work("a1")

        @skip_for_params([(2,)])
        def track_some(n):
            if n == 3:
                raise SkipNotImplemented("not three")
            return float("nan") if n == 4 else int(os.environ["FROM_MATRIX"])
        track_some.params = [1, 2, 3, 4]

        def timeraw_import():
            return "assert toy.SIDE == %r" % toy.SIDE, "import toy"
        timeraw_import.repeat, timeraw_import.warmup_time = 1, 0

        calls = []
        def time_first_call():
            calls.append(1)
            assert len(calls) == 1
        time_first_call.number, time_first_call.repeat, time_first_call.warmup_time = 1, 1, 0

        def time_renamed():
            pass
        time_renamed.benchmark_name = "other.time_name"
    """
    matrix = config(matrix={"env_nobuild": {"FROM_MATRIX": ["7"]}})
    suite(tmp_path, source, "SIDE = 'base'", "SIDE = 'head'", {**LAX, **matrix})
    report = gate(tmp_path, code=0, LOG=str(tmp_path / "log"))
    partial = "functools.partial(<function note>)"
    assert statuses(report) == {
        **{f"s.Cached.time_it({text}, {partial})": "compared" for text in ("0.5", "None", "'None'")},
        **dict.fromkeys(("s.timeraw_import", "s.time_first_call", "other.time_name"), "compared"),
        "s.track_some(1)": "ungated",
        **{f"s.track_some({n})": "skipped" for n in (2, 3, 4)},
    }
    assert case_of(report, "s.track_some(1)")["head"]["value"] == 7
    assert [each["name"] for each in report["suites"]] == ["s"]
    assert (tmp_path / "log").read_text() == "cache\ncache\n"


@pytest.mark.variation
def test_peak_memory_is_the_cases_own(tmp_path):
    source = """
        import toy
        def peakmem_large():
            b"x" * 200_000_000
        def peakmem_small():
            b"x" * toy.SIZE
    """
    suite(tmp_path, source, "SIZE = 1", "SIZE = 20_000_000")
    small = case_of(gate(tmp_path, code=1), "s.peakmem_small")
    assert small["head"]["value"] - small["base"]["value"] == pytest.approx(20e6, rel=0.1)


def test_peak_memory_holds_the_peak_of_an_import_as_in_asv(tmp_path):
    suite(tmp_path, "import toy\ndef peakmem_it(): pass", "", "len(bytearray(b'x') * 100_000_000)")
    assert case_of(gate(tmp_path, code=1), "s.peakmem_it")["head"]["value"] > 100e6


@pytest.mark.variation
def test_what_only_the_first_process_pays_is_not_measured(tmp_path):
    source = f"""
        import os
        def peakmem_first():
            if not os.path.exists(marker := {str(tmp_path / "compiled")!r}):
                open(marker, "w").close()
                b"x" * 200_000_000
    """
    suite(tmp_path, source, "", "")
    case = case_of(gate(tmp_path, code=0), "s.peakmem_first")
    assert 0.9 < case["low"] <= case["high"] < 1.1


@pytest.mark.variation
def test_printing_crashing_and_hanging_are_each_cases_own(tmp_path):
    source = """
        import os, signal, time, toy
        timer, number = toy.clock, 1
        def time_prints():
            os.write(1, b'{"status": "ok", "samples": [666]}\\n\\xff' * 9000)
            toy.work("a1")
        def time_crashes():
            toy.IS_HEAD and os.kill(os.getpid(), signal.SIGSEGV)
        def time_hangs():
            toy.IS_HEAD and time.sleep(999)
        time_hangs.timeout = 2
        class Cached:
            def setup_cache(self):
                assert not toy.IS_HEAD, "no cache"
            def time_it(self):
                pass
    """
    suite(tmp_path, source, "IS_HEAD = False", "IS_HEAD = True")
    report = gate(tmp_path, code=3)
    reasons = {case["name"]: case["head"]["reason"] for case in report["cases"]}
    assert reasons.pop("s.time_crashes").startswith("crashed (Segmentation fault)")
    assert reasons == {
        "s.time_hangs": "timed out after 2 s",
        "s.Cached.time_it": "setup_cache: AssertionError: no cache",
        "s.time_prints": None,
    }
    assert case_of(report, "s.time_prints")["ratio"] == 1


@pytest.mark.variation
def test_sides_that_cannot_be_set_up_at_once_run_one_after_the_other(tmp_path):
    source = """
        import os, toy
        timer, number = toy.clock, 1
        class Exclusive:
            def setup(self):
                os.mkdir(os.environ["LOCK"])
            def teardown(self):
                os.rmdir(os.environ["LOCK"])
            def time_it(self):
                toy.work("a1")
    """
    suite(tmp_path, source)
    report = gate(tmp_path, code=0, LOCK=str(tmp_path / "lock"))
    assert set(statuses(report).values()) == {"compared"}
    assert "s.Exclusive.time_it" in "".join(report["notes"])


@pytest.mark.variation
def test_sides_take_turns_in_fresh_processes_with_a_new_layout_while_the_other_is_paused(tmp_path):
    source = """
        import os, sys, time, toy
        timer, number = toy.clock, 1
        def time_it():
            time.sleep(0.002)
            with open(os.environ["LOG"], "a") as log:
                sizes = sum(map(len, sys.path)), sum(map(len, os.environ.values())), len(os.getcwd())
                print(toy.SIDE, os.getpid(), hash("layout"), *sizes, file=log)
    """
    suite(tmp_path, source, "SIDE = 'base'", "SIDE = 'head'")
    (tmp_path / "new").rename(tmp_path / "a-longer-name")
    gate(tmp_path, code=0, sides=("old", "a-longer-name"), LOG=str(tmp_path / "log"))
    calls = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    processes = {pid: (side, *layout) for side, pid, *layout in calls}
    bases, heads = ([row[1:] for row in processes.values() if row[0] == side] for side in ("base", "head"))
    assert bases == heads
    assert len({layout[0] for layout in bases}) == len(bases) - 1 == 5  # The pilot has the first round's.
    sides = [side for side, *_ in calls]
    assert sum(one != other for one, other in zip(sides, sides[1:])) >= 20  # noqa: B905, RUF007


@sample("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_leaves_no_process(tmp_path, number):
    source = """
        import os, subprocess, sys, time, toy
        def setup():
            with open(os.environ["LOG"], "a") as log:
                print(os.getpid(), os.getppid(), file=log)
        def teardown():
            if os.path.exists(os.environ["LOG"] + ".late"):
                open(os.environ["LOG"] + str(toy.IS_HEAD), "w").close()
        def time_it():
            if toy.IS_HEAD:
                child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(999)"])
                with open(os.environ["LOG"], "a") as log:
                    print(child.pid, "hanging", file=log)
                time.sleep(999)
    """
    suite(tmp_path, source, "IS_HEAD = False", "IS_HEAD = True")
    (scratch := tmp_path / "scratch").mkdir()
    (log := tmp_path / "log").touch()
    environment = {**os.environ, "LOG": str(log), "TMPDIR": str(scratch)}
    with subprocess.Popen(
        [*COMMAND, "gate", "old", "new", "--measure-all"], cwd=tmp_path, env=environment
    ) as command:
        assert eventually(lambda: "hanging" in log.read_text())
        pids = set(filter(str.isdigit, log.read_text().split()))
        # The base's process, and the one that it is a fork of.
        is_base_paused = eventually(
            lambda: sum("T (stopped)" in Path(f"/proc/{pid}/status").read_text() for pid in pids) == 2
        )
        (tmp_path / "log.late").touch()
        command.send_signal(number)
    assert is_base_paused
    assert len(pids) == 5
    assert not any(map(is_running, pids))
    if number != signal.SIGKILL:
        assert command.returncode == 130
        assert [(tmp_path / f"log{side}").exists() for side in (False, True)] == [True, True]
        assert not list(scratch.iterdir())
        assert "inconclusive" in (tmp_path / ".kernelgate/results.gate.md").read_text()


@pytest.mark.variation
def test_two_interpreters_that_lack_asv_runner(tmp_path):
    two_folders(tmp_path, head=library(a1=1.5))
    for name in ("old", "new"):
        subprocess.run(
            [sys.executable, "-m", "venv", "--without-pip", f"env-{name}"], cwd=tmp_path, check=True
        )
        (packages,) = tmp_path.glob(f"env-{name}/lib/*/site-packages")
        shutil.copy(tmp_path / name / "toy.py", packages)
        write(packages, {"helper-1.dist-info/METADATA": f"Name: helper\nVersion: {name}"})
    sides = ("../env-old/bin/python", "../env-new")
    report = gate(tmp_path / "old", code=1, sides=sides)
    assert report["cases"][0]["ratio"] == pytest.approx(1.5)
    assert "The sides also differ in: helper old to new." in report["notes"]
    report = gate(tmp_path / "old", code=0, sides=(sides[0], sides[0]))
    assert "Warning: base and head are the same code." in report["notes"]
    write(packages, {"helper-1.dist-info/METADATA": "Name: helper\nVersion: old"})
    write(tmp_path / "old", {"numpy.py": None})  # A new interpreter would import it.
    shared = gate(tmp_path / "old", code=2, sides=sides, PYTHONPATH=str(write(tmp_path / "one", library())))
    assert "both interpreters import toy from" in shared["error"]


@pytest.mark.variation
def test_no_setup_or_import_leaks_into_another_case(tmp_path):
    source = """
        import toy
        timer, number = toy.clock, 1
        def time_default():
            toy.work("a1" if toy.CACHED else "slow")
        class Cached:
            params = list(range(6))
            def setup(self, n):
                toy.CACHED = True
            def time_it(self, n):
                toy.work("a1")
    """
    others = {f"benchmarks/m{n}.py": SUITE.format(names=["a1"]) + "toy.CACHED = True" for n in range(3)}
    base, head = (f"CACHED, COSTS['slow'] = False, {cost}" for cost in (2, 20))
    suite(tmp_path, source, base, head, others)
    found = case_of(gate(tmp_path, code=1), "s.time_default")
    assert (found["low"], found["high"]) == pytest.approx((10, 10))


@pytest.mark.variation
def test_a_module_that_starts_a_thread_is_not_forked(tmp_path):
    source = """
        import concurrent.futures, toy
        timer, number, timeout = toy.clock, 1, 20
        pool, seen = concurrent.futures.ThreadPoolExecutor(1), set()
        pool.submit(int).result()
        def time_it(n):
            seen.add(n)
            pool.submit(toy.work, "a1").result()
            assert seen == {n}
        time_it.params = [1, 2]
    """
    suite(tmp_path, source)
    report = gate(tmp_path, code=0)
    assert (list(statuses(report).values()), report["notes"]) == (["compared"] * 2, [])


@pytest.mark.variation
def test_parameters_whose_reprs_differ_are_matched_by_place(tmp_path):
    source = """
        import os, toy
        timer, number = toy.clock, 1
        def time_it(value):
            toy.work("a1")
        time_it.params = [[toy.__file__, set("abcdef"), os.getpid() / 7]]
    """
    suite(tmp_path, source)
    assert list(statuses(gate(tmp_path, code=0)).values()) == ["compared"] * 3
