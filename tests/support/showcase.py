"""Made-up results that give every page of the dashboard something to show."""

from datetime import datetime, timedelta

import numpy as np

from kernelgate.analysis.cases import pair_cases
from kernelgate.analysis.evidence import paired
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import judge
from kernelgate.cli.gating import record_of
from kernelgate.reports.comparisons.report import Comparison
from kernelgate.store.commits import describe_commits
from kernelgate.store.gates import save_gate
from kernelgate.store.records import Commit
from kernelgate.store.writing import Writer
from tests.support.histories import store_nights
from tests.support.results import NOISE, contest, measured, store, writable

HOSTILE = "*x* <b>y</b> :red[z] $1$ www.example.test :smile: <img src=//example.test/a> %{x} a|b"

RESULTS = contest(
    big={"slow": 8e-3, "a": [1e-3, 1.1e-3, 1e-3, 1e-3, 1.05e-3, 0.9e-3], "b": 2e-3, "c": "skipped"},
    small={"slow": 2e-6, "a": 1e-6, "b": 1e-6, "c": "failed"},
)


def store_history(db, subject="Slow two cases", url="https://example.test/commit/c020", **changes):
    """Forty nights. At c020, n=0 gets 30% slower and n=1 20%; n=2 is 50% slower for a while."""
    values = 1e-3 * np.exp(np.random.default_rng(1).normal(0, 0.003, (12, 40)))
    values[:2, 20:] *= [[1.3], [1.2]]
    values[2, 8:30] *= 1.5
    store_nights(db, values, lambda night: {"started_at": datetime(2025, 1, 1) + timedelta(night)}, **changes)
    with writable(db) as database, Writer(database).transaction() as batch:
        describe_commits(batch, "kernelgate", [Commit("c020", subject=subject, url=url)])
    return values


def save_comparison(db, base, head, before, after):
    cases = pair_cases(before, after, Rules())
    comparison = Comparison(judge(cases, paired(cases), Rules()), Rules(), base, head, "command")
    with writable(db) as database:
        save_gate(database, *record_of(comparison))


def store_gate(db, name="big", *, kind="gate", slowdown=2):
    """One case of two is slower."""
    jitter = np.exp(np.random.default_rng(2).normal(0, 0.005, (2, 2, 20)))
    sides = [
        [
            measured(case, "auto", list(time * jitter[side, at]))
            for at, (case, time) in enumerate(times.items())
        ]
        for side, times in enumerate(({name: 1e-3, "small": 1e-6}, {name: slowdown * 1e-3, "small": 1e-6}))
    ]
    base, head = (
        store(db, side, kind=kind, tier="gate", commit=commit)
        for side, commit in zip(sides, ("ba5e", "4ead"), strict=True)
    )
    save_comparison(db, base, head, *sides)
    return base, head


def store_peers(db, name="stream", peer="blas"):
    """Under 100 GB/s and 1,000 GFLOP/s, ours reaches 50% and 20%. A third case is in cache."""

    def both_clocks(suite, case, variant, time, **facts):
        times, benchmark = [time] * len(NOISE), f"{suite}.Op.time_call"
        return [
            measured(case, variant, times, benchmark, **facts),
            measured(case, variant, times, f"{suite}.Op.track_device_time", beside=benchmark, **facts),
        ]

    stream = {"bytes": 10**9, "flops": 10**8, "footprint": 10**9}
    dense = {"bytes": 10**6, "flops": 10**9, "footprint": 10**6}
    rows = [
        *both_clocks("ceilings", "copy", "kernel", 1e-2, bytes=10**9, flops=0, footprint=10**9),
        *both_clocks("ceilings", "fma", "kernel", 1e-3, bytes=0, flops=10**9, footprint=0),
        *both_clocks("one", name, "auto", 2e-2, **stream),
        *both_clocks("one", name, peer, 8e-2, peer=True, **stream),
        *both_clocks("one", name, "torch_graph", 1e-2, peer=True, **stream),
        *both_clocks("one", "cached", "auto", 1e-6, bytes=10**6, flops=10**5, footprint=500),
        *both_clocks("two", "dense", "auto", 5e-3, **dense),
        *both_clocks("two", "dense", peer, 5e-3, peer=True, **dense),
    ]
    return store(db, rows, kind="peers")
