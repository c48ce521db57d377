"""The truth: one behaviour in a long plain loop. It is a script, and shares no code with the harness.

    python plain_loop.py NAME base|head [CALLS]

It prints the mean seconds of CALLS calls, after as many again. Without CALLS it prints how many fit a second.
"""

import importlib
import inspect
import os
import sys
import time
from collections.abc import Callable
from typing import Any


def timer_of(call: Any) -> Callable[[int], float]:
    """Gives the seconds of so many calls."""

    def plain(calls: int) -> float:
        started = time.perf_counter()
        for _ in range(calls):
            call()
        return time.perf_counter() - started

    async def awaiting(calls: int) -> float:
        started = time.perf_counter()
        for _ in range(calls):
            await call()
        return time.perf_counter() - started

    if not inspect.iscoroutinefunction(call):
        return plain
    loop = importlib.import_module("asyncio").new_event_loop()
    return lambda calls: loop.run_until_complete(awaiting(calls))


def main(name: str, side: str, calls: int) -> float:
    seconds_of = timer_of(importlib.import_module("behaviours").find(name)(side == "head"))
    seconds_of(calls or 1)
    if calls:
        return seconds_of(calls) / calls
    made, elapsed = 0, 0.0
    while elapsed < 1:
        elapsed += seconds_of(more := made // 8 + 1)
        made += more
    return made


if __name__ == "__main__":
    name, side, *count = sys.argv[1:]
    print(main(name, side, int(count[0]) if count else 0), flush=True)
    os._exit(0)  # A timer or a thread may still be running.
