"""SplitDimensionM's heuristics: an attention graph, split by each and then fused."""

from collections.abc import Callable
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented

from kernelgate import planning

from . import attention
from .support.backends import Call, OpenCl
from .support.suite import Suite
from .support.workloads import Workload

WORKERS = (2, 4, 8, 16, 32, 64, 132)


class SplitCase(attention.AttentionCase):
    def check(self) -> None:
        if self.kernel_m is not None:
            raise ValueError("kernel_m is what this suite's heuristics choose: leave it out")
        super().check()


class SplitWorkload(attention.AttentionWorkload):
    def library_call(self, backend: OpenCl, variant: str) -> Call:
        # Not at the top: a version of the library that lacks these must still load the suite, and skip it.
        from kernelgate.graph import Executor, FuseAttention, SplitDimensionM, blocks

        batch, heads, m, keys, width = self.case.shape
        masked: dict[str, Any] = {"mask": self.case.mask_shape} if self.case.mask else {}
        if self.case.needs_newer_call:
            block = self._fused_block()
        else:
            block = blocks.attention_block(batch, heads, m, keys, width, self.case.dtype, **masked)
        executor = Executor(backend.queue, block, passes=[SplitDimensionM(variant), FuseAttention()])
        arrays = self.arrays(backend)
        return lambda: executor(arrays)["y"]

    def _fused_block(self) -> Any:
        from kernelgate import graph

        if "attention" not in graph.__all__:
            raise NotImplementedError("this version of the library lacks causal and grouped attention")
        nodes = [graph.input(name, each.shape, each.dtype) for name, each in self.operands.items()]
        return graph.Graph(y=graph.attention(*nodes, is_causal=self.case.is_causal))


def _idle_share_on(workers: int) -> Callable[..., float]:
    def track(self: "Split", case: str, variant: str) -> float:
        """Arithmetic on the split, so it holds for machines that are not at hand."""
        batch, heads, m = self.cases[case].shape[:3]
        try:
            return 100 * planning.idle_share(batch * heads, m, workers, variant=variant)
        except planning.UnsupportedError as error:
            raise SkipNotImplemented(str(error)) from error

    benchmark: Any = track
    benchmark.__name__ = f"track_idle_share_{workers:03}"
    benchmark.unit, benchmark.beside = f"% idle on {workers} workers (computed)", "time_call"
    return track


class Split(Suite):
    operation = "split_m"
    version = "1"
    # A model's file lists each attention once, for both suites.
    cases = {
        name: case for name, case in attention.Attention.cases.items() if case.use and not case.kernel_m
    } | SplitCase.load("split")

    @classmethod
    def workload(cls, case: attention.AttentionCase) -> Workload:
        return SplitWorkload(case)


for _track in map(_idle_share_on, WORKERS):
    setattr(Split, _track.__name__, _track)
del _track
