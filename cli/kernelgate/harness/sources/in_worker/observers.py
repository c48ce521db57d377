"""Watches a benchmark's calls, outside the timed turns: the functions that run, and what the process uses.

An observer is entered around the timed part of each call, so that a setup between calls is left out.
"""

from __future__ import annotations

import cProfile
import gc
import marshal
import resource
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    Message = dict[str, Any]

_BYTES_A_KIB = 1024


class Functions:
    """cProfile, for the calling thread."""

    def __init__(self) -> None:
        self._profile = cProfile.Profile()

    def __enter__(self) -> None:
        self._profile.enable()

    def __exit__(self, *error: object) -> None:
        self._profile.disable()

    def stats(self) -> Any:
        """As pstats reads them."""
        self._profile.snapshot_stats()
        return self._profile.stats


def profile_in_child(timer: Any) -> Any:
    """The stats of a `timeraw_` benchmark's code, in an interpreter that its timer starts."""
    with tempfile.NamedTemporaryFile() as output:
        given = timer.func()
        code, setup = (given, "") if isinstance(given, str) else given
        code = f"_profile.enable()\n{textwrap.dedent(code)}\n_profile.dump_stats({output.name!r})"
        setup = f"_profile = __import__('cProfile').Profile()\n{textwrap.dedent(setup)}"
        type(timer)(lambda: (code, setup), timer.env).timeit(1)
        return marshal.loads(Path(output.name).read_bytes())


def call_graph(stats: Any) -> Message:
    """Less the harness's own functions. A built-in function has no file."""
    folders = (Path(__file__).parents[1], *getattr(sys.modules.get("asv_runner"), "__path__", ()))
    harness = (*(f"{each}/" for each in folders), cProfile.__file__)
    kept = {key for key in stats if key[0] != "~" and not key[0].startswith(harness)}
    while called := {
        key for key in stats.keys() - kept if key[0] == "~" and not kept.isdisjoint(stats[key][4])
    }:
        kept |= called
    numbers = {key: at for at, key in enumerate(kept)}
    return {
        "functions": [["" if key[0] == "~" else key[0], *key[1:], *stats[key][1:4]] for key in numbers],
        "edges": [
            [numbers[caller], numbers[key], edge[0], edge[2], edge[3]]
            for key in numbers
            for caller, edge in stats[key][4].items()
            if caller in numbers
        ],
    }


def code_seen(stats: Any) -> Message:
    modules = (
        getattr(each, "__dict__", {}).get("__file__")
        for each in list(sys.modules.values())
        if type(each) is type(sys)
    )
    return {
        "modules": [each for each in modules if isinstance(each, str)],
        "functions": [key for key in stats if key[0] != "~"],
    }


class Usage:
    """The counters of the process and of its children that have ended."""

    def __init__(self) -> None:
        self._totals = dict.fromkeys(_counters(), 0.0)

    def __enter__(self) -> None:
        self._before = _counters()

    def __exit__(self, *error: object) -> None:
        for name, value in _counters().items():
            self._totals[name] += value - self._before[name]

    def totals(self) -> Message:
        return {
            **self._totals,
            "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _BYTES_A_KIB,
        }


def _counters() -> dict[str, float]:
    both = [resource.getrusage(whose) for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return {
        "page_faults": sum(each.ru_minflt + each.ru_majflt for each in both),
        "context_switches": sum(each.ru_nvcsw + each.ru_nivcsw for each in both),
        "collections": sum(each["collections"] for each in getattr(gc, "get_stats", list)()),
        "other_threads_seconds": time.process_time() - time.thread_time(),
        "children_seconds": both[1].ru_utime + both[1].ru_stime,
    }
