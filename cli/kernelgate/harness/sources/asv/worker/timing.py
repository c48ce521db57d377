"""Makes a timing benchmark's calls as asv defines them, and reads what the benchmark declares of them.

To the harness, a call is one of asv's samples: `number` runs of the function, or one if none is declared.
Unlike asv, it leaves the garbage collector on, since a program pays for that too.
"""

from __future__ import annotations

import functools
import itertools
import math
import platform
import statistics
from typing import TYPE_CHECKING, Any

from ...in_worker.loops import NO_OBSERVER, Loop, Stopwatch, follows_the_core

if TYPE_CHECKING:
    Message = dict[str, Any]

_JIT_WARM_UP_SECONDS = {"PyPy": 1.0, "GraalVM": 5.0}  # asv's own defaults.


def declared(benchmark: Any, name: str) -> Any:
    """From the function, its class or its module, as asv looks it up."""
    values = (getattr(source, name, None) for source in benchmark._attr_sources)
    return next((value for value in values if value is not None), None)


def metric_of(benchmark: Any) -> str:
    from asv_runner.benchmarks.track import TrackBenchmark

    if hasattr(benchmark, "benchmark_timing"):
        return "time"
    if isinstance(benchmark, TrackBenchmark):
        return "device" if hasattr(benchmark, "beside") and benchmark.unit == "seconds" else "tracked"
    return "memory" if benchmark.unit == "bytes" else "tracked"


def is_repeated(benchmark: Any) -> bool:
    metric = metric_of(benchmark)
    return metric == "device" or (metric == "time" and _demands(benchmark)["most_calls"] != 1)


def has_default_count(benchmark: Any) -> bool:
    """Whether asv makes a fixed number of its calls, though the benchmark does not declare how many."""
    is_sized = metric_of(benchmark) == "time" and (benchmark.number > 0 or bool(benchmark._setups))
    return is_sized and bool(benchmark.repeat == 0 == benchmark.warmup_time)


def keep_to_default_count(benchmark: Any) -> None:
    benchmark.repeat = (1, 5, 10) if benchmark.rounds > 1 else (1, 10, 20)


def loop_for(benchmark: Any) -> Loop | None:
    """None for a benchmark that returns one value. Its setup has run, which may declare attributes."""
    metric = metric_of(benchmark)
    if metric == "device":
        return _DeviceLoop(benchmark)
    if metric != "time":
        return None
    return _FunctionLoop(benchmark) if hasattr(benchmark, "timer") else _RawLoop(benchmark)


def _demands(benchmark: Any) -> Message:
    repeat, warm_up = benchmark.repeat, benchmark.warmup_time
    try:
        least, most, seconds = repeat
    except (TypeError, ValueError):
        least, most, seconds = repeat, repeat, None
    # With these three declared, asv makes a known number of calls, and the benchmark may bear no more.
    is_counted = warm_up == 0 and int(most) > 0 and (benchmark.number > 0 or bool(benchmark._setups))
    if warm_up < 0:
        warm_up = _JIT_WARM_UP_SECONDS.get(platform.python_implementation(), 0)
    number = max(benchmark.number, 1)
    return {
        "warm_up_seconds": float(warm_up),
        "turn_seconds": 0 if benchmark.number else float(declared(benchmark, "sample_time") or 0),
        "least_calls": max(int(least), math.ceil((declared(benchmark, "min_run_count") or 1) / number)),
        "most_calls": int(most) if is_counted else None,
        "most_seconds": seconds and float(seconds),
        "repetitions": number,
    }


class _FunctionLoop(Loop):
    """A `time_` benchmark."""

    def __init__(self, benchmark: Any) -> None:
        super().__init__(_demands(benchmark))
        params = benchmark._build_params()
        # What asv times drops the function's result.
        call, timed = functools.partial(benchmark.func, *params), benchmark._param_bound_func(*params)
        self._benchmark, self._stopwatch = benchmark, Stopwatch(call, benchmark.timer, timed)
        self._follows_the_core = follows_the_core(benchmark.timer)

    def _begin(self) -> None:
        if not self._benchmark._setups and not self._benchmark.number:
            self._benchmark.redo_setup()  # asv runs a lone teardown between samples, which it sizes itself.

    def _observed_batch(self, calls: int, observer: Any) -> None:
        self._batch(calls, observer)

    def _batch(self, calls: int, observer: Any = NO_OBSERVER) -> tuple[float, float]:
        benchmark, number = self._benchmark, self.demands["repetitions"]
        if benchmark._setups:
            parts, size = calls * number, 1
        elif benchmark._teardowns and benchmark.number:
            parts, size = calls, number
        else:
            with observer:
                total, off_core = self._stopwatch.time(calls * number)
            return total / number, off_core / number
        total = off_core = 0.0
        for _ in itertools.repeat(None, parts):
            benchmark.redo_setup()
            with observer:
                seconds, away = self._stopwatch.time(size)
            total, off_core = total + seconds, off_core + away
        return total / number, off_core / number


class _RawLoop(Loop):
    """A `timeraw_` benchmark: each call is a new interpreter, which times itself."""

    def __init__(self, benchmark: Any) -> None:
        super().__init__(_demands(benchmark))
        self.child_timer = benchmark._get_timer(*benchmark._build_params())

    def _batch(self, calls: int) -> tuple[float, float]:
        number = self.demands["repetitions"]
        return sum(self.child_timer.timeit(number) for _ in range(calls)) / number, 0


class _DeviceLoop(Loop):
    """A `track_` benchmark that reads a device's clock. Its `one_call` names a method that reads it once."""

    _follows_the_core = False

    def __init__(self, benchmark: Any) -> None:
        super().__init__({})
        name = getattr(benchmark, "one_call", None)
        method = getattr(benchmark.func.__self__, name) if name else benchmark.func
        self._call = functools.partial(method, *benchmark._build_params())

    def _batch(self, calls: int) -> tuple[float, float]:
        values = (self._call() for _ in range(calls))
        return sum(
            statistics.fmean(each["samples"]) if isinstance(each, dict) else each for each in values
        ), 0
