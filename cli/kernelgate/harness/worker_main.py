"""The worker process: loads asv benchmarks and runs them on request.

It is run as a script by the project's own interpreter, which may be as old as Python 3.8 and need not have
asv-runner: kernelgate's copy is lent to it. All use of asv-runner's internals is here. Requests and replies
are JSON lines on two pipes of their own, so nothing that a benchmark prints can be taken for one.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import json
import math
import os
import pickle
import pkgutil
import platform
import random
import re
import select
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    Message = dict[str, Any]

_CACHE_FILE = "cache.pickle"
_SAMPLES_PER_TURN = 50
_IDLE_POLL_SECONDS = 0.01
_IDLE_POLLS = 50
_SMALL_OBJECT_SIZES = range(1, 480, 16)
_PAGE_BYTES = 4096
_DISTURBED_SHARE = 0.03
_CORE_FIELD = 36  # `processor` in proc_pid_stat(5), counted from `state`.


class Benchmarks:
    def __init__(self, root: str) -> None:
        from asv_runner import _aux, discovery

        self._root, self._home = root, Path.cwd()
        self._loaded: dict[int, Any] = {}
        self._faults: dict[str, str] = {}
        # asv gives up on all modules when one does not load; a gate must say which, and on which side.
        self._discovery, self._make_benchmark = discovery, discovery._get_benchmark
        discovery.disc_modules, discovery._get_benchmark = self._modules, self._benchmark
        _aux.update_sys_path(root)
        discovery.update_sys_path = lambda root: None  # Or each load would add a finder for imports to ask.

    def discover(self) -> Message:
        found = {each.name: _describe(each) for each in self._discovery.disc_benchmarks(self._root)}
        return {"benchmarks": list(found.values()), "faults": self._faults}

    def inspect(self, project: str) -> Message:
        """The interpreter, its packages, and where it would import the project from."""
        places: list[str | None] = []
        for name in {project, project.lower()}:
            with contextlib.suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(re.sub(r"\W", "_", name))
                places += (spec.submodule_search_locations or [spec.origin]) if spec else []
        installed = list(importlib.metadata.distributions())[::-1]  # The first on the path wins.
        return {
            "python": platform.python_version(),
            "packages": {str(each.metadata["Name"]).lower(): each.version for each in installed},
            "location": next(filter(None, places), None),
        }

    def make_cache(self, name: str, folder: str) -> Message:
        os.chdir(folder)
        cache = self._find(name, {}).do_setup_cache()
        Path(folder, _CACHE_FILE).write_bytes(pickle.dumps(cache))
        return {}

    def load(
        self, slot: int, name: str, params: list[str], cache: str | None, seconds: tuple[float, float]
    ) -> Message:
        """`seconds` are those of each turn's warm-up and of its timed calls."""
        os.chdir(cache or tempfile.mkdtemp(dir=self._home))
        warm_up, timed = seconds
        timing = {"repeat": (1, _SAMPLES_PER_TURN, timed), "sample_time": timed / 2, "min_run_count": 1}
        benchmark = self._find(name, timing)
        if not _repeats(benchmark):
            del benchmark._attr_sources[0].repeat
        declared = getattr(benchmark, "warmup_time", 0)
        benchmark.turn_warm_up = 0 if declared == 0 else warm_up
        # The first turn warms up for as long as the benchmark asks, or as asv does under a JIT.
        if declared < 0 and platform.python_implementation() == "CPython":
            benchmark._attr_sources[0].warmup_time = warm_up
        index = 0
        for value, values in zip(params, _param_texts(benchmark)):  # noqa: B905 - Python 3.8
            if value not in values:
                return {"status": "skipped", "reason": f"the suite has no parameter value {value}"}
            index = index * len(values) + values.index(value)
        benchmark.set_param_idx(index)
        if cache:
            benchmark.set_cache(pickle.loads(Path(cache, _CACHE_FILE).read_bytes()))
        refusals: list[str] = []
        benchmark._setups = [_noting_refusal(setup, refusals) for setup in benchmark._setups]
        if benchmark.do_setup():
            with contextlib.suppress(Exception):  # It may tear down what was never set up.
                benchmark.do_teardown()
            return {"status": "skipped", "reason": "".join(refusals) or "skipped by the benchmark"}
        self._loaded[slot] = benchmark
        return {}

    def turn(self, slot: int, core: int | None) -> Message:
        """Starts on `core`, from which the scheduler is free to move it."""
        benchmark = self._loaded[slot]
        if core is not None and core in (allowed := os.sched_getaffinity(0)):
            os.sched_setaffinity(0, {core})
            os.sched_setaffinity(0, allowed)
        before = _clocks()
        result = benchmark.do_run()
        wall, queued, by_other_threads = (now - then for now, then in zip(_clocks(), before))  # noqa: B905
        if hasattr(benchmark, "benchmark_timing"):
            for holder in (benchmark, benchmark._attr_sources[0]):  # A setup reloads from the second.
                holder.number, holder.warmup_time = result["number"], benchmark.turn_warm_up
        samples = [float(sample) for sample in (result["samples"] if isinstance(result, dict) else [result])]
        if any(map(math.isnan, samples)):
            return {"status": "skipped", "reason": "the benchmark returned NaN"}
        if not samples or not all(map(math.isfinite, samples)):
            raise ValueError(f"the benchmark returned {samples}")
        status = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        # Waiting for a core is another program's doing, unless the benchmark has threads of its own at work.
        is_disturbed = by_other_threads < wall * _DISTURBED_SHARE < queued
        return {"samples": samples, "core": int(status[_CORE_FIELD]), "disturbed": is_disturbed}

    def unload(self, slot: int) -> Message:
        self._loaded.pop(slot).do_teardown()
        return {}

    def settle(self) -> Message:
        """Waits for this process's threads to stop spinning, as a BLAS's do for a while after a call."""
        for _ in range(_IDLE_POLLS if len(os.listdir("/proc/self/task")) > 1 else 0):  # noqa: PTH208
            before = time.process_time()
            time.sleep(_IDLE_POLL_SECONDS)
            if time.process_time() - before < _IDLE_POLL_SECONDS / 5:
                break
        return {}

    def _find(self, name: str, timing: Message) -> Any:
        return self._discovery.get_benchmark_from_name(self._root, name, extra_params=timing)

    def _modules(self, name: str, ignore_import_errors: bool = False) -> Iterator[Any]:
        try:
            module = importlib.import_module(name)
        except (Exception, SystemExit) as error:
            self._faults[name.partition(".")[2]] = _explained(error)
            return
        yield module
        for inner in pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}."):
            yield from self._modules(inner.name)

    def _benchmark(self, name: str, module: Any, *owner_and_function: Any) -> Any:
        try:
            return self._make_benchmark(name, module, *owner_and_function)
        except Exception as error:
            self._faults[module.__name__.partition(".")[2]] = _explained(error)
            return None


