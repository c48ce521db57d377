"""Reductions: Grounding DINO's global maximum, OpenVINO's test shapes, rows, columns and small inputs."""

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
from .support.cases import FLOATS, Case
from .support.suite import Peer, Suite
from .support.workloads import Workload, require_close

_EPSILON = {"float64": 2**-52, "float32": 2**-23, "float16": 2**-10, "bfloat16": 2**-7}
_MOST_AXES = 32
_LARGE_FACTORS = 8


@dataclass(frozen=True, kw_only=True)
class ReduceCase(Case):
    dtypes = FLOATS

    op: Literal["max", "min", "sum", "prod", "mean"]
    axes: tuple[int, ...] | None = None

    @classmethod
    def completed(cls, values: dict[str, Any]) -> dict[str, Any]:
        rank, axes = len(values["shape"]), values.get("axes")
        if axes is None or not rank:
            return values
        counted = sorted({axis % rank for axis in axes if -rank <= axis < rank})
        if len(counted) != max(len(axes), 1):
            raise ValueError(
                f"axes must be one or more from {-rank} to {rank - 1}, each once, not {list(axes)}; "
                "leave it out to reduce all"
            )
        return values | {"axes": tuple(counted)}

    def check(self) -> None:
        if len(self.shape) > _MOST_AXES:
            raise ValueError(f"shape has {len(self.shape)} sizes; the limit is {_MOST_AXES}")
        super().check()

    @property
    def count(self) -> int:
        return math.prod(self.shape if self.axes is None else [self.shape[axis] for axis in self.axes])

    @property
    def flops(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return (self.flops + self.flops // self.count) * self.itemsize


def _factors(case: ReduceCase) -> NDArray[Any]:
    """Signs, and a few others for each output. A product of normal values would be 0, however it was made."""
    rng = np.random.default_rng(1)
    is_large = rng.random(case.shape, np.float32) < _LARGE_FACTORS / case.count
    return np.asarray(
        np.copysign(np.where(is_large, np.float32(1.25), np.float32(1)), inputs.normal(case.shape, 1))
    )


def _decided_at(edge: int, values: NDArray[Any], case: ReduceCase) -> NDArray[Any]:
    """A maximum lies below 0 and a minimum above, so that a total which starts at 0 shows too."""
    sign = {"max": -1, "min": 1}.get(case.op)
    changed = sign * (np.abs(values) + 2) if sign else values.copy()
    place = tuple(
        edge if case.axes is None or axis in case.axes else slice(None) for axis in range(values.ndim)
    )
    changed[place] = sign or (2 if case.op == "prod" else math.sqrt(case.count))
    return changed


class ReduceWorkload(Workload):
    def __init__(self, case: ReduceCase, edge: int | None = None) -> None:
        """With an `edge` of 0 or -1, each output's first or last term decides it."""
        super().__init__()
        self.case = case
        values = _factors(case) if case.op == "prod" else inputs.normal(case.shape, seed=1)
        values = values if edge is None else _decided_at(edge, values, case)
        self.x = values.astype(case.numpy_dtype, copy=False)
        self.expected = inputs.cached(
            ("reduce", Reduce.version, case.op, case.dtype, case.shape, case.axes, edge),
            lambda: np.asarray(getattr(np, case.op)(self.x.astype(np.float64), case.axes)),
        )

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        x, op, axes = self.on(backend, "x", self.x), self.case.op, self.case.axes
        return lambda: kernels.reduce(x, op, axes, variant=variant)

    def numpy_call(self, backend: Host) -> Call:
        x, axes = self.on(backend, "x", self.x), self.case.axes
        method = getattr(x, self.case.op)
        if self.case.op in ("sum", "mean") and x.itemsize == 2:
            return lambda: method(axes, dtype=np.float32)  # Left alone, numpy rounds every partial sum.
        return lambda: method(axes)

    def torch_call(self, backend: pytorch.Torch) -> Call:
        x, op, axes = self.on(backend, "x", self.x), self.case.op, self.case.axes
        function = getattr(backend.torch, f"a{op}" if op in ("max", "min") else op)
        return (lambda: function(x)) if axes is None else (lambda: function(x, axes))

    def verify(self, backend: Backend, call: Call) -> None:
        case, tolerance = self.case, np.zeros(())
        if case.op == "prod":
            tolerance = 4 * _LARGE_FACTORS * _EPSILON[case.dtype] * np.abs(self.expected)
        elif case.op not in ("max", "min"):
            # The result's own rounding, and float32 sums of `count` terms of size 1.
            summing = 1e-4 * math.sqrt(case.count) / (case.count if case.op == "mean" else 1)
            tolerance = _EPSILON[case.dtype] * np.abs(self.expected) + summing
        require_close(backend.get(call()), self.expected, tolerance)


class Reduce(Suite):
    operation = "reduce"
    version = "1"
    cases = ReduceCase.load("reduce")
    peers = {
        "numpy": Peer(("cpu",), host.backend, ReduceWorkload.numpy_call),
        "torch": Peer(("gpu",), pytorch.backend, ReduceWorkload.torch_call),
    }

    @classmethod
    def workload(cls, case: ReduceCase) -> Workload:
        return ReduceWorkload(case)

    @classmethod
    def trials(cls, case: ReduceCase) -> Iterator[Workload]:
        return (ReduceWorkload(case, edge) for edge in (0, -1))
