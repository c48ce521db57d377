"""SplitDimensionM's heuristics: an attention graph, split by each and then fused."""

from collections.abc import Callable
from typing import Any

from kernelgate import planning

from . import attention
from .support.backends import Call, OpenCl
from .support.suite import Suite, Workload

WORKERS = (2, 4, 8, 16, 32, 64, 132)


class SplitWorkload(attention.AttentionWorkload):
    def library_call(self, backend: OpenCl, variant: str) -> Call:
        # Not at the top: a version of the library that lacks these must still load the suite, and skip it.
        from kernelgate.graph import Executor, FuseAttention, SplitDimensionM, blocks

        batch, heads, m, keys, width = self.case.shape
        block = blocks.attention_block(batch, heads, m, keys, width, self.case.dtype)
        executor = Executor(backend.queue, block, passes=[SplitDimensionM(variant), FuseAttention()])
        arrays = self.arrays(backend)
        return lambda: executor(arrays)["y"]


def _idle_share_on(workers: int) -> Callable[..., float]:
    def track(self: "Split", case: str, variant: str) -> float:
        """Arithmetic on the split, so it holds for machines that are not at hand."""
        batch, heads, m = self.cases[case].shape[:3]
        return 100 * planning.idle_share(batch * heads, m, workers, variant=variant)

    benchmark: Any = track
    benchmark.__name__ = f"track_idle_share_{workers:03}"
    benchmark.unit, benchmark.beside = f"% idle on {workers} workers (computed)", "time_call"
    return track


class Split(Suite):
    operation = "split_m"
    version = "1"
    cases = attention.AttentionCase.load("split")

    @classmethod
    def workload(cls, case: attention.AttentionCase) -> Workload:
        return SplitWorkload(case)


for _track in map(_idle_share_on, WORKERS):
    setattr(Split, _track.__name__, _track)
del _track
