"""The worker process: loads asv benchmarks and runs them on request.

It is run as a script, and needs only asv-runner, so any project's interpreter can host it. All use of
asv-runner's internals is here. Requests and replies are JSON lines on two pipes of their own, so
nothing that a benchmark prints can be taken for one.
"""

import ast
import contextlib
import io
import json
import math
import os
import re
import select
import signal
import sys
import threading
import time
import traceback
from typing import Any

if __name__ == "__main__":
    del sys.path[0]  # This folder's modules must not shadow the project's.

from asv_runner._aux import update_sys_path
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name

Message = dict[str, Any]

_WARM_UP_SECONDS = 0.002
_SAMPLES_PER_TURN = 50
_IDLE_POLL_SECONDS = 0.01
_IDLE_POLLS = 50


class Benchmarks:
    def __init__(self, root: str) -> None:
        self._root = root
        self._loaded: dict[int, Any] = {}

    def discover(self) -> Message:
        update_sys_path(self._root)
        return {"benchmarks": [_describe(benchmark) for benchmark in disc_benchmarks(self._root)]}

    def load(self, slot: int, name: str, params: list[str], turn_seconds: float) -> Message:
        timing = {
            "repeat": (1, _SAMPLES_PER_TURN, turn_seconds),
            "warmup_time": _WARM_UP_SECONDS,
            "min_run_count": 1,
        }
        benchmark = get_benchmark_from_name(self._root, name, extra_params=timing)
        index = 0
        for value, values in zip(params, benchmark.params, strict=True):
            if value not in values:
                return {"status": "skipped", "reason": f"the suite has no parameter value {value}"}
            index = index * len(values) + values.index(value)
        benchmark.set_param_idx(index)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            is_skipped = benchmark.do_setup()
        if is_skipped:
            return {"status": "skipped", "reason": _skip_reason(printed.getvalue())}
        self._loaded[slot] = benchmark
        return {}

    def turn(self, slot: int) -> Message:
        result = self._loaded[slot].do_run()
        samples = [float(sample) for sample in (result["samples"] if isinstance(result, dict) else [result])]
        if any(map(math.isnan, samples)):
            return {"status": "skipped", "reason": "the benchmark returned NaN"}
        if not samples or not all(map(math.isfinite, samples)):
            raise ValueError(f"the benchmark returned {samples}")
        return {"samples": samples}

    def unload(self, slot: int) -> Message:
        self._loaded.pop(slot).do_teardown()
        return {}

    def settle(self) -> Message:
        """Waits for this process's threads to stop spinning, as a BLAS's do for a while after a call."""
        for _ in range(_IDLE_POLLS):
            before = time.process_time()
            time.sleep(_IDLE_POLL_SECONDS)
            if time.process_time() - before < _IDLE_POLL_SECONDS / 5:
                break
        return {}


def _describe(benchmark: Any) -> Message:
    extras = (getattr(source, "kernelgate", None) for source in benchmark._attr_sources)
    return {
        **{
            key: getattr(benchmark, key)
            for key in ("name", "version", "unit", "timeout", "param_names", "params")
        },
        "beside": getattr(benchmark, "beside", None),
        "extras": next((extra for extra in extras if isinstance(extra, dict)), {}),
    }


def _skip_reason(printed: str) -> str:
    """asv-runner swallows the NotImplementedError of a setup, and prints its repr."""
    found = re.search(r"""^asv: skipped: \w+\(('.*'|".*")\) $""", printed, re.MULTILINE)
    return str(ast.literal_eval(found[1])) if found else "skipped by the benchmark"


def _exit_with_parent(requests: int) -> None:
    """A hung kernel must not outlive a parent that was killed."""
    poller = select.poll()
    poller.register(requests, select.POLLHUP)
    poller.poll()
    os.killpg(0, signal.SIGKILL)


def serve(root: str, requests: int, replies: int) -> None:
    threading.Thread(target=_exit_with_parent, args=(requests,), daemon=True).start()
    for pipe in (requests, replies):
        os.set_inheritable(pipe, False)
    benchmarks = Benchmarks(root)
    with os.fdopen(requests) as incoming, os.fdopen(replies, "w") as outgoing:
        for line in incoming:
            request = json.loads(line)
            try:
                reply = getattr(benchmarks, request.pop("do"))(**request)
            except SkipNotImplemented as error:
                reply = {"status": "skipped", "reason": str(error)}
            except Exception as error:
                traceback.print_exc()
                reply = {"status": "failed", "reason": f"{type(error).__name__}: {error}"}
            print(json.dumps({"status": "ok", **reply}), file=outgoing, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
