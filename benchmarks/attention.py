"""Attention: fused against unfused, and packing K and V in every task against once."""

import functools
import inspect
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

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
    boolean_mask: bool = False
    """Whether the mask is given as booleans, in place of numbers that are added."""
    is_causal: bool = False
    """Whether the call is told so, with no array for it."""
    key_heads: int | None = None
    """The heads of k and v, if they are fewer than q's."""
    kernel_m: int | None = None
    """The rows of a task, in place of `auto`'s choice."""

    def check(self) -> None:
        super().check()
        self.require_range("kernel_m", 1, self.shape[2])
        self.require_range("key_heads", 1, self.shape[1])
        if self.shape[1] % (self.key_heads or 1):
            raise ValueError(
                f"key_heads must divide the {self.shape[1]} heads in shape, but is {self.key_heads}"
            )
        if self.boolean_mask and not self.mask:
            raise ValueError("boolean_mask needs a mask: padding, causal or full")
        if self.shape[4] > _WIDEST:
            raise ValueError(f"the width, last in shape, must be at most {_WIDEST}, not {self.shape[4]}")

    @property
    def free_sizes(self) -> tuple[int, ...]:
        return (*self.shape[2:4], self.shape[0])

    def with_free_sizes(self, sizes: tuple[int, ...]) -> Self:
        m, keys, batch = sizes
        return replace(self, shape=(batch, self.shape[1], m, keys, self.shape[4]))

    @property
    def mask_shape(self) -> tuple[int, int]:
        m, keys = self.shape[2:4]
        return {None: 0, "padding": 1}.get(self.mask, m), keys

    @property
    def flops(self) -> int:
        batch, heads, m, _, width = self.shape
        hidden = self._seen_keys * (self._seen_keys - 1) // 2 if self.is_causal else 0
        return 4 * batch * heads * (m * self._seen_keys - hidden) * width

    @property
    def bytes(self) -> int:
        batch, heads, m, _, width = self.shape
        rows = heads * m + (self.key_heads or heads) * self._seen_keys
        mask_bytes = math.prod(self.mask_shape) * (1 if self.boolean_mask else self.itemsize)
        return 2 * batch * rows * width * self.itemsize + mask_bytes

    @property
    def _seen_keys(self) -> int:
        return min(self.shape[2:4]) if self.is_causal else self.shape[3]

    @property
    def needs_newer_call(self) -> bool:
        """Whether it needs what came with `is_causal`. The gate's base may lack that."""
        return self.is_causal or self.boolean_mask or self.key_heads not in (None, self.shape[1])


