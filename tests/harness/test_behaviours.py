"""Quick versions of the catalogue in calibration/, on a simulated clock. The truth is a long plain loop."""

import itertools
import statistics
from pathlib import Path
from types import SimpleNamespace

import pytest

from kernelgate.analysis import stopping
from kernelgate.analysis.ranking import paired_entries, rank
from kernelgate.analysis.rules import Rules
from kernelgate.harness.measure import comparison, runner
from kernelgate.harness.measure.group import Group, group_variants
from kernelgate.harness.measure.pilot import Pilot
from kernelgate.harness.measure.protocol import Profile, schedule_for
from kernelgate.harness.sources.base import Batch, Case, Demands, DropoutError, Instance, Side
from kernelgate.harness.workflows.run import EFFORTS, ROUNDS
from tests.support.sampling import sample
from tests.support.simulated_source import Machine, Process, SimulatedSource

MS = 0.001
BASE, HEAD = Side(Path(), name="base"), Side(Path(), name="head")


def flushing(call, period, flush):
    return lambda p: call + (flush if p.changed and p.calls % period == 0 else 0)


def cached(keys, size_on_base, size_on_head, *, is_random=False):
    def call(p):
        key = p.rng.randrange(keys) if is_random else p.calls % keys
        is_hit = p.kept.pop(key, False)
        p.kept[key] = True
        if len(p.kept) > (size_on_head if p.changed else size_on_base):
            del p.kept[next(iter(p.kept))]
        return 0.05 * MS if is_hit else 0.25 * MS

    return call


def growing(scans_on_head):
    def call(p):
        p.kept[p.calls] = True
        return p.calls * 0.001 * MS * (scans_on_head if p.changed else 1)

    return call


def polling_thread(p):
    """Takes the interpreter's lock for 5 ms, after the benchmark has had it for 5."""
    p.has_background = p.changed
    return 0.1 * MS + (5 * MS if p.changed and p.unbroken % (10 * MS) > 5 * MS else 0)


def expiring(p):
    """A cache that must be filled again 10 ms after it was, whether or not any call came."""
    if p.changed and p.machine.now > p.kept.get("expiry", 0):
        p.kept["expiry"] = p.machine.now + 20 * MS
        return 10 * MS
    return 0.1 * MS


def slower_consumer(p):
    """A queue of 40 takes the first calls at the producer's speed."""
    p.has_background = True
    return 3 * MS if p.changed and p.calls > 60 else MS


def rate_limited(call, rate, burst):
    """A token bucket, which goes on filling during a pause."""

    def limited(p):
        tokens = min(p.kept.get("tokens", burst) + (p.machine.now - p.kept.get("at", 0)) * rate, burst)
        wait = max(1 - tokens, 0) / rate if p.changed else 0
        p.kept.update(tokens=max(tokens - 1, 0), at=p.machine.now + wait)
        p.has_slept |= wait > 0
        return call + wait / p.machine.pace

    return limited


BEHAVIOURS = {
    "unchanged": lambda p: MS,
    "more work": lambda p: MS * (1.5 if p.changed else 1),
    "flush in 8": flushing(MS, 8, 8 * MS),
    "flush in 8 slow calls": flushing(20 * MS, 8, 160 * MS),
    "small flush in 10 slow calls": flushing(10 * MS, 10, 9 * MS),
    "flush in 60": flushing(0.2 * MS, 60, 12 * MS),
    "flush in 500": flushing(0.05 * MS, 500, 25 * MS),
    "batched": lambda p: 0.2 * MS + (40 * MS * (p.calls % 50 == 0) if p.changed else 0.8 * MS),
    "retries": lambda p: 10 * MS if p.changed and p.rng.random() < 0.05 else 0.5 * MS,
    "random sizes": lambda p: 0.1 * MS * p.rng.lognormvariate(0, 0.7),
    "lazy table": lambda p: 200 * MS if p.changed and p.calls == 1 else MS,
    "late compile": lambda p: 0.3 * MS if p.changed and p.calls < 100 else 0.1 * MS,
    "lost cache": cached(1000, 1000, 0),
    "gained cache": cached(1000, 0, 1000),
    "lost small cache": cached(10, 10, 0),
    "cache too small": cached(200, 256, 128),
    "halved cache": cached(200, 200, 100, is_random=True),
    "expires": expiring,
    "grows": growing(1),
    "grows faster": growing(2),
    "cold after a pause": lambda p: MS * ((0.2 if p.changed else 0.1) + (0.3 if p.unbroken < 4 * MS else 0)),
    "cold beside a slow side": lambda p: MS * (12 if p.changed else 2.28 if p.unbroken < 5 * MS else 2),
    "idle connection": lambda p: 40 * MS if p.changed and p.idle > 10 * MS else 20 * MS,
    "polling thread": polling_thread,
    "rate limit": rate_limited(0.15 * MS, 4000, 100),
    "rate limit with a large burst": rate_limited(0.15 * MS, 2000, 2000),
    "slower consumer": slower_consumer,
    "device queue": lambda p: 0.02 * MS + (16 * MS * (2 if p.changed else 1) if p.calls % 16 == 0 else 0),
}


