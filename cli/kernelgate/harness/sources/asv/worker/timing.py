"""Makes a timing benchmark's calls as asv defines them, and reads what the benchmark declares of them.

To the harness, a call is one of asv's samples: `number` runs of the function, or one if none is declared.
Unlike asv, it leaves the garbage collector on, since a program pays for that too.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import os
import platform
import resource
import statistics
import time
from pathlib import Path
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from . import coroutines

if TYPE_CHECKING:
    from collections.abc import Callable

    Message = dict[str, Any]

_JIT_WARM_UP_SECONDS = {"PyPy": 1.0, "GraalVM": 5.0}  # asv's own defaults.
_CORE_FIELD = 36  # `processor` in proc_pid_stat(5), counted from `state`.
# Other threads count as idle while they use less than this share of the time.
_IDLE_SHARE = 0.01
_NO_OBSERVER = contextlib.nullcontext()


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


class Loop:
    """The calls of one loaded benchmark."""

    _follows_the_core = True
    """False for a clock of the benchmark's own, which may have nothing to do with this core's pace."""

    def __init__(self, benchmark: Any, demands: Message) -> None:
        self._benchmark, self.demands = benchmark, demands
        self._call = functools.partial(benchmark.func, *benchmark._build_params())

    def run(self, counts: list[int], core: int | None, limit: float | None) -> Message:
        """Starts on `core`, from which the scheduler may move it. Begins no batch past `limit` seconds.

        A batch has the fields of the harness's `Batch`, and then the part of its total spent off the core.
        """
        if core is not None and core in (allowed := os.sched_getaffinity(0)):
            os.sched_setaffinity(0, {core})
            os.sched_setaffinity(0, allowed)
        self._begin()
        batches: list[list[Any]] = []
        has_worked, pace = False, _pace()
        deadline = time.perf_counter() + (limit or math.inf)
        for calls in counts:
            if batches and time.perf_counter() > deadline:
                break
            sleeps, others = _own_activity()
            started = time.perf_counter()
            total, off_core = self._batch(calls)
            wall = time.perf_counter() - started
            sleeps_now, others_now = _own_activity()
            has_helpers = others_now - others > wall * _IDLE_SHARE
            has_worked = has_worked or has_helpers
            # A thread that never slept, and had no threads of its own at work, left its core for a stranger.
            is_alone = sleeps_now == sleeps and not has_helpers and _has_fine_cpu_clock()
            paces = pace, (pace := _pace())
            batches.append([calls, total, wall, paces if self._follows_the_core else (), is_alone, off_core])
        status = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        return {"batches": batches, "core": int(status[_CORE_FIELD]), "has_threads": has_worked}

    def observe(self, calls: int, observer: Any) -> int:
        """Makes the calls within that context. Returns how often the benchmark's function ran."""
        self._begin()
        self._observed_batch(calls, observer)
        return calls * int(self.demands.get("repetitions", 1))

    def _observed_batch(self, calls: int, observer: Any) -> None:
        with observer:
            self._batch(calls)

    def _begin(self) -> None:
        """Comes before each unbroken stretch of batches."""

    def _batch(self, calls: int) -> tuple[float, float]:
        """The calls' total, and how much of it the thread spent off its core."""
        raise NotImplementedError