def _clocks() -> tuple[float, float, float]:
    """Seconds: on the wall, that this thread has waited for a core, and that the other threads have run."""
    queued = 0.0
    with contextlib.suppress(OSError):  # Some sandboxes keep no such record.
        queued = int(Path("/proc/self/schedstat").read_bytes().split()[1]) / 1e9
    return time.perf_counter(), queued, time.process_time() - time.thread_time()


def _describe(benchmark: Any) -> Message:
    extras = (getattr(source, "kernelgate", None) for source in benchmark._attr_sources)
    attributes = ("name", "version", "timeout", "param_names", "setup_cache_key", "setup_cache_timeout")
    return {
        **{key: getattr(benchmark, key) for key in attributes},
        "unit": str(benchmark.unit),
        "module": benchmark._attr_sources[-1].__name__.partition(".")[2],
        "params": _param_texts(benchmark),
        "repeats": _repeats(benchmark),
        "beside": getattr(benchmark, "beside", None),
        "extras": next((extra for extra in extras if isinstance(extra, dict)), {}),
    }


def _repeats(benchmark: Any) -> bool:
    """With no warm-up and no repeat, what is timed is a process's first call."""
    return hasattr(benchmark, "benchmark_timing") and (benchmark.warmup_time, benchmark.repeat) != (0, 1)


