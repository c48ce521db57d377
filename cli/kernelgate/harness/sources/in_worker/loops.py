"""Makes a loaded benchmark's calls in timed batches, and notes what else went on meanwhile."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import os
import resource
import time
from pathlib import Path
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from . import coroutines

if TYPE_CHECKING:
    from collections.abc import Callable

    Message = dict[str, Any]

_CORE_FIELD = 36  # `processor` in proc_pid_stat(5), counted from `state`.
# Other threads count as idle while they use less than this share of the time.
_IDLE_SHARE = 0.01
NO_OBSERVER = contextlib.nullcontext()


class Loop:
    """The calls of one loaded benchmark."""

    _follows_the_core = True
    """False for a clock of the benchmark's own, which may have nothing to do with this core's pace."""

    def __init__(self, demands: Message) -> None:
        """`demands` has the fields of the harness's `Demands`."""
        self.demands = demands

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


class Stopwatch:
    """A function, and the timer that its runs are read by."""

    def __init__(
        self,
        call: Callable[[], Any],
        timer: Callable[[], float],
        function: Callable[[], Any],
        *,
        keeps_result: bool = False,
    ) -> None:
        """`function` is a form of `call` to time in its place, which need not return the result."""
        self._call, self._function, self._timer = call, function, timer
        self._keeps_result = keeps_result
        self.result: Any = None
        """Of the first run, if it `keeps_result`. Otherwise freeing that is a part of the time."""
        self._time: Callable[[int], tuple[float, float]] = self._time_first

    def time(self, runs: int) -> tuple[float, float]:
        """The runs' seconds, and how many of those the thread spent off its core."""
        seconds, on_core = self._time(runs)
        return seconds, max(seconds - on_core, 0) if self._timer is time.perf_counter else 0

    def _time_first(self, runs: int) -> tuple[float, float]:
        """Only what a function returns tells whether it must be awaited, since a decorator may hide that."""
        timer, used = self._timer, time.thread_time()
        started = timer()
        if is_coroutine := isinstance(returned := self._call(), CoroutineType):
            returned = coroutines.result_of(returned)
        self.result = returned if self._keeps_result else None
        del returned
        seconds, on_core = timer() - started, time.thread_time() - used
        self._time = self._time_coroutine if is_coroutine else self._time_function
        rest = self._time(runs - 1) if runs > 1 else (0, 0)
        return seconds + rest[0], on_core + rest[1]

    def _time_function(self, runs: int) -> tuple[float, float]:
        function, timer, repeats = self._function, self._timer, itertools.repeat(None, runs)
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
        function, timer = self._call, self._timer

        async def timed() -> tuple[float, float]:
            used = time.thread_time()
            started = timer()
            for _ in itertools.repeat(None, runs):
                await function()
            return timer() - started, time.thread_time() - used

        return coroutines.event_loop().run_until_complete(timed())


def follows_the_core(timer: Callable[[], float]) -> bool:
    return timer in (time.perf_counter, time.process_time, time.thread_time)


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
