"""Reductions: Grounding DINO's global maximum, OpenVINO's test shapes, rows, columns and small inputs."""

import math
from dataclasses import dataclass

import numpy as np

from kernelgate import kernels

from .peers import host, pytorch
from .support import inputs
from .support.backends import Backend, Call, Host, OpenCl
from .support.cases import Case
from .support.suite import Peer, Suite, Workload, require_close

_EPSILON = {"float64": 2**-52, "float32": 2**-23, "float16": 2**-10, "bfloat16": 2**-7}


@dataclass(frozen=True, kw_only=True)
class ReduceCase(Case):
    op: str
    axes: tuple[int, ...] | None = None

    @property
    def count(self) -> int:
        return math.prod(self.shape if self.axes is None else [self.shape[axis] for axis in self.axes])

    @property
    def flops(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return (self.flops + self.flops // self.count) * self.itemsize


class ReduceWorkload(Workload):
    def __init__(self, case: ReduceCase) -> None:
        super().__init__()
        self.case = case
        self.x = inputs.normal(case.shape, seed=1).astype(case.numpy_dtype, copy=False)
        self.expected = inputs.cached(
            ("reduce", Reduce.version, case.op, case.dtype, case.shape, case.axes),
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
        if case.op not in ("max", "min"):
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