def _param_texts(benchmark: Any) -> list[list[str]]:
    """asv's reprs, less the addresses inside them, which differ from process to process."""
    axes = []
    for values in benchmark.params:
        texts = [re.sub(r" at 0x[0-9a-f]+>", ">", value) for value in values]
        axes.append([f"{text} ({at})" if texts.count(text) > 1 else text for at, text in enumerate(texts)])
    return axes


def _noting_refusal(setup: Callable[..., object], refusals: list[str]) -> Callable[..., None]:
    """asv-runner swallows the NotImplementedError of a setup, which holds the reason for the skip."""

    def noting(*params: object) -> None:
        try:
            setup(*params)
        except NotImplementedError as error:
            refusals.append(str(error))
            raise

    return noting


def _explained(error: BaseException) -> str:
    traceback.print_exc()
    return f"{type(error).__name__}: {error}"


class _Lender:
    """Finds one package in a folder, and nothing else that lies there."""

    def __init__(self, package: str, folder: str) -> None:
        self._package, self._folder = package, folder

    def find_spec(self, name: str, path: object, target: object = None) -> Any:
        is_lent = name == self._package
        return importlib.machinery.PathFinder.find_spec(name, [self._folder]) if is_lent else None


def _ballast(layout: int) -> list[bytes]:
    """Objects of every size, which move all that is allocated after them."""
    rng = random.Random(layout)
    sizes = [size for size in _SMALL_OBJECT_SIZES for _ in range(rng.randrange(_PAGE_BYTES // (size + 32)))]
    return [bytes(size) for size in (*sizes, *(_PAGE_BYTES + rng.randrange(_PAGE_BYTES) for _ in range(4)))]


def _supervise(worker: int, requests: int) -> NoReturn:
    """Ends as the worker ends, and kills it, hung or paused, if the command goes first."""

    def exit_with_command() -> None:
        poller = select.poll()
        poller.register(requests, select.POLLHUP)
        poller.poll()
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=exit_with_command, daemon=True).start()
    status = os.waitpid(worker, 0)[1]
    os._exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def serve(root: str, requests: int, replies: int, layout: int, lent: dict[str, str]) -> None:
    # A process inherits its peak memory through exec, but not through fork, so `peakmem_` starts clean.
    if worker := os.fork():
        _supervise(worker, requests)
    for pipe in (requests, replies):
        os.set_inheritable(pipe, False)
    ballast = _ballast(layout)  # noqa: F841 - held for the life of the process
    sys.meta_path.insert(0, _Lender("asv_runner", lent["asv_runner"]))
    sys.meta_path.append(_Lender("pympler", lent["pympler"]))
    from asv_runner.benchmarks.mark import SkipNotImplemented

    benchmarks = Benchmarks(root)
    with os.fdopen(requests) as incoming, os.fdopen(replies, "w") as outgoing:
        for line in incoming:
            request = json.loads(line)
            try:
                reply = getattr(benchmarks, request.pop("do"))(**request)
            except SkipNotImplemented as error:
                reply = {"status": "skipped", "reason": str(error) or "skipped by the benchmark"}
            except Exception as error:
                reply = {"status": "failed", "reason": _explained(error)}
            print(json.dumps({"status": "ok", "pid": os.getpid(), **reply}), file=outgoing, flush=True)


if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # This folder's modules must not shadow the project's.
    serve(**json.loads(sys.argv.pop()))
