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
_LEFT = 117  # An exit code that a benchmark is unlikely to use.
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

    def discover(self, project: str | None) -> Message:
        found = {each.name: _describe(each) for each in self._discovery.disc_benchmarks(self._root)}
        location = project and _location(project)  # The suite may have changed the import path.
        return {"benchmarks": list(found.values()), "faults": self._faults, "location": location}

    def inspect(self, project: str) -> Message:
        installed = list(importlib.metadata.distributions())[::-1]  # The first on the path wins.
        return {
            "python": platform.python_version(),
            "packages": {str(each.metadata["Name"]).lower(): each.version for each in installed},
            "location": _location(project),
        }

    def branch(self, name: str | None) -> Message:
        """Imports a benchmark, then goes on in a copy of this process, until `leave` returns to this one."""
        if name:
            self._find(name, {})
        # A first fork lets a BLAS end its threads. Any that remain would be missing from the copy.
        if _thread_count() > 1:
            if not (probe := os.fork()):
                os._exit(0)
            os.waitpid(probe, 0)
        if _thread_count() > 1:
            return {"branched": False}
        if not (copy := os.fork()):
            return {"branched": True}
        if (code := _exit_code(copy)) != _LEFT:
            os._exit(code)
        return {}  # This answers the copy's `leave`.

    def leave(self) -> Message:
        os._exit(_LEFT)

    @property
    def holds_any(self) -> bool:
        return bool(self._loaded)

    def tear_down(self) -> None:
        for benchmark in self._loaded.values():
            with contextlib.suppress(Exception):
                benchmark.do_teardown()

    def make_cache(self, name: str, folder: str) -> Message:
        os.chdir(folder)
        cache = self._find(name, {}).do_setup_cache()
        Path(folder, _CACHE_FILE).write_bytes(pickle.dumps(cache))
        return {}

    def load(
        self, slot: int, name: str, params: list[str], places: list[list[int] | None], cache: str | None,
        seconds: tuple[float, float],
    ) -> Message:  # fmt: skip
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
        for value, place, values in zip(params, places, _param_texts(benchmark)):  # noqa: B905 - Python 3.8
            if value in values:
                index = index * len(values) + values.index(value)
            elif place and place[1] == len(values):
                index = index * len(values) + place[0]
            else:
                return {"status": "skipped", "reason": f"the suite has no parameter value {value}"}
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
        for _ in range(_IDLE_POLLS if _thread_count() > 1 else 0):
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


def _location(project: str) -> str | None:
    """Where the package of the project's name is, or would be, imported from."""
    for name in (project, project.lower()):
        with contextlib.suppress(ImportError, ValueError):
            if spec := importlib.util.find_spec(re.sub(r"\W", "_", name)):
                return next(iter(spec.submodule_search_locations or []), spec.origin)
    return None


def _thread_count() -> int:
    return len(list(Path("/proc/self/task").iterdir()))


def _exit_code(child: int) -> int:
    status = os.waitpid(child, 0)[1]
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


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
        "public": {
            key: value
            for key, value in vars(benchmark).items()
            if not key.startswith("_") and (isinstance(value, (str, int, float)) or key == "param_names")
        },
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
    os._exit(_exit_code(worker))


def serve(root: str, requests: int, replies: int, layout: int, lent: dict[str, str]) -> None:
    # A process inherits its peak memory through exec, but not through fork, so `peakmem_` starts clean.
    if worker := os.fork():
        _supervise(worker, requests)
    for pipe in (requests, replies):
        os.set_inheritable(pipe, False)
    ballast = _ballast(layout)  # noqa: F841 - held for the life of the process
    sys.meta_path.insert(0, _Lender("asv_runner", lent["asv_runner"]))
    sys.meta_path.append(_Lender("pympler", lent["pympler"]))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
    benchmarks = Benchmarks(root)
    try:
        _answer(benchmarks, requests, replies)
    except KeyboardInterrupt:
        benchmarks.tear_down()
        os._exit(0)


def _answer(benchmarks: Benchmarks, requests: int, replies: int) -> None:
    from asv_runner.benchmarks.mark import SkipNotImplemented

    with os.fdopen(requests) as incoming, os.fdopen(replies, "w") as outgoing:
        for line in incoming:
            request = json.loads(line)
            try:
                reply = getattr(benchmarks, request.pop("do"))(**request)
            except SkipNotImplemented as error:
                reply = {"status": "skipped", "reason": str(error) or "skipped by the benchmark"}
            except Exception as error:
                reply = {"status": "failed", "reason": _explained(error)}
            state = {"pid": os.getpid(), "holds": benchmarks.holds_any}
            print(json.dumps({"status": "ok", **state, **reply}), file=outgoing, flush=True)


if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # This folder's modules must not shadow the project's.
    serve(**json.loads(sys.argv.pop()))
