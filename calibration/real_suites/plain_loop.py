"""The truth: one asv case in a plain loop. It is a script, and shares no code with the harness or with asv.

    python plain_loop.py BENCHMARK INDEX

BENCHMARK is `module.Class.method` in the folder `benchmarks`, and INDEX counts through its cases.
It prints the mean seconds of a call. As in asv, an untimed setup comes before each.
"""

import importlib
import itertools
import sys
import time

_WARM_UP_SECONDS, _SECONDS = 0.1, 0.4


def main(name: str, index: int) -> float:
    module, owner, method = name.rsplit(".", 2)
    benchmark = getattr(importlib.import_module(f"benchmarks.{module}"), owner)()
    call, setup = getattr(benchmark, method), getattr(benchmark, "setup", lambda *params: None)
    axes = getattr(call, "params", getattr(benchmark, "params", []))
    params = list(itertools.product(*(axes if not axes or isinstance(axes[0], list) else [axes])))[index]

    def mean_over(seconds: float) -> float:
        calls, total, end = 0, 0.0, time.perf_counter() + seconds
        while time.perf_counter() < end:
            setup(*params)
            started = time.perf_counter()
            call(*params)
            calls, total = calls + 1, total + time.perf_counter() - started
        return total / calls

    mean_over(_WARM_UP_SECONDS)
    return mean_over(_SECONDS)


if __name__ == "__main__":
    sys.path[0] = ""
    print(main(sys.argv[1], int(sys.argv[2])))
