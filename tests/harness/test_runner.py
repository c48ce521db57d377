"""The runner on small, real asv benchmarks. They pin what the worker assumes of asv-runner."""

import itertools
import os
import re
import textwrap
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.measure.group import Group, Outcome, group_variants
from kernelgate.harness.measure.protocol import Effort
from kernelgate.harness.measure.runner import Runner
from kernelgate.harness.sources.asv.source import AsvSource
from kernelgate.harness.sources.base import Instance, Side
from kernelgate.harness.workflows.run import list_cases
from tests.support.processes import is_running
from tests.support.sampling import sample

EFFORT = Effort(turn_seconds=0.001, least_turns=4, most_turns=4, checks_pauses=False)

SUITE = """
import os, signal, subprocess, sys, time
from pathlib import Path

now = 0

class Op:
    params = [["small", "large"], VARIANTS]
    param_names = ["case", "variant"]
    timeout = 30
    number = 1
    kernelgate = {"shares_process": SHARES}

    def timer(self):
        return now

    def setup(self, case, variant):
        if variant == "absent":
            raise NotImplementedError("it isn't here")

    def time_it(self, case, variant):
        global now
        log = Path(__file__).with_name("log")
        with log.open("a") as file:
            print(os.getpid(), case, variant, file=file)
        processes = {line for line in log.read_text().splitlines() if f"{case} {variant}" in line}
        if case == "small":
            if variant == "crashes" or (variant == "crashes_late" and len(processes) > 2):
                print("last words", file=sys.stderr, flush=True)
                os.kill(os.getpid(), signal.SIGSEGV)
            if variant == "hangs":
                child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)"])
                log.with_name("child").write_text(str(child.pid))
                time.sleep(99)
            if variant == "raises":
                raise ValueError("wrong result")
            if variant == "exits":
                sys.exit(3)
        if variant == "prints":
            os.write(1, b'{"status": "ok", "batches": [666]}\\n\\xff' * 20000)
        now += len(variant)
        time.sleep(0.001)
"""


@pytest.fixture(autouse=True)
def _short_pilots(monkeypatch):
    monkeypatch.setattr("kernelgate.harness.measure.protocol.LONG_HORIZON", 0.001)


def make_suite(folder, source):
    (folder / "suites").mkdir(exist_ok=True)
    (folder / "suites" / "__init__.py").touch()
    (folder / "suites" / "one.py").write_text(textwrap.dedent(source))
    return Side(folder / "suites", (("PYTHONDONTWRITEBYTECODE", "1"),))


def groups_of(folder, *variants, shares=True, timeout=None):
    side = make_suite(folder, SUITE.replace("VARIANTS", repr(list(variants))).replace("SHARES", str(shares)))
    return group_variants(list_cases(AsvSource(timeout=timeout), side), side)


def measuring(groups, effort=EFFORT, rounds=3, on_round=id):
    return Runner(AsvSource(), effort, groups, 0).measure(groups, rounds, on_round)


def measure(groups):
    ended = (each for group in measuring(groups) for each in group.outcomes.items())
    return {tuple(instance.case.params.values()): outcome for instance, outcome in ended}


def calls(folder):
    return [line.split() for line in (folder / "suites" / "log").read_text().splitlines()]


@sample(("shares", "process_count"), [(True, 3), (False, 24)])
def test_variants_take_turns_in_random_order_in_fresh_processes(tmp_path, shares, process_count):
    outcomes = measure(groups_of(tmp_path, "a", "bb", "ccc", shares=shares))
    assert outcomes["large", "bb"].rounds == [[2] * 4] * 3
    processes = {pid for pid, _, _ in calls(tmp_path)}
    assert len(processes) == process_count
    order = [variant for variant, _ in itertools.groupby(variant for _, _, variant in calls(tmp_path))]
    assert len(order) > 2 * 3 * 4 * 2  # The variant changes at least twice in each of a case's 12 turns.
    assert len({tuple(order[first : first + 3]) for first in range(len(order) - 2)}) > 6
    assert not any(is_running(int(pid)) for pid in processes)
    groups = {(case, outcome.method.group_uid) for (case, _), outcome in outcomes.items()}
    assert len(groups) == len({uid for _, uid in groups}) == 2


@sample(
    ("variant", "reason"),
    [
        ("crashes", r"crashed \(Segmentation fault\); its last output: last words"),
        ("crashes_late", "crashed"),
        ("raises", "ValueError: wrong result"),
        ("exits", "exited with code 3"),
    ],
)
def test_a_failure_is_its_own_cases_alone(tmp_path, variant, reason):
    outcomes = measure(groups_of(tmp_path, "fine", variant))
    failed = outcomes.pop(("small", variant))
    assert (failed.status, failed.rounds) == ("failed", [])
    assert re.match(reason, failed.reason)
    assert [[len(samples) for samples in each.rounds] for each in outcomes.values()] == [[4, 4, 4]] * 3


