"""Grounding DINO's image-text fusion block, with dynamic token counts, through each pipeline."""

import functools
import importlib.util
import math
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from asv_runner.benchmarks.mark import SkipNotImplemented
from numpy.typing import NDArray

from .peers import host, pytorch
from .support import inputs
from .support.backends import Backend, Call, Host, OpenCl
from .support.cases import Case
from .support.suite import Peer, Suite
from .support.workloads import SampledWorkload, Workload, require_close

_LIMIT = 50000
_SCORE_ARRAYS = 5  # Two for each pipeline that does not fuse, and one for `auto`.
_PROFILE_SECONDS = 0.02


@dataclass(frozen=True, kw_only=True)
class FusionCase(Case):
    sizes = ("heads", "image tokens", "text tokens", "width")

    @property
    def flops(self) -> int:
        return 4 * math.prod(self.shape)

    @property
    def bytes(self) -> int:
        heads, image, text, width = self.shape
        return 2 * heads * (image + text) * width * self.itemsize

    @property
    def device_bytes(self) -> int:
        return self.bytes + _SCORE_ARRAYS * math.prod(self.shape[:3]) * self.itemsize


@functools.cache
def _executor(backend: OpenCl, variant: str, heads: int, width: int, dtype: str) -> Any:
    """One serves every count of tokens, as in the model."""
    # Not at the top: a version of the library that lacks these must still load the suite, and skip it.
    from kernelgate.graph import Executor, blocks

    return Executor(backend.queue, blocks.fusion_block(heads, width=width, dtype=dtype), variant=variant)


@dataclass(frozen=True)
class _BlockCall:
    executor: Any
    arrays: Mapping[str, Any]

    def __call__(self) -> Any:
        return self.executor(self.arrays)["y"]


class FusionWorkload(SampledWorkload):
    def __init__(self, case: FusionCase) -> None:
        super().__init__()
        self.case = case
        heads, image, text, width = case.shape
        sizes = [("q", image, 1.0), ("k", text, 3 / math.sqrt(width)), ("v", text, 1.0)]
        self.operands = {
            name: inputs.typed_normal((heads, tokens, width), case.numpy_dtype, seed, scale)
            for seed, (name, tokens, scale) in enumerate(sizes, 1)
        }
        # These scores lie far within the clamp, so the global maximum cancels.
        self.rows = inputs.sampled_rows(image)
        q, k, v = self.operands.values()
        weights = np.exp(q[:, self.rows].astype(np.float64) @ k.astype(np.float64).mT)
        self.expected = weights @ v.astype(np.float64) / weights.sum(-1, keepdims=True)

    def _arrays(self, backend: Backend) -> dict[str, Any]:
        return {name: self.on(backend, name, values) for name, values in self.operands.items()}

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        heads, _, _, width = self.case.shape
        return _BlockCall(_executor(backend, variant, heads, width, self.case.dtype), self._arrays(backend))

    def numpy_call(self, backend: Host) -> Call:
        q, k, v = self._arrays(backend).values()
        scores, out = np.empty(self.case.shape[:3], np.float32), np.empty_like(q)

        def call() -> Any:
            np.matmul(q, k.mT, out=scores)
            np.clip(np.subtract(scores, scores.max(), out=scores), -_LIMIT, _LIMIT, out=scores)
            np.exp(np.subtract(scores, scores.max(-1, keepdims=True), out=scores), out=scores)
            np.divide(scores, scores.sum(-1, keepdims=True), out=scores)
            np.matmul(scores, v, out=out)
            return out

        return call

    def torch_call(self, backend: pytorch.Torch) -> Call:
        (q, k, v), bmm = self._arrays(backend).values(), backend.torch.bmm

        def call() -> Any:
            scores = bmm(q, k.mT)
            return bmm(scores.sub_(scores.max()).clamp_(-_LIMIT, _LIMIT).softmax(-1), v)

        return call

    def tolerance(self, expected: NDArray[Any]) -> float:
        return 1e-4

    def verify(self, backend: Backend, call: Call) -> None:
        require_close(self.output(backend, call)[:, self.rows], self.expected, self.tolerance(self.expected))


class Dino(Suite):
    operation = "pipeline"
    version = "1"
    cases = FusionCase.load("dino")
    peers = {
        "numpy": Peer(("cpu",), host.backend, FusionWorkload.numpy_call),
        "torch": Peer(("gpu",), pytorch.backend, FusionWorkload.torch_call),
    }

    @classmethod
    def workload(cls, case: FusionCase) -> Workload:
        return FusionWorkload(case)

    @classmethod
    def library_operations(cls) -> Mapping[str, Any]:
        if importlib.util.find_spec("kernelgate.graph") is None:
            return {}
        return {cls.operation: importlib.import_module("kernelgate.graph").PIPELINE}

    def track_reduction_share(self, case: str, variant: str) -> float:
        """Of the time that the block's kernels take on the device."""
        call, _ = self._profiled_call(case, variant)
        if not isinstance(call, _BlockCall):
            raise SkipNotImplemented("a peer's kernels are not timed one by one")
        shares: list[float] = []
        deadline = time.perf_counter() + _PROFILE_SECONDS
        while not shares or time.perf_counter() < deadline:
            seconds = call.executor.profile(call.arrays)
            shares.append(
                sum(seconds[node] for node in seconds if node.op == "reduce") / sum(seconds.values())
            )
        return 100 * statistics.median(shares)

    track_reduction_share.unit = "% of the device's time in the reduction"  # type: ignore[attr-defined]
    track_reduction_share.beside = "time_call"  # type: ignore[attr-defined]
