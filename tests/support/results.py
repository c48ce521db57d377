"""Made-up runs and measurements."""

import functools
import hashlib
import itertools
from datetime import datetime, timedelta

from kernelgate.store.database import Database
from kernelgate.store.facts import CaseFacts
from kernelgate.store.records import Described, Measurement, Method, Run, RunKind
from kernelgate.store.writing import Writer

CPU = Described("Some CPU", {"kind": "cpu", "runtime": "PoCL", "driver": "3.1", "cache_bytes": 1000})
GPU = Described("Some GPU", {"kind": "gpu", "runtime": "CUDA", "driver": "580", "cache_bytes": 1000})
NOISE = (1.0, 1.2, 0.85, 1.05, 1.0, 0.9)

_serial = itertools.count(1)


def make_run(**changes):
    """Each is later than the one before."""
    number = next(_serial)
    started = datetime(2026, 1, 1) + timedelta(minutes=number)
    fields = {
        "uid": f"{number:08x}".ljust(32, "0"),
        "project": "kernelgate",
        "commit": "c0ffee",
        "dirty": False,
        "machine": Described("box", {"cores": 2}),
        "device": CPU,
        "environment": Described("py3.11", {"numpy": "2"}),
        "kind": "run",
        "tier": "full",
        "seed": 1,
        "started_at": started,
        "finished_at": started,
    }
    fields |= changes
    return Run(**fields | {"kind": RunKind(fields["kind"])})


def measured(case, variant, time, benchmark="suite.Op.time_call", **facts):
    """`time` is a value for each round, one value under shared noise, or a status with no time."""
    outcome = {"status": time, "reason": f"it {time}"}
    if not isinstance(time, str):
        values = time if isinstance(time, list | tuple) else [time * factor for factor in NOISE]
        group = hashlib.sha256(ascii((benchmark, case)).encode()).hexdigest()[:16]
        outcome = {"rounds": [[value, value * 1.5, value / 2] for value in values], "method": Method(group)}
    params = {"case": case, "variant": variant}
    facts = CaseFacts.from_json({"baseline": "slow", **facts})
    return timed(benchmark, params=params, facts=facts, **outcome)


def timed(benchmark, **fields):
    """Its metric follows from its name."""
    function = benchmark.rpartition(".")[2]
    metric = "device" if function == "track_device_time" else "tracked" if "track_" in function else "time"
    usual = {"version": "1", "unit": "seconds", "metric": metric, "direction": int(metric != "tracked")}
    suite = benchmark.partition(".")[0]
    return Measurement(**{"benchmark": benchmark, "suite": suite, "status": "ok", **usual, **fields})


def contest(benchmark="suite.Op.time_call", **cases):
    return [
        measured(case, name, time, benchmark) for case, row in cases.items() for name, time in row.items()
    ]


@functools.lru_cache(maxsize=1)
def writable(path):
    """Opened again for each use, but with the SQL that it has compiled."""
    return Database(str(path), writable=True)


def store(path, measurements, **changes):
    run = make_run(**changes)
    with writable(path) as database:
        Writer(database).save(run, measurements)
    return run
