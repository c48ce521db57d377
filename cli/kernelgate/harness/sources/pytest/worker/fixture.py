"""The `benchmark` fixture, with the calls and attributes of pytest-benchmark's and pytest-codspeed's."""

from __future__ import annotations

import importlib
import statistics
import time
from typing import TYPE_CHECKING, Any

from .loops import FreeLoop, Options, PedanticLoop

if TYPE_CHECKING:
    from collections.abc import Callable

    from .loops import TestLoop


class Benchmark:
    """One test's fixture."""

    enabled, disabled = True, False

    def __init__(self, item: Any, measure: Callable[[TestLoop], None]) -> None:
        """`measure` returns when the harness has had its turns."""
        marker, spec = item.get_closest_marker("benchmark"), getattr(item, "callspec", None)
        declared = marker.kwargs if marker else {}
        self.name, self.fullname, self.group = item.name, item.nodeid, declared.get("group")
        self.param, self.params = getattr(spec, "id", None), getattr(spec, "params", None)
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None
        self._measure, self._is_used = measure, False
        self._options = _options(declared, vars(item.config.option))

    def __call__(self, function_to_benchmark: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return self._result_of(FreeLoop(function_to_benchmark, args, kwargs, self._options))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Any = (),
        kwargs: dict[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        counts = {"rounds": (rounds, 1), "warmup_rounds": (warmup_rounds, 0), "iterations": (iterations, 1)}
        for name, (count, least) in counts.items():
            if not isinstance(count, int) or count < least:
                raise ValueError(f"pedantic needs an integer of at least {least} for `{name}`")
        if setup and iterations > 1:
            raise ValueError("pedantic takes a `setup` only with 1 for `iterations`")
        loop = PedanticLoop(
            target, (args, kwargs or {}), (setup, teardown), rounds, iterations, self._options
        )
        loop.warm_up(warmup_rounds)
        return self._result_of(loop)

    def weave(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "kernelgate cannot time `benchmark.weave`: call `benchmark` on the function"
        )

    patch = weave

    def _result_of(self, loop: TestLoop) -> Any:
        if self._is_used:
            raise RuntimeError("a test may call `benchmark` only once")
        self._is_used = True
        self._measure(loop)
        result = loop.finish()
        self.stats = Stats(loop.samples(), self)
        return result


class Stats:
    """What a test may read of its own times, as `benchmark.stats["mean"]` or `benchmark.stats.stats.mean`."""

    def __init__(self, data: list[float], fixture: Benchmark) -> None:
        for name in ("name", "fullname", "group", "param", "params", "extra_info"):
            setattr(self, name, getattr(fixture, name))
        self.stats, self.data, self.rounds, self.iterations = self, data, len(data), 1
        self.min, self.max, self.total = min(data), max(data), sum(data)
        self.mean, self.median = statistics.fmean(data), statistics.median(data)
        self.stddev = statistics.pstdev(data, self.mean)
        self.q1, self.q3 = sorted(data)[len(data) // 4], sorted(data)[3 * len(data) // 4]
        self.iqr, self.ops = self.q3 - self.q1, 1 / self.mean if self.mean else 0

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)


def _options(declared: dict[str, Any], configured: dict[str, Any]) -> Options:
    """From the mark, or else from pytest-benchmark's options in the project's configuration."""

    def option(name: str, default: Any) -> Any:
        return declared.get(name, configured.get(f"benchmark_{name}", default))

    timer = option("timer", time.perf_counter)
    if isinstance(timer, str):
        module, _, name = timer.rpartition(".")
        timer = getattr(importlib.import_module(module), name)
    return Options(
        timer=timer,
        disables_gc=bool(option("disable_gc", False)),
        least_calls=int(declared.get("min_rounds", 1)),
        turn_seconds=float(option("min_time", 0)),
        warm_up_seconds=float(option("max_time", 1)) if option("warmup", False) else 0,
        warm_up_calls=int(option("warmup_iterations", 100_000)),
    )