def test_a_hang_times_out_and_leaves_no_process(tmp_path):
    outcomes = measure(groups_of(tmp_path, "fine", "hangs", timeout=5))
    assert outcomes["small", "hangs"].reason == "timed out after 5 s"
    assert len(outcomes["small", "fine"].rounds) == len(outcomes["large", "hangs"].rounds) == 3
    assert not is_running(int((tmp_path / "suites" / "child").read_text()))


def test_printing_corrupts_nothing_and_a_skip_keeps_its_reason(tmp_path):
    outcomes = measure(groups_of(tmp_path, "prints", "absent"))
    assert outcomes["small", "prints"].rounds == [[6] * 4] * 3
    assert outcomes["small", "absent"] == Outcome("skipped", "it isn't here")


@pytest.mark.variation
def test_parameters_are_matched_by_name_and_not_by_position(tmp_path):
    groups = groups_of(tmp_path, "a", "bb", "ccc")
    groups_of(tmp_path, "ccc", "a")
    outcomes = measure(groups)
    assert [outcomes["large", name].rounds[0][0] for name in ("a", "ccc")] == [1, 3]
    assert outcomes["large", "bb"].status == "skipped"


def test_a_time_benchmark_is_timed_by_asvs_rules(tmp_path):
    source = """
        import itertools
        ticks = itertools.count()
        class Op:
            def timer(self):
                return next(ticks) * 0.25
            def setup(self):
                self.is_fresh = True
            def time_it(self):
                assert self.is_fresh
                self.is_fresh = False
    """
    (case,) = list_cases(AsvSource(), side := make_suite(tmp_path, source))
    (outcome,) = measure(group_variants([case], side)).values()
    assert (case.unit, case.address.timeout, len(outcome.rounds)) == ("seconds", 60, 3)
    assert set(itertools.chain(*outcome.rounds)) == {0.25}


@pytest.mark.variation
def test_a_case_is_handed_over_before_later_batches_start(tmp_path):
    groups = groups_of(tmp_path, "a")
    open_before = len(list(Path("/proc/self/fd").iterdir()))
    ended = measuring(groups, replace(EFFORT, groups_a_round=1))
    assert next(ended).rounds == 3
    ended.close()
    assert {case for _, case, _ in calls(tmp_path)} == {"small"}
    assert not any(is_running(int(pid)) for pid, _, _ in calls(tmp_path))
    assert len(list(Path("/proc/self/fd").iterdir())) <= open_before


@pytest.mark.variation
def test_two_sides_run_in_their_own_processes(tmp_path):
    (first,) = groups_of(tmp_path, "a")[0].outcomes
    measure([Group([first, Instance(first.case, replace(first.side, name="head"))])])
    assert len({int(pid) for pid, _, _ in calls(tmp_path)} - {os.getpid()}) == 6


def test_suites_that_do_not_load_are_named(tmp_path):
    with pytest.raises(HarnessError, match="No module named 'nowhere'"):
        list_cases(AsvSource(), make_suite(tmp_path, "import nowhere"))


@sample(("steps", "kept"), [(5, [3]), (4, []), (7, [4, 3])])
def test_ctrl_c_hands_over_the_cases_with_three_rounds(tmp_path, steps, kept):
    counter, rounds = itertools.count(1), []

    def interrupt(group):
        if next(counter) == steps:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rounds.extend(group.rounds for group in measuring(groups_of(tmp_path, "a"), EFFORT, 9, interrupt))
    assert rounds == kept


@sample(("waits", "has_background"), [(True, False), (False, True)])
def test_an_executor_works_in_the_background_only_if_jobs_outlast_the_call(tmp_path, waits, has_background):
    source = f"""
        import concurrent.futures, threading
        pool, never = concurrent.futures.ThreadPoolExecutor(2), threading.Event()
        {waits} or pool.submit(never.wait)
        def time_it():
            pool.submit(sum, range(100_000)).result()
    """
    side = make_suite(tmp_path, source)
    (group,) = measuring(group_variants(list_cases(AsvSource(), side), side), rounds=1)
    assert [each.has_background for each in group.profiles.values()] == [has_background]


@pytest.mark.variation
def test_a_native_thread_that_runs_on_between_calls_is_background(tmp_path):
    source = """
        import ctypes
        libc, lock, thread = ctypes.CDLL(None), ctypes.c_int(), ctypes.c_ulong()
        libc.pthread_spin_init(ctypes.byref(lock), 0)
        libc.pthread_spin_lock(ctypes.byref(lock))
        libc.pthread_create(ctypes.byref(thread), None, libc.pthread_spin_lock, ctypes.byref(lock))
        def time_it():
            sum(range(100_000))
    """
    side = make_suite(tmp_path, source)
    (group,) = measuring(group_variants(list_cases(AsvSource(), side), side), rounds=1)
    assert [each.has_background for each in group.profiles.values()] == [True]


def test_a_stretch_leaves_out_the_batches_past_its_limit(tmp_path):
    side, source = make_suite(tmp_path, "import time\ndef time_it(): time.sleep(0.002)"), AsvSource()
    instance = Instance(*list_cases(source, side), side)
    with closing(source.loader(0)) as loader, loader.load([instance]) as loaded:
        assert [each.calls for each in loaded[instance].run([2, 3], None, 0, limit=0.001).batches] == [2]
