"""The kernel cache alone: threads that look kernels up, and launch nothing."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from kernelgate import kernels

from .support import backends, listing
from .support.backends import Backend, Call, OpenCl
from .support.cases import Case
from .support.suite import Suite
from .support.workloads import Workload, WrongResultError

_LIMITS = (256, 1 << 16, 1 << 26)


@dataclass(frozen=True, kw_only=True)
class LookupCase(Case):
    sizes = ("threads", "kernels in the cache", "lookups by all the threads")

    def check(self) -> None:
        super().check()
        for size, name, most in zip(self.shape, self.sizes, _LIMITS, strict=True):
            if size > most:
                raise ValueError(f"shape has {size:,} {name}; the limit is {most:,}")
        if self.shape[2] < self.shape[0]:
            raise ValueError("shape has fewer lookups than threads")

    @property
    def flops(self) -> int:
        return 0

    @property
    def bytes(self) -> int:
        return 0


class LookupWorkload(Workload):
    def __init__(self, case: LookupCase) -> None:
        # Not at the top: a version of the library that lacks these must still load the suite, and skip it.
        from kernelgate.kernels.brgemm import cache, descriptor
        from kernelgate.runtime.launcher import launcher_for

        super().__init__()
        threads, count, lookups = case.shape
        queue = backends.opencl(profiled=False).queue
        self.device, self.cache = launcher_for(queue).traits, cache.KernelCache(queue.context)
        for k in range(1, count + 1):
            product, scalars, _ = descriptor.check(descriptor.Descriptor(16, 16, k, k, 16, 16, 0, 0))
            self.cache.dispatch(cache.Request(product, scalars, self.device))
        self.indexes = [turn % count for turn in range(lookups // threads)]
        # The threads last, so what they keep for themselves stays warm.
        self.threads = [ThreadPoolExecutor(1) for _ in range(threads)]

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        lookup, indexes = kernels.OPERATIONS["brgemm"].plan(variant, self.cache, self.device), self.indexes

        def look_up() -> Any:
            """The sum of the kernels' k, which reads each descriptor as a caller would."""
            total = 0
            for index in indexes:
                total += lookup(index).request.product.k
            return total

        return lambda: [future.result() for future in [thread.submit(look_up) for thread in self.threads]]

    def verify(self, backend: Backend, call: Call) -> None:
        if call() != [sum(self.indexes) + len(self.indexes)] * len(self.threads):
            raise WrongResultError("a lookup gave another kernel than its index names")


class Lookups(Suite):
    operation = "brgemm"
    varies_host_work = True
    version = "1"
    cases = LookupCase.load("lookups")
    track_device_time = None  # type: ignore[assignment]

    @classmethod
    def variants(cls) -> list[str]:
        return listing.lookup_variants()

    @classmethod
    def workload(cls, case: LookupCase) -> Workload:
        return LookupWorkload(case)