class _FunctionLoop(Loop):
    """A `time_` benchmark."""

    def __init__(self, benchmark: Any) -> None:
        super().__init__(benchmark, _demands(benchmark))
        self._function = benchmark._param_bound_func(*benchmark._build_params())
        """What asv times. It drops the function's result, which `_call` returns."""
        self._follows_the_core = benchmark.timer in (time.perf_counter, time.process_time, time.thread_time)
        self._time: Callable[[int], tuple[float, float]] = self._time_first

    def _begin(self) -> None:
        if not self._benchmark._setups and not self._benchmark.number:
            self._benchmark.redo_setup()  # asv runs a lone teardown between samples, which it sizes itself.

    def _observed_batch(self, calls: int, observer: Any) -> None:
        self._batch(calls, observer)

    def _batch(self, calls: int, observer: Any = _NO_OBSERVER) -> tuple[float, float]:
        benchmark, number = self._benchmark, self.demands["repetitions"]
        if benchmark._setups:
            parts, size = calls * number, 1
        elif benchmark._teardowns and benchmark.number:
            parts, size = calls, number
        else:
            with observer:
                seconds, on_core = self._time(calls * number)
            return seconds / number, self._off_core(seconds, on_core) / number
        total = off_core = 0.0
        for _ in itertools.repeat(None, parts):
            benchmark.redo_setup()
            with observer:
                seconds, on_core = self._time(size)
            total, off_core = total + seconds, off_core + self._off_core(seconds, on_core)
        return total / number, off_core / number

    def _off_core(self, seconds: float, on_core: float) -> float:
        return max(seconds - on_core, 0) if self._benchmark.timer is time.perf_counter else 0

    def _time_first(self, runs: int) -> tuple[float, float]:
        """Only what a function returns tells whether it must be awaited, since a decorator may hide that."""
        timer, used = self._benchmark.timer, time.thread_time()
        started = timer()
        if is_coroutine := isinstance(returned := self._call(), CoroutineType):
            coroutines.result_of(returned)
        del returned
        seconds, on_core = timer() - started, time.thread_time() - used
        self._time = self._time_coroutine if is_coroutine else self._time_function
        rest = self._time(runs - 1) if runs > 1 else (0, 0)
        return seconds + rest[0], on_core + rest[1]

    def _time_function(self, runs: int) -> tuple[float, float]:
        function, timer, repeats = self._function, self._benchmark.timer, itertools.repeat(None, runs)
        used = time.thread_time()
        if runs == 1:  # After a setup the loop's own code is cold, which shows in a call of microseconds.
            started = timer()
            function()
        else:
            started = timer()
            for _ in repeats:
                function()
        return timer() - started, time.thread_time() - used

    def _time_coroutine(self, runs: int) -> tuple[float, float]:
        function, timer = self._call, self._benchmark.timer

        async def timed() -> tuple[float, float]:
            used = time.thread_time()
            started = timer()
            for _ in itertools.repeat(None, runs):
                await function()
            return timer() - started, time.thread_time() - used

        return coroutines.event_loop().run_until_complete(timed())


class _RawLoop(Loop):
    """A `timeraw_` benchmark: each call is a new interpreter, which times itself."""

    def __init__(self, benchmark: Any) -> None:
        super().__init__(benchmark, _demands(benchmark))
        self.child_timer = benchmark._get_timer(*benchmark._build_params())

    def _batch(self, calls: int) -> tuple[float, float]:
        number = self.demands["repetitions"]
        return sum(self.child_timer.timeit(number) for _ in range(calls)) / number, 0


class _DeviceLoop(Loop):
    """A `track_` benchmark that reads a device's clock. Its `one_call` names a method that reads it once."""

    _follows_the_core = False

    def __init__(self, benchmark: Any) -> None:
        super().__init__(benchmark, {})
        if name := getattr(benchmark, "one_call", None):
            method = getattr(benchmark.func.__self__, name)
            self._call = functools.partial(method, *benchmark._build_params())

    def _batch(self, calls: int) -> tuple[float, float]:
        values = (self._call() for _ in range(calls))
        return sum(
            statistics.fmean(each["samples"]) if isinstance(each, dict) else each for each in values
        ), 0


def _pace() -> float:
    """The seconds of a fixed loop of about 7 microseconds. The best of four forgets what ran before."""
    best = math.inf
    for _ in range(4):
        started = time.perf_counter()
        sum(step % 7 for step in range(150))
        best = min(best, time.perf_counter() - started)
    return best


def _own_activity() -> tuple[int, float]:
    """How often this thread has gone to sleep, and the seconds that the other threads have run."""
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw, time.process_time() - time.thread_time()


@functools.lru_cache(maxsize=None)  # noqa: UP033 - Python 3.8
def _has_fine_cpu_clock() -> bool:
    """Some sandboxes count a thread's time in ticks of 10 ms."""
    return len({time.thread_time() for _ in range(4)}) == 4
