"""The MLP's cases again, by the way that each layer's kernel is looked up in the cache."""

import dataclasses
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import mlp
from .support import listing
from .support.backends import Call, OpenCl
from .support.suite import Suite
from .support.workloads import Workload

_REPLAYS = 1000
_CALL_SECONDS = 0.005


class CachedWorkload(mlp.MlpWorkload):
    def library_call(self, backend: OpenCl, variant: str) -> Call:
        network, x = self.network(backend), self.on(backend, "x", self.x)
        return lambda: network(x, variant="fused", cache=variant)  # A single launch would look nothing up.


def lookups_of(call: Call) -> list[int]:
    """The indexes that the call really looks up."""
    indexes = []

    def watch(frame: FrameType, event: str, argument: Any) -> None:
        # A lookup that misses calls another.
        if event == "call" and _is_lookup(frame) and not _is_lookup(frame.f_back):
            indexes.append(frame.f_locals["index"])

    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(None)
    return indexes


def _is_lookup(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_code.co_name == "lookup" and "brgemm" in frame.f_globals["__name__"]


def _lookup(backend: OpenCl, variant: str) -> Callable[[int], Any]:
    # Not at the top: a version of the library that lacks these must still load the suite, and skip it.
    from kernelgate.kernels.brgemm.cache import cache_for
    from kernelgate.kernels.brgemm.variants import lookup_for
    from kernelgate.runtime.launcher import launcher_for

    return lookup_for(cache_for(backend.queue.context), variant, launcher_for(backend.queue).traits)


class MlpCache(Suite):
    operation = "brgemm"
    varies_host_work = True
    version = "1"
    # The smallest case has the most to lose to a lookup, so it alone is quick, and gated.
    cases = {
        name: dataclasses.replace(case, cpu="full", gpu="full") if index and not case.use else case
        for index, (name, case) in enumerate(mlp.MlpCase.load("mlp").items())
    }

    @classmethod
    def variants(cls) -> list[str]:
        return listing.lookup_variants()

    @classmethod
    def workload(cls, case: mlp.MlpCase) -> Workload:
        return CachedWorkload(case)

    def track_cache_reads(self, case: str, variant: str) -> int:
        count = len(lookups_of(self._call))
        self._backend.finish()
        return count

    track_cache_reads.unit = "lookups a call"  # type: ignore[attr-defined]
    track_cache_reads.beside = "time_call"  # type: ignore[attr-defined]

    def track_cache_share(self, case: str, variant: str) -> float:
        """The call's own lookups, repeated alone, over the whole call."""
        assert isinstance(self._backend, OpenCl)
        indexes, lookup = lookups_of(self._call) * _REPLAYS, _lookup(self._backend, variant)
        self._backend.finish()
        if not indexes:
            return 0.0
        looking = min(timeit.repeat(lambda: list(map(lookup, indexes)), number=1, repeat=3)) / _REPLAYS
        calls: list[float] = []
        deadline = time.perf_counter() + _CALL_SECONDS
        while not calls or time.perf_counter() < deadline:
            calls.append(timeit.timeit(lambda: self.time_call(case, variant), number=1))
        return 100 * looking / statistics.median(calls)

    track_cache_share.unit = "% of its time in lookups"  # type: ignore[attr-defined]
    track_cache_share.beside = "time_call"  # type: ignore[attr-defined]