@pytest.fixture
def source(monkeypatch):
    """Budgets are spent on its clock too."""
    made = SimulatedSource()
    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=lambda: made.machine.now))
    monkeypatch.setattr(comparison.secrets, "randbits", lambda bits, seeds=itertools.count(): next(seeds))  # noqa: B008
    return made


def plain_loop(behaviour):
    def seconds(changed):
        process = Process(Machine(), behaviour, changed)
        return sum([process.call() for _ in range(24_000)][12_000:])

    return seconds(True) / seconds(False)


def case_of(name, behaviour, **params):
    return Case(benchmark=f"s.{name}", suite="s", address=behaviour, params=params)


def compare(source, behaviours, budget=60, in_doubt=None):
    cases = itertools.starmap(case_of, behaviours.items())
    plan = comparison.Plan([Group([Instance(case, BASE), Instance(case, HEAD)]) for case in cases])
    paired = comparison.PairedComparison(source, plan, Rules(), budget)
    paired.run(lambda share, text: None, in_doubt)
    return paired


@pytest.mark.parametrize(("others", "status"), [(2, "compared"), (200, "unmeasured")])
def test_a_regression_among_the_reached_cases_ends_the_gate_unless_the_others_are_brief(
    source, others, status
):
    cases = [case_of(f"same{at}", lambda p: 1e-3) for at in range(others)]
    cases.append(slower := case_of("slower", lambda p: 1.1e-3 if p.changed else 1e-3))
    groups = [Group([Instance(case, BASE), Instance(case, HEAD)]) for case in cases]
    paired = comparison.PairedComparison(source, comparison.Plan(groups, reached={slower.name}), Rules(), 240)
    paired.run(lambda share, text: None)
    judgement = paired.judgement()
    assert judgement.verdict == "regression"
    assert {case.status for case in judgement.cases if not case.is_reached} == {status}


@sample("name", BEHAVIOURS, kept=12)
def test_the_gate_agrees_with_a_plain_loop(source, name):
    truth = plain_loop(BEHAVIOURS[name])
    judgement = compare(source, {name: BEHAVIOURS[name]}, budget=240).judgement()
    assert judgement.verdict == ("regression" if truth > 1.03 else "pass")
    assert judgement.checks[0].ratio.ratio == pytest.approx(truth, rel=0.1)


@pytest.mark.variation
@pytest.mark.parametrize("name", BEHAVIOURS)
def test_run_agrees_with_a_plain_loop(source, name):
    truth = plain_loop(BEHAVIOURS[name])
    groups = group_variants(
        [case_of(name, BEHAVIOURS[name], variant=each) for each in ("base", "head")], BASE
    )
    (group,) = runner.Runner(source, EFFORTS["full"], groups, 1).measure(groups, ROUNDS["full"], id)
    (case,) = rank(paired_entries(group.measurements()), baseline="head").cases
    assert set(case.board.unbeaten) == (
        {"base"} if truth > 1.03 else {"head"} if truth < 0.97 else {"base", "head"}
    )
    assert case.speedups["base"].ratio == pytest.approx(truth, rel=0.1)


