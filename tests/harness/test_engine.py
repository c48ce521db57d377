"""The engine on small, real asv benchmarks. They pin what the worker assumes of asv-runner."""

import itertools
import os
import re
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from kernelgate.harness import catalog, engine
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.worker import Side
from tests.support.processes import is_running

EFFORT = engine.Effort(rounds=3, turns=4, turn_seconds=0.001)

SUITE = """
import os, signal, subprocess, sys, time
from pathlib import Path

class Op:
    params = [["small", "large"], VARIANTS]
    param_names = ["case", "variant"]
    timeout = 30

    def setup(self, case, variant):
        if variant == "absent":
            raise NotImplementedError("it isn't here")

    def track_it(self, case, variant):
        log = Path(__file__).with_name("log")
        with log.open("a") as file:
            print(os.getpid(), case, variant, file=file)
        calls = log.read_text().count(f"{case} {variant}")
        if case == "small":
            if variant == "crashes" or (variant == "crashes_late" and calls > 6):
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
            os.write(1, b'{"status": "ok", "samples": [666]}\\n\\xff' * 20000)
        return {"samples": [len(variant), os.getpid()], "number": 1}
"""


def make_suite(folder, source):
    (folder / "suites").mkdir(exist_ok=True)
    (folder / "suites" / "__init__.py").touch()
    (folder / "suites" / "one.py").write_text(textwrap.dedent(source))
    return Side(folder / "suites", (("PYTHONDONTWRITEBYTECODE", "1"),))


def entries_of(folder, *variants):
    return catalog.discover(make_suite(folder, SUITE.replace("VARIANTS", repr(list(variants)))))


def contests_of(entries):
    return [[entry.contender for entry in case] for case in catalog.group_by_case(entries)]


def measure(entries, effort=EFFORT, seed=0):
    ended = engine.measure(contests_of(entries), effort, seed, lambda contest: None)
    outcomes = {contender: outcome for each in ended for contender, outcome in each.items()}
    return {tuple(entry.params.values()): outcomes[entry.contender] for entry in entries}


def calls(folder):
    return [line.split() for line in (folder / "suites" / "log").read_text().splitlines()]


def test_variants_take_turns_in_random_order_in_fresh_processes(tmp_path):
    outcomes = measure(entries_of(tmp_path, "a", "bb", "ccc"))
    assert [samples[::2] for samples in outcomes["large", "bb"].rounds] == [[2] * 4] * 3
    processes = [samples[1] for samples in outcomes["small", "a"].rounds]
    assert len(set(processes)) == 3
    assert [samples[1] for samples in outcomes["small", "ccc"].rounds] == processes
    order = [variant for _, _, variant in calls(tmp_path)]
    turns = [tuple(order[first : first + 3]) for first in range(0, len(order), 3)]
    assert all(sorted(turn) == ["a", "bb", "ccc"] for turn in turns)
    assert len(set(turns)) > 3
    assert not any(is_running(int(pid)) for pid in processes)


@pytest.mark.parametrize(
    ("variant", "reason"),
    [
        ("crashes", r"crashed \(Segmentation fault\); its last output: last words"),
        ("crashes_late", "crashed"),
        ("raises", "ValueError: wrong result"),
        ("exits", "exited with code 3"),
    ],
)
def test_a_failure_is_its_own_cases_alone(tmp_path, variant, reason):
    outcomes = measure(entries_of(tmp_path, "fine", variant))
    failed = outcomes.pop(("small", variant))
    assert (failed.status, failed.rounds) == ("failed", [])
    assert re.match(reason, failed.reason)
    assert [[len(samples) for samples in each.rounds] for each in outcomes.values()] == [[8, 8, 8]] * 3


def test_a_hang_times_out_and_leaves_no_process(tmp_path):
    entries = entries_of(tmp_path, "fine", "hangs")
    entries[1] = replace(entries[1], contender=replace(entries[1].contender, timeout=5))
    outcomes = measure(entries)
    assert outcomes["small", "hangs"].reason == "timed out after 5 s"
    assert len(outcomes["small", "fine"].rounds) == len(outcomes["large", "hangs"].rounds) == 3
    assert not is_running(int((tmp_path / "suites" / "child").read_text()))


def test_printing_corrupts_nothing_and_a_skip_keeps_its_reason(tmp_path):
    outcomes = measure(entries_of(tmp_path, "prints", "absent"))
    assert [samples[::2] for samples in outcomes["small", "prints"].rounds] == [[6] * 4] * 3
    assert outcomes["small", "absent"] == engine.Outcome("skipped", "it isn't here")


def test_parameters_are_matched_by_name_and_not_by_position(tmp_path):
    entries = entries_of(tmp_path, "a", "bb", "ccc")
    entries_of(tmp_path, "ccc", "a")
    outcomes = measure(entries)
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
    (entry,) = catalog.discover(make_suite(tmp_path, source))
    (outcome,) = measure([entry]).values()
    assert (entry.unit, entry.contender.timeout, len(outcome.rounds)) == ("seconds", 60, 3)
    assert set(itertools.chain(*outcome.rounds)) == {0.25}


def test_a_case_is_handed_over_before_later_batches_start(tmp_path):
    contests = contests_of(entries_of(tmp_path, "a"))
    open_before = len(list(Path("/proc/self/fd").iterdir()))
    ended = engine.measure(contests, replace(EFFORT, batch_size=1), 0, lambda contest: None)
    assert [len(outcome.rounds) for outcome in next(ended).values()] == [3]
    ended.close()
    assert {case for _, case, _ in calls(tmp_path)} == {"small"}
    assert not any(is_running(int(pid)) for pid, _, _ in calls(tmp_path))
    assert len(list(Path("/proc/self/fd").iterdir())) <= open_before


def test_two_sides_run_in_their_own_processes(tmp_path):
    (first, _) = entries_of(tmp_path, "a")
    other = replace(first.contender, side=replace(first.contender.side, environment=(("SIDE", "head"),)))
    (outcomes,) = engine.measure([[first.contender, other]], EFFORT, 0, lambda contest: None)
    processes = {samples[1] for outcome in outcomes.values() for samples in outcome.rounds}
    assert len(processes - {os.getpid()}) == 6


def test_suites_that_do_not_load_are_named(tmp_path):
    with pytest.raises(HarnessError, match="No module named 'nowhere'"):
        catalog.discover(make_suite(tmp_path, "import nowhere"))


@pytest.mark.parametrize(("steps", "kept"), [(4, []), (5, [3]), (7, [4, 3])])
def test_ctrl_c_hands_over_the_cases_with_three_rounds(tmp_path, steps, kept):
    counter, rounds = itertools.count(1), []

    def interrupt(contest):
        if next(counter) == steps:
            raise KeyboardInterrupt

    ended = engine.measure(contests_of(entries_of(tmp_path, "a")), replace(EFFORT, rounds=9), 0, interrupt)
    with pytest.raises(KeyboardInterrupt):
        rounds.extend(len(outcome.rounds) for outcomes in ended for outcome in outcomes.values())
    assert rounds == kept
