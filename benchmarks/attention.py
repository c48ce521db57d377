"""Attention: fused against unfused, and packing K and V in every task against once."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kernelgate import kernels

from .peers import host, pytorch
from .support import inputs
from .support.backends import Backend, Call, Host, OpenCl
from .support.cases import SINGLES, Case
from .support.suite import Peer, Suite
from .support.workloads import SampledWorkload, Workload, require_close

# numpy is faster a head at a time once a head's scores are this many, since they then stay in a cache.
_SCORES_OF_A_LARGE_HEAD = 1 << 16
_WIDEST = 256


@dataclass(frozen=True, kw_only=True)
class AttentionCase(Case):
    sizes = ("batch", "heads", "queries", "keys", "width")
    dtypes = SINGLES

    mask: Literal["padding", "causal", "full"] | None = None
    """A full one has a value of its own for each query and key."""
    kernel_m: int | None = None
    """The rows of a task, in place of `auto`'s choice."""

    def check(self) -> None:
        super().check()
        self.require_range("kernel_m", 1, self.shape[2])
        if self.shape[4] > _WIDEST:
            raise ValueError(f"the width, last in shape, must be at most {_WIDEST}, not {self.shape[4]}")

    @property
    def mask_shape(self) -> tuple[int, int]:
        m, keys = self.shape[2:4]
        return {None: 0, "padding": 1}.get(self.mask, m), keys

    @property
    def flops(self) -> int:
        return 4 * math.prod(self.shape)

    @property
    def bytes(self) -> int:
        batch, heads, m, keys, width = self.shape
        return (2 * batch * heads * (m + keys) * width + math.prod(self.mask_shape)) * self.itemsize


class AttentionWorkload(SampledWorkload):
    def __init__(self, case: AttentionCase, *, sees_every_key: bool = False) -> None:
        super().__init__()
        self.case = case
        self._rounding_scores: list[Call] = []
        batch, heads, m, keys, width = case.shape
        # Large queries make the weights uneven, so that the results are not all near 0.
        self.operands = {
            name: inputs.typed_normal((batch, heads, tokens, width), case.numpy_dtype, seed, scale)
            for seed, (name, tokens, scale) in enumerate([("q", m, 3.0), ("k", keys, 1.0), ("v", keys, 1.0)])
        }
        if case.mask == "full" or (case.mask and sees_every_key):
            self.operands["mask"] = inputs.typed_normal(case.mask_shape, case.numpy_dtype, seed=3)
        elif case.mask:
            last_seen = np.arange(m)[:, None] if case.mask == "causal" else np.array([[keys * 3 // 4]])
            self.operands["mask"] = np.where(np.arange(keys) <= last_seen, 0, -np.inf).astype(
                case.numpy_dtype
            )
        self.rows = inputs.sampled_rows(m)
        q, k, v = (self.operands[name].astype(np.float64) for name in "qkv")
        mask = np.broadcast_to(self.operands.get("mask", 0), (m, keys))[self.rows].astype(np.float64)
        weights = np.exp(q[:, :, self.rows] @ k.mT / math.sqrt(width) + mask)
        self.expected = weights @ v / weights.sum(-1, keepdims=True)

    def arrays(self, backend: Backend) -> dict[str, Any]:
        widen = inputs.widened if isinstance(backend, Host) else np.asarray
        return {name: self.on(backend, name, widen(values)) for name, values in self.operands.items()}

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        arrays, kernel_m = self.arrays(backend), self.case.kernel_m
        options: dict[str, Any] = {"variant": variant, **({"split": kernel_m} if kernel_m else {})}
        call = functools.partial(kernels.attention, **arrays, **options)
        if variant == "unfused":
            self._rounding_scores.append(call)
        return call

    def numpy_call(self, backend: Host) -> Call:
        q, k, v, *mask = self.arrays(backend).values()
        m, keys, width = self.case.shape[2:]
        parts = list(np.ndindex(q.shape[:2] if m * keys >= _SCORES_OF_A_LARGE_HEAD else ()))
        scores, out = np.empty((*q[parts[0]].shape[:-1], keys), np.float32), np.empty_like(q)

        def call() -> Any:
            for part in parts:
                np.matmul(q[part] * width**-0.5, k[part].mT, out=scores)
                if mask:
                    np.add(scores, mask[0], out=scores)
                np.exp(np.subtract(scores, scores.max(-1, keepdims=True), out=scores), out=scores)
                np.matmul(scores, v[part], out=out[part])
                out[part] /= scores.sum(-1, keepdims=True)
            return out

        return call

    def torch_call(self, backend: pytorch.Torch) -> Call:
        q, k, v, *mask = self.arrays(backend).values()
        fused = backend.torch.nn.functional.scaled_dot_product_attention
        if self.case.mask == "causal":
            return lambda: fused(q, k, v, is_causal=True)
        return lambda: fused(q, k, v, *mask)

    def tolerance(self, expected: NDArray[Any]) -> NDArray[Any] | float:
        # float32 lands near 1e-6 here, and TF32 near 1e-3. In 16 bits, weights and results are rounded.
        return 1e-4 if self.case.itemsize == 4 else 2**-7 * (1 + np.abs(expected))

    def verify(self, backend: Backend, call: Call) -> None:
        tolerance = self.tolerance(self.expected)
        if self.case.itemsize == 2 and call in self._rounding_scores:
            tolerance = 2**-3  # They reach 16.
        require_close(self.output(backend, call)[:, :, self.rows], self.expected, tolerance)


class Attention(Suite):
    operation = "attention"
    version = "1"
    cases = AttentionCase.load("attention")
    peers = {
        "numpy": Peer(("cpu",), host.backend, AttentionWorkload.numpy_call),
        "torch": Peer(("cpu", "gpu"), pytorch.backend, AttentionWorkload.torch_call),
    }

    @classmethod
    def workload(cls, case: AttentionCase) -> Workload:
        return AttentionWorkload(case)

    @classmethod
    def trials(cls, case: AttentionCase) -> Iterator[Workload]:
        yield AttentionWorkload(case, sees_every_key=True)
