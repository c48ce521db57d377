"""asv's side of a worker process. All use of asv-runner's internals is in this folder.

It runs on the project's own interpreter, which may be as old as Python 3.8 and need not have asv-runner:
kernelgate's copy is lent to it. Nothing here imports the rest of kernelgate.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import itertools
import math
import os
import pickle
import statistics
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...in_worker import coroutines
from . import timing, writes
from .suite import Suite, param_texts

if TYPE_CHECKING:
    from collections.abc import Callable

    from ...in_worker.loops import Loop
    from ...in_worker.observing import Observed

    Message = dict[str, Any]

_CACHE_FILE = "cache.pickle"


class Requests:
    """Loads asv benchmarks into numbered slots, and runs them."""

    def __init__(self, root: str, lent: dict[str, str]) -> None:
        sys.meta_path.insert(0, _Lender("asv_runner", lent["asv_runner"]))
        sys.meta_path.append(_Lender("pympler", lent["pympler"]))
        from asv_runner.benchmarks.mark import SkipNotImplemented

        self._skip = SkipNotImplemented
        self._suite, self._home = Suite(root), Path.cwd()
        self._benchmarks: dict[int, Any] = {}
        self._loops: dict[int, Loop] = {}
        self._observed: dict[int, Observed] = {}
        self._timed: set[int] = set()
        self._folder = ""

    @property
    def holds_any(self) -> bool:
        return bool(self._benchmarks)

    def discover(self, packages: list[str]) -> Message:
        return self._suite.discover(packages)

    def import_suite(self) -> Message:
        self._suite.import_all()
        return {}

    def import_module_of(self, name: str) -> Message:
        self._suite.import_module_of(name)
        return {}

    def enter(self, name: str, cache: str | None) -> Message:
        """Moves to the folder that a benchmark runs in, and imports it there."""
        self._folder = cache or tempfile.mkdtemp(dir=self._home)
        os.chdir(self._folder)
        self._suite.import_module_of(name)
        return {}

    def make_cache(self, name: str, folder: str, earlier: list[str]) -> Message:
        """Then it runs each case of the `earlier` benchmarks once, for the files that they leave."""
        os.chdir(folder)
        benchmark = self._suite.find(name)
        benchmark._setups = list(map(coroutines.awaiting, filter(_takes_nothing, benchmark._setups)))
        written, appended = writes.watch()
        try:
            cache = coroutines.result_of(benchmark.do_setup_cache())
        except self._skip as error:
            return _skipped(str(error))
        Path(folder, _CACHE_FILE).write_bytes(pickle.dumps(cache))
        for each in earlier:
            self._run_once(each, folder)
        return {"written": list(written), "appended": list(appended)}

    def _run_once(self, name: str, folder: str) -> None:
        self._folder, axes = folder, param_texts(self._suite.find(name))
        for params in itertools.product(*axes):
            with contextlib.suppress(Exception):  # Its own case reports that.
                self.load(0, name, list(params), [None] * len(axes), is_counted=False)
                self.run(0, [1], None, None)
                self.unload(0)

    def load(
        self,
        slot: int,
        name: str,
        params: list[str],
        places: list[list[int] | None],
        is_counted: bool,
        is_observed: bool = False,
        given: dict[str, str] | None = None,
    ) -> Message:
        benchmark = self._suite.find(name)
        index = 0
        for value, place, values in zip(params, places, param_texts(benchmark)):  # noqa: B905 - Python 3.8
            if value in values:
                index = index * len(values) + values.index(value)
            elif place and place[1] == len(values):
                index = index * len(values) + place[0]
            else:
                return _skipped(f"the suite has no parameter value {value}")
        benchmark.set_param_idx(index)
        if given:
            listed = zip(benchmark.param_names, benchmark._current_params)  # noqa: B905 - Python 3.8
            benchmark._current_params = tuple(given.get(name, value) for name, value in listed)
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(pickle.loads(Path(self._folder, _CACHE_FILE).read_bytes()))
        coroutines.prepare_for(benchmark.func)
        refusals: list[str] = []
        benchmark._setups = [_noting_refusal(setup, refusals) for setup in benchmark._setups]
        benchmark._teardowns = list(map(coroutines.awaiting, benchmark._teardowns))
        observed = _observed(benchmark) if is_observed else None
        with observed.since_setup if observed else contextlib.nullcontext():
            is_refused = benchmark.do_setup()
        if is_refused:
            with contextlib.suppress(Exception):  # It may tear down what was never set up.
                benchmark.do_teardown()
            return _skipped("".join(refusals))
        self._benchmarks[slot] = benchmark
        if is_counted:
            timing.keep_to_default_count(benchmark)
        loop = timing.loop_for(benchmark)
        if observed:
            self._observed[slot], observed.loop = observed, loop
        if loop:
            self._loops[slot] = loop
            return {"demands": loop.demands}
        benchmark.func = coroutines.awaiting(benchmark.func)
        return {"demands": {"most_calls": 1}}

    def run(self, slot: int, counts: list[int], core: int | None, limit: float | None) -> Message:
        self._timed.add(slot)
        try:
            if slot in self._loops:
                return self._loops[slot].run(counts, core, limit)
            value = self._benchmarks[slot].do_run()
        except self._skip as error:
            return _skipped(str(error))
        value = float(statistics.median(value["samples"]) if isinstance(value, dict) else value)
        if math.isnan(value):
            return _skipped("the benchmark returned NaN")
        return {"batches": [[1, value, 0, (), False, 0]], "core": None, "has_threads": False}

    def describe(self, slot: int, topic: str) -> Message:
        benchmark = self._benchmarks[slot]
        suite = next(each for each in benchmark._attr_sources if hasattr(each, "kernelgate"))
        try:
            return {"description": suite.describe(*benchmark._current_params, topic)}
        except NotImplementedError as error:
            return _skipped(str(error))

    def observe(self, slot: int, subject: str, arguments: Message) -> Message:
        try:
            return {"observation": getattr(self._observed[slot], subject)(**arguments)}
        except self._skip as error:
            return _skipped(str(error))

    def unload(self, slot: int) -> Message:
        benchmark = self._benchmarks[slot]
        if slot in self._timed and (check := getattr(benchmark, "closing_check", None)):
            getattr(benchmark.func.__self__, check)(*benchmark._build_params())
        self._timed.discard(slot)
        self._observed.pop(slot, None)
        self._loops.pop(slot, None)
        self._benchmarks.pop(slot).do_teardown()
        return {}

    def tear_down(self) -> None:
        for benchmark in self._benchmarks.values():
            with contextlib.suppress(Exception):
                benchmark.do_teardown()


def _observed(benchmark: Any) -> Observed:
    from ...in_worker.observing import Observed  # A process that measures has no use for its imports.

    return Observed(benchmark.do_run)


def _skipped(reason: str) -> Message:
    return {"status": "skipped", "reason": reason or "skipped by the benchmark"}


def _takes_nothing(setup: Callable[..., object]) -> bool:
    from asv_runner.benchmarks._base import Benchmark

    return bool(Benchmark._is_parameter_free_setup(setup))


def _noting_refusal(setup: Callable[..., object], refusals: list[str]) -> Callable[..., None]:
    """asv-runner swallows the NotImplementedError of a setup, which holds the reason for the skip."""

    def noting(*params: object) -> None:
        try:
            coroutines.result_of(setup(*params))
        except NotImplementedError as error:
            refusals.append(str(error))
            raise

    return noting


class _Lender:
    """An import finder for one package in a folder, and nothing else that lies there."""

    def __init__(self, package: str, folder: str) -> None:
        self._package, self._folder = package, folder

    def find_spec(self, name: str, path: object, target: object = None) -> Any:
        is_lent = name == self._package
        return importlib.machinery.PathFinder.find_spec(name, [self._folder]) if is_lent else None