@pytest.mark.variation
def test_a_nightlys_pair_agrees_with_a_plain_loop_on_a_whole_suite_and_a_noisy_machine(source):
    source.machine.slow_share = 0.2
    # These follow the clock, so a slower core changes their true ratios.
    timed = ("expires", "polling thread", "rate limit")
    behaviours = {name: each for name, each in BEHAVIOURS.items() if not name.startswith(timed)}
    judgement = compare(source, behaviours, 1800, stopping.unclear_cases).judgement()
    found = {check.name[2:]: check.ratio.ratio for check in judgement.overall("case")}
    assert found == pytest.approx({name: plain_loop(each) for name, each in behaviours.items()}, rel=0.15)


@pytest.mark.parametrize(("name", "is_steady"), [("grows", False), ("lost cache", True), ("retries", True)])
def test_both_sides_make_the_same_calls_and_an_unsteady_case_is_marked(source, name, is_steady):
    paired = compare(source, {name: BEHAVIOURS[name]})
    rounds = [{each.calls for each in loaded.values()} for loaded in source.processes[1:]]
    assert {len(counts) for counts in rounds} == {1}
    assert (len(set.union(*rounds)) > 1) == is_steady
    assert [each.method.is_steady for side in ("base", "head") for each in paired.measurements(side)] == [
        is_steady
    ] * 2


@pytest.mark.variation
def test_one_case_in_500_is_named_within_the_default_budget(source):
    behaviours = {f"n{at}": lambda p: 2 * MS for at in range(499)} | {
        "slow": lambda p: (4 if p.changed else 2) * MS
    }
    source.machine.slow_share = 0.2
    paired = compare(source, behaviours, budget=240)
    assert [check.name for check in paired.judgement().gated("regression")] == ["s.slow"]
    assert paired.seconds <= 240


@pytest.mark.variation
def test_turns_that_the_machine_disturbed_are_left_out_with_no_bias(source, monkeypatch):
    def ratios(behaviour):
        paired = compare(source, {"it": behaviour}, 30, lambda judgement: {"s.it"})
        (base,), (head,) = map(paired.measurements, ("base", "head"))
        return [new / old for old, new in zip(base.round_values, head.round_values, strict=True)]

    source.machine.slow_share = 0.3
    assert statistics.fmean(ratios(flushing(2 * MS, 4, MS))) == pytest.approx(1.125, abs=0.015)
    spread = statistics.stdev(ratios(lambda p: 2 * MS))
    monkeypatch.setattr(
        "kernelgate.harness.measure.round.undisturbed_turns", lambda sides: list(range(len(sides[0])))
    )
    assert spread < statistics.stdev(ratios(lambda p: 2 * MS)) / 2


def test_a_declared_warm_up_does_not_hold_up_a_far_slower_side(source, monkeypatch):
    monkeypatch.setattr(Process, "demands", Demands(warm_up_seconds=0.1))
    paired = compare(source, {"it": lambda p: 10 * MS if p.changed else 0.01 * MS}, budget=15)
    assert paired.judgement().verdict == "regression"


def test_counted_calls_come_with_no_pause_and_keep_to_their_time(source, monkeypatch):
    monkeypatch.setattr(Process, "demands", Demands(most_calls=100, most_seconds=0.4))
    paired = compare(source, {"it": lambda p: 10 * MS * (2 if p.changed and p.unbroken else 1)})
    assert paired.judgement().checks[0].ratio.ratio == pytest.approx(2)
    assert all(40 <= each.calls <= 41 for loaded in source.processes[1:] for each in loaded.values())


def test_a_cost_that_steps_up_a_thousandfold_does_not_hold_up_the_pilot(source):
    process = Process(source.machine, lambda p: 10 * MS if p.calls > 30_000 else 0.01 * MS, False)
    assert Pilot(process).watch(1, 4).call_seconds == pytest.approx(10 * MS)
    assert source.machine.now < 10


