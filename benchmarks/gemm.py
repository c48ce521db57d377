"""Batched GEMM: many small products, attention's products, odd shapes, and one large product."""

import functools
import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kernelgate import kernels

from .peers import clblast, host, pytorch
from .support import inputs
from .support.backends import Backend, Call, Host, OpenCl
from .support.cases import FLOATS, Case
from .support.suite import Peer, Suite
from .support.workloads import SampledWorkload, Workload, require_close

# Of a sum near 1. TF32 would err by 1e-3, and a sum kept in 16 bits by several of its last places.
_TOLERANCES = {"float32": 2e-5, "complex64": 2e-5, "bfloat16": 2**-8, "float16": 2**-11}
_DOUBLE_TOLERANCE = 1e-13
_CONTENDERS = 10


@dataclass(frozen=True, kw_only=True)
class GemmCase(Case):
    sizes = ("matrices", "m", "n", "k")
    dtypes = (*FLOATS, "complex64", "complex128")

    a_transposed: bool = False
    b_transposed: bool = False
    call: Literal["strided", "listed", "matmul"] = "strided"
    """The public call that is timed. In a strided case, `offsets` gets lists all the same."""

    @classmethod
    def completed(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Three sizes are those of one product."""
        return values | {"shape": (1, *values["shape"])} if len(values["shape"]) == 3 else values

    @property
    def device_bytes(self) -> int:
        return self.bytes + _CONTENDERS * math.prod(self.shape[:3]) * self.itemsize

    @property
    def flops(self) -> int:
        matrices, m, n, k = self.shape
        return (8 if self.dtype.startswith("complex") else 2) * matrices * m * n * k

    @property
    def bytes(self) -> int:
        matrices, m, n, k = self.shape
        return matrices * (m * k + k * n + m * n) * self.itemsize


class GemmWorkload(SampledWorkload):
    def __init__(self, case: GemmCase) -> None:
        super().__init__()
        self.case = case
        matrices, m, n, k = case.shape
        a_shape = (matrices, k, m) if case.a_transposed else (matrices, m, k)
        self.a = inputs.typed_normal(a_shape, case.numpy_dtype, seed=1)
        b_shape = (matrices, n, k) if case.b_transposed else (matrices, k, n)
        self.b = inputs.typed_normal(b_shape, case.numpy_dtype, seed=2, scale=k**-0.5)
        self.lds, self.strides = (a_shape[-1], b_shape[-1], n), (m * k, k * n, m * n)
        self.scalars = np.ones(matrices, np.float32), np.zeros(matrices, np.float32)
        self.offsets = [np.arange(matrices) * stride for stride in self.strides]
        self._outputs = weakref.WeakKeyDictionary[Call, Any]()

    def _operands(self, backend: Backend) -> tuple[Any, Any, Any]:
        """Each contender has its own C, full of NaN, so it cannot pass on another's result."""
        convert = inputs.widened if isinstance(backend, Host) else np.asarray
        c = convert(np.full(self.case.shape[:3], np.nan, self.a.dtype))
        return self.on(backend, "a", convert(self.a)), self.on(backend, "b", convert(self.b)), backend.put(c)

    def _upright(
        self, a: Any, b: Any, turn: Callable[[Any], Any] = lambda stored: stored.mT
    ) -> tuple[Any, Any]:
        return turn(a) if self.case.a_transposed else a, turn(b) if self.case.b_transposed else b

    def _writing(self, c: Any, call: Call) -> Call:
        self._outputs[call] = c
        return call

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        (a, b, c), queue, (matrices, m, n, k) = self._operands(backend), backend.queue, self.case.shape
        transposed = self.case.a_transposed, self.case.b_transposed
        if self.case.call == "matmul":
            left, right = self._upright(a, b, lambda stored: stored.transpose((0, 2, 1)))
            return self._writing(c, lambda: kernels.matmul(left, right, out=c, variant=variant))
        if variant == "offsets" or self.case.call == "listed":
            listed: tuple[Any, ...] = (
                queue,
                m,
                n,
                k,
                a,
                b,
                c,
                *self.scalars,
                *self.lds,
                *self.offsets,
                *transposed,
            )
            return self._writing(c, lambda: kernels.gemm_batched(*listed, variant=variant))
        strided: tuple[Any, ...] = (
            queue,
            m,
            n,
            k,
            matrices,
            a,
            b,
            c,
            *self.lds,
            *self.strides,
            1.0,
            0.0,
            *transposed,
        )
        return self._writing(c, lambda: kernels.gemm_strided_batched(*strided, variant=variant))

    def clblast_call(self, backend: OpenCl) -> Call:
        if self.case.dtype != "float32" or self.case.a_transposed:
            raise NotImplementedError("CLBlast is measured in float32 only, and with A as it lies")
        (a, b, c), (matrices, m, n, k) = self._operands(backend), self.case.shape
        queue, transposed = backend.queue, self.case.b_transposed
        if self.case.call == "listed":
            listed = list(zip((a, b, c), self.offsets, self.lds, strict=True))
            call = clblast.sgemm_batched(queue, (m, n, k), self.scalars, listed, b_transposed=transposed)
        else:
            operands = list(zip((a, b, c), (0, 0, 0), self.lds, self.strides, strict=True))
            call = clblast.sgemm_strided_batched(
                queue, (m, n, k), matrices, operands, b_transposed=transposed
            )

        def without_event() -> None:
            """It may launch several kernels, and its event times the last alone."""
            call()

        return self._writing(c, without_event)

    def numpy_call(self, backend: Host) -> Call:
        a, b, c = self._operands(backend)
        a, b = self._upright(a, b)
        return self._writing(c, lambda: np.matmul(a, b, out=c))

    def torch_call(self, backend: pytorch.Torch) -> Call:
        (a, b, c), bmm = self._operands(backend), backend.torch.bmm
        a, b = self._upright(a, b)
        return self._writing(c, lambda: bmm(a, b, out=c))

    def torch_graph_call(self, backend: pytorch.Torch) -> Call:
        eager = self.torch_call(backend)
        replay = backend.graph_of(eager)
        return self._writing(self._outputs[eager].fill_(np.nan), replay)

    def output(self, backend: Backend, call: Call) -> NDArray[Any]:
        call()
        backend.finish()
        return backend.get(self._outputs[call])

    def tolerance(self, expected: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(_TOLERANCES.get(self.case.dtype, _DOUBLE_TOLERANCE) * (1 + np.abs(expected)))

    @functools.cached_property
    def _reference(self) -> tuple[tuple[NDArray[np.intp], NDArray[np.intp]], NDArray[Any]]:
        """Some rows of some matrices, and their values in double precision."""
        chosen, rows = (inputs.sampled_rows(count) for count in self.case.shape[:2])
        wide = np.complex128 if self.a.dtype.kind == "c" else np.float64
        a, b = self._upright(self.a, self.b)
        products = [a[index, rows].astype(wide) @ b[index].astype(wide) for index in chosen]
        return (chosen[:, None], rows), np.array(products)

    def verify(self, backend: Backend, call: Call) -> None:
        places, expected = self._reference
        require_close(self.output(backend, call)[places], expected, self.tolerance(expected))


class Gemm(Suite):
    operation = "gemm"
    version = "1"
    cases = GemmCase.load("gemm")
    peers = {
        "clblast": Peer(("cpu", "gpu"), clblast.backend, GemmWorkload.clblast_call),
        "numpy": Peer(("cpu",), host.backend, GemmWorkload.numpy_call),
        "torch": Peer(("gpu",), pytorch.backend, GemmWorkload.torch_call),
        "torch_graph": Peer(("gpu",), pytorch.backend, GemmWorkload.torch_graph_call),
    }

    @classmethod
    def workload(cls, case: GemmCase) -> Workload:
        return GemmWorkload(case)
