"""Makes a test's calls as pytest-benchmark defines them: freely, or just as `pedantic` counts them."""

from __future__ import annotations

import functools
import gc
import itertools
import sys
import time
from collections import deque
from types import CoroutineType
from typing import TYPE_CHECKING, Any, NamedTuple

from ...in_worker import coroutines
from ...in_worker.loops import NO_OBSERVER, Loop, Stopwatch, follows_the_core

if TYPE_CHECKING:
    from collections.abc import Callable

    Message = dict[str, Any]

_SAMPLES_KEPT = 8


class Options(NamedTuple):
    """What a test declares of how it is timed."""

    timer: Callable[[], float]
    disables_gc: bool
    least_calls: int
    turn_seconds: float
    warm_up_seconds: float
    warm_up_calls: int
    """The warm-up ends after these, if that is sooner."""


class _Stopwatch(Stopwatch):
    """Passes the arguments as pytest-benchmark does, so that the two agree on a call of under 1 us too."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Any,
        kwargs: Message,
        timer: Callable[[], float],
        *,
        keeps_result: bool = False,
    ) -> None:
        call = functools.partial(function, *args, **kwargs)
        super().__init__(_outside_a_loop(call), timer, function, keeps_result=keeps_result)
        self._arguments = args, kwargs

    def _time_function(self, runs: int) -> tuple[float, float]:
        function: Callable[..., Any] = self._function
        (args, kwargs), timer, repeats = self._arguments, self._timer, itertools.repeat(None, runs)
        used = time.thread_time()
        started = timer()
        for _ in repeats:
            function(*args, **kwargs)
        return timer() - started, time.thread_time() - used


class TestLoop(Loop):
    """The calls of one use of the fixture."""

    def __init__(self, demands: Message, options: Options) -> None:
        super().__init__(demands)
        self._options, self._follows_the_core = options, follows_the_core(options.timer)
        # Full from the start, or the pilot would take its growth for the benchmark's.
        self._samples = deque((-1.0 - at for at in range(_SAMPLES_KEPT)), _SAMPLES_KEPT)

    def samples(self) -> list[float]:
        """The seconds of a call in each of the latest batches."""
        return [each for each in self._samples if each >= 0]

    def finish(self) -> Any:
        """Makes the calls that the test still counts on, and gives the function's result."""
        raise NotImplementedError

    def _timed(self, stopwatch: Stopwatch, runs: int) -> tuple[float, float]:
        is_paused = self._options.disables_gc and gc.isenabled()
        if is_paused:
            gc.disable()
        try:
            seconds, off_core = stopwatch.time(runs)
        finally:
            if is_paused:
                gc.enable()
        self._samples.append(seconds / runs)
        return seconds, off_core


class FreeLoop(TestLoop):
    """`benchmark(function)`, which may be called any number of times."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Message, options: Options) -> None:
        super().__init__({"least_calls": options.least_calls, "turn_seconds": options.turn_seconds}, options)
        self._call = functools.partial(function, *args, **kwargs)
        self._stopwatch = _Stopwatch(function, args, kwargs, options.timer)
        if options.warm_up_seconds:
            started = time.perf_counter()
            self._batch(1)
            seconds = options.warm_up_calls * (time.perf_counter() - started)
            self.demands["warm_up_seconds"] = min(options.warm_up_seconds, seconds)

    def finish(self) -> Any:
        if not self.samples():
            self._batch(1)
        return self._call()

    def _batch(self, calls: int) -> tuple[float, float]:
        return self._timed(self._stopwatch, calls)


class PedanticLoop(TestLoop):
    """`benchmark.pedantic`. To the harness a call is one of its rounds, and a process makes just those."""

    def __init__(
        self,
        target: Callable[..., Any],
        arguments: tuple[Any, Message],
        hooks: tuple[Callable[[], Any] | None, Callable[..., Any] | None],
        rounds: int,
        iterations: int,
        options: Options,
    ) -> None:
        """`hooks` are the setup and the teardown."""
        super().__init__({"most_calls": rounds, "least_calls": rounds, "repetitions": iterations}, options)
        self._target, self._arguments, (self._setup, self._teardown) = target, arguments, hooks
        self._left, self._iterations = rounds, iterations
        self._result: Any = None

    def warm_up(self, rounds: int) -> None:
        self._left += rounds
        self._batch(rounds)

    def finish(self) -> Any:
        self._batch(max(self._left, 0))
        if self._iterations > 1:  # pytest-benchmark makes one more call for the result.
            return self._target(*self._arguments[0], **self._arguments[1])
        return self._result

    def _observed_batch(self, calls: int, observer: Any) -> None:
        self._batch(calls, observer)

    def _batch(self, calls: int, observer: Any = NO_OBSERVER) -> tuple[float, float]:
        total = off_core = 0.0
        for _ in range(calls):
            args, kwargs = self._next_arguments()
            self._result, self._left = None, self._left - 1
            stopwatch = _Stopwatch(self._target, args, kwargs, self._options.timer, keeps_result=True)
            with observer:
                seconds, away = self._timed(stopwatch, self._iterations)
            total, off_core, self._result = total + seconds, off_core + away, stopwatch.result
            if self._teardown:
                self._teardown(*args, **kwargs)
        return total / self._iterations, off_core / self._iterations

    def _next_arguments(self) -> tuple[Any, Message]:
        if not (self._setup and (made := coroutines.result_of(self._setup()))):
            return self._arguments
        if any(self._arguments):
            raise TypeError("pedantic takes no `args` or `kwargs` when its `setup` returns them")
        args, kwargs = made
        return args, kwargs


def _outside_a_loop(call: Callable[[], Any]) -> Callable[[], Any]:
    """Within an async test, a coroutine cannot be awaited from here, and its making alone is not its cost."""
    if "asyncio" not in sys.modules or not sys.modules["asyncio"]._get_running_loop():
        return call

    def checked() -> Any:
        if isinstance(result := call(), CoroutineType):
            result.close()
            raise TypeError(
                "an async test cannot await what it gives to `benchmark`: make the test a plain function"
            )
        return result

    return checked