def _mask(case: AttentionCase, sees_every_key: bool) -> NDArray[Any]:
    m, keys = case.shape[2:4]
    if sees_every_key and case.boolean_mask:
        return np.ones(case.mask_shape, bool)
    if sees_every_key or case.mask == "full":
        values = inputs.typed_normal(case.mask_shape, case.numpy_dtype, seed=3)
        # About one key in six is excluded. The first never is, so that every row sees one.
        return np.asarray((values > -1) | (np.arange(keys) == 0)) if case.boolean_mask else values
    keeps = np.arange(keys) <= (
        np.arange(m)[:, None] if case.mask == "causal" else np.array([[keys * 3 // 4]])
    )
    return keeps if case.boolean_mask else np.where(keeps, 0, -np.inf).astype(case.numpy_dtype)


class AttentionWorkload(SampledWorkload):
    def __init__(self, case: AttentionCase, *, sees_every_key: bool = False) -> None:
        super().__init__()
        self.case = case
        self._rounding_scores: list[Call] = []
        batch, heads, m, keys, width = case.shape
        key_heads = case.key_heads or heads
        # Large queries make the weights uneven, so that the results are not all near 0.
        sizes = [("q", heads, m, 3.0), ("k", key_heads, keys, 1.0), ("v", key_heads, keys, 1.0)]
        self.operands = {
            name: inputs.typed_normal((batch, count, tokens, width), case.numpy_dtype, seed, scale)
            for seed, (name, count, tokens, scale) in enumerate(sizes)
        }
        if case.mask:
            self.operands["mask"] = _mask(case, sees_every_key)
        self.rows = inputs.sampled_rows(m)
        q = self.operands["q"][:, :, self.rows].astype(np.float64)
        k, v = (self.operands[name].astype(np.float64)[:, :, None] for name in "kv")
        scores = q.reshape(batch, key_heads, -1, *q.shape[2:]) @ k.mT / math.sqrt(width)
        weights = np.exp(scores + self._biases(self.rows))
        self.expected = (weights @ v / weights.sum(-1, keepdims=True)).reshape(q.shape)

    def _biases(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """What the mask and causality add to the scores of these rows."""
        m, keys = self.case.shape[2:4]
        mask = np.broadcast_to(self.operands.get("mask", 0), (m, keys))[rows]
        biases = (np.where(mask, 0, -np.inf) if self.case.boolean_mask else mask).astype(np.float32)
        if self.case.is_causal:
            biases[np.arange(keys) > rows[:, None]] = -np.inf
        return biases

    def arrays(self, backend: Backend) -> dict[str, Any]:
        widen = inputs.widened if isinstance(backend, Host) else np.asarray
        return {name: self.on(backend, name, widen(values)) for name, values in self.operands.items()}

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        arrays, kernel_m = self.arrays(backend), self.case.kernel_m
        options: dict[str, Any] = {"variant": variant, **({"split": kernel_m} if kernel_m else {})}
        if self.case.needs_newer_call:
            if "is_causal" not in inspect.signature(kernels.attention).parameters:
                raise NotImplementedError("this version of the library lacks causal and grouped attention")
            options["is_causal"] = self.case.is_causal
        call = functools.partial(kernels.attention, **arrays, **options)
        if variant == "unfused":
            self._rounding_scores.append(call)
        return call

    def numpy_call(self, backend: Host) -> Call:
        q, k, v, *mask = self.arrays(backend).values()
        m, keys, width = self.case.shape[2:]
        if self.case.is_causal or self.case.boolean_mask:
            mask = [self._biases(np.arange(m))]
        shape = q.shape
        if k.shape[1] < q.shape[1]:
            q = q.reshape(*k.shape[:2], -1, m, width)
            k, v = (np.broadcast_to(each[:, :, None], (*q.shape[:3], keys, width)) for each in (k, v))
        parts = list(np.ndindex(q.shape[:-2] if m * keys >= _SCORES_OF_A_LARGE_HEAD else ()))
        scores, out = np.empty((*q[parts[0]].shape[:-1], keys), np.float32), np.empty_like(q)

        def call() -> Any:
            for part in parts:
                np.matmul(q[part] * width**-0.5, k[part].mT, out=scores)
                if mask:
                    np.add(scores, mask[0], out=scores)
                np.exp(np.subtract(scores, scores.max(-1, keepdims=True), out=scores), out=scores)
                np.matmul(scores, v[part], out=out[part])
                out[part] /= scores.sum(-1, keepdims=True)
            return out.reshape(shape)

        return call

    def torch_call(self, backend: pytorch.Torch) -> Call:
        q, k, v, *mask = self.arrays(backend).values()
        fused = backend.torch.nn.functional.scaled_dot_product_attention
        case, grouping = self.case, {"enable_gqa": True} if k.shape[1] < q.shape[1] else {}
        if case.mask == "causal" or (case.is_causal and not mask):
            return lambda: fused(q, k, v, is_causal=True, **grouping)
        if case.is_causal:  # PyTorch takes one or the other.
            mask = [backend.put(self._biases(np.arange(case.shape[2])).astype(case.numpy_dtype))]
        return lambda: fused(q, k, v, *mask, **grouping)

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
