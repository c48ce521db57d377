"""The truth: one benchmark in a long plain loop. It is a script, and shares no code with the harness.

    python plain_loop.py FOLDER NAME base|head [CALLS]

FOLDER holds the catalogue's project. The script prints the mean seconds of CALLS calls, after as many again.
Without CALLS it prints how many fit a second.
"""

import importlib
import inspect
import os
import sys
import time
from collections.abc import Callable
from typing import Any


def timer_of(benchmark: Any, name: str, side: str) -> Callable[[int], float]:
    """Gives the seconds of so many calls. It makes a first call, to see whether they must be awaited."""

    def plain(calls: int) -> float:
        started = time.perf_counter()
        for _ in range(calls):
            benchmark(name, side)
        return time.perf_counter() - started

    async def awaiting(calls: int) -> float:
        started = time.perf_counter()
        for _ in range(calls):
            await benchmark(name, side)
        return time.perf_counter() - started

    if not inspect.iscoroutine(first := benchmark(name, side)):
        return plain
    loop = importlib.import_module("asyncio").new_event_loop()
    loop.run_until_complete(first)
    return lambda calls: loop.run_until_complete(awaiting(calls))


def main(name: str, side: str, calls: int) -> float:
    seconds_of = timer_of(importlib.import_module("variants.all").time_it, name, side)
    if calls:
        seconds_of(calls)
        return seconds_of(calls) / calls
    made, elapsed = 0, 0.0
    while elapsed < 1:
        elapsed += seconds_of(more := made // 8 + 1)
        made += more
    return made


if __name__ == "__main__":
    folder, name, side, *count = sys.argv[1:]
    sys.path[:1] = [folder, f"{folder}/source"]
    print(main(name, side, int(count[0]) if count else 0), flush=True)
    os._exit(0)  # A timer or a thread may still be running.