def test_sides_that_run_apart_make_the_same_calls(source):
    def holds_a_port(p):
        if len(latest := source.processes[-1]) > 1:
            raise DropoutError(next(iter(latest)), "failed", "the port is in use")
        return p.rng.expovariate(1 / MS) * (2 if p.changed else 1)

    assert compare(source, {"it": holds_a_port}).judgement().verdict == "regression"
    calls = [each.calls for loaded in source.processes[3:] if len(loaded) == 1 for each in loaded.values()]
    assert calls[::2] == calls[1::2]
    assert len(set(calls)) > 1


@pytest.mark.parametrize(
    ("base", "head", "declared"),
    [
        ((0.02, 0, 0.02), (0.02, 3000, 5), 0),
        ((0.02, 10_000, 1), (0.02, 10_000, 3), 0),
        ((0.02, 3000, 5), (0.06, 0, 0.06), 0),
        ((1, 0, 1), (0.02, 10_000, 5), 0),
        ((0.1, 0, 0.1), (0.1, 15_000, 1), 2),
    ],
    ids=["on the head", "on both", "on the base", "past what the base can afford", "in a declared warm-up"],
)
def test_rounds_reach_the_cost_after_a_step(source, monkeypatch, base, head, declared):
    def stepping(p):
        early, calls, late = head if p.changed else base
        return (early if p.calls < calls else late) * MS

    monkeypatch.setattr(Process, "demands", Demands(warm_up_seconds=declared))
    judgement = compare(source, {"it": stepping}, budget=240).judgement()
    assert judgement.checks[0].ratio.ratio == pytest.approx(head[-1] / base[-1], rel=0.01)


@sample("size", [0.7, 1.25, 1.5, 1.9])
def test_a_small_step_is_seen_wherever_it_lies_within_the_horizon(source, size):
    for calls in range(50, 4200, 170):
        paired = compare(
            source, {"it": lambda p, at=calls: 0.2 * MS * (size if p.changed and p.calls > at else 1)}
        )
        assert paired.judgement().checks[0].ratio.ratio == pytest.approx(size, rel=0.01), calls


@pytest.mark.variation
def test_a_rate_limit_is_seen_though_a_slow_core_hides_it_at_times(source):
    source.machine.slow_share = 0.3
    for _ in range(12):
        judgement = compare(source, {"it": rate_limited(0.15 * MS, 3400, 100)}).judgement()
        assert judgement.checks[0].ratio.ratio > 1.3


def test_a_late_excursion_of_a_threaded_case_does_not_lengthen_its_warm_up(source):
    def wavering(p):
        p.has_background = True
        return 0.2 * MS * (2 if 1300 < p.calls < 2000 else 1)

    assert Pilot(Process(source.machine, wavering, False)).watch(2, 4).warm_up < 50


def test_one_stall_does_not_outweigh_the_other_rounds(source):
    def stalls_once(p):
        return MS + (40 * MS if p.changed and len(source.processes) == 2 and p.calls == 11 else 0)

    (head,) = compare(source, {"it": stalls_once}).measurements("head")
    assert 1.05 * MS < head.round_values[0] < 1.5 * MS


def test_a_full_run_of_many_cases_sees_a_step_after_half_a_second(source):
    def spills(p):
        return MS * (1.5 if p.changed and p.calls > 500 else 1)

    cases = [case_of(f"n{at}", spills, variant=each) for at in range(30) for each in ("base", "head")]
    groups = group_variants(cases, BASE)
    (group,) = runner.Runner(source, EFFORTS["full"], groups, 1).measure(groups[:1], 3, id)
    assert [each.value for each in group.measurements()] == pytest.approx([MS, 1.5 * MS])


@pytest.mark.parametrize(("timed", "calls"), [(0.005 * MS, 64), (0.2 * MS, 8)])
def test_a_short_call_between_long_setups_gets_longer_turns(timed, calls):
    profile = Profile(Demands(), [Batch(100, 100 * timed, 25 * MS, (1, 1))])
    assert schedule_for([profile], comparison.EFFORT).calls == calls
