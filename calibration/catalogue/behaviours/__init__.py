"""The library of the catalogue's project. It imports nothing of kernelgate.

A behaviour is a function that takes `changed`, false on the base and true on the head, and returns the call
to be timed. Its docstring says what the change is. A name is its module's and its function's: `caches.lost`.
"""

import importlib
import inspect
import time
from collections.abc import Callable

Call = Callable[[], object]
Behaviour = Callable[[bool], Call]

_MODULES = ("costs", "caches", "memory", "concurrency", "system")


def spin(steps: int) -> int:
    """About 40 ns a step."""
    return sum(step % 7 for step in range(steps))


def keep_busy(seconds: float) -> None:
    """For work whose share of the time must not depend on the machine's speed."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def find(name: str) -> Behaviour:
    module, function = name.split(".")
    found: Behaviour = getattr(importlib.import_module(f".{module}", __name__), function)
    return found


def names() -> list[str]:
    modules = {name: importlib.import_module(f".{name}", __name__) for name in _MODULES}
    return [
        f"{name}.{function}"
        for name, module in modules.items()
        for function, each in vars(module).items()
        if inspect.isfunction(each) and each.__module__ == module.__name__ and not function.startswith("_")
    ]
