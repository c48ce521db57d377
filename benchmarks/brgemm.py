"""`brgemm.execute`: one C from a batch of blocks, by the way that the handle is looked up, or by form."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelgate import kernels

from .support import inputs
from .support.backends import Backend, Call, OpenCl
from .support.cases import SINGLES, Case
from .support.suite import Suite
from .support.workloads import Workload, require_close


@dataclass(frozen=True, kw_only=True)
class BrgemmCase(Case):
    sizes = ("blocks", "m", "n", "k")
    dtypes = (*SINGLES, "int8")

    vnni: bool = False

    def check(self) -> None:
        super().check()
        if self.vnni and self.shape[3] % (group := 4 // self.itemsize):
            raise ValueError(
                f"with vnni in {self.dtype}, k must be a multiple of {group}, not {self.shape[3]}"
            )

    @property
    def flops(self) -> int:
        blocks, m, n, k = self.shape
        return 2 * blocks * m * n * k

    @property
    def host_bytes(self) -> int:
        """The reference has a product for each block."""
        return super().host_bytes + 2 * math.prod(self.shape[:3])

    @property
    def bytes(self) -> int:
        blocks, m, n, k = self.shape
        return blocks * (m + n) * k * self.itemsize + 4 * m * n


class BrgemmWorkload(Workload):
    written = ("c",)

    def __init__(self, case: BrgemmCase) -> None:
        super().__init__()
        self.case, (blocks, m, n, k) = case, case.shape
        self.is_integer = case.numpy_dtype.kind in "iu"
        scale = 20 if self.is_integer else (blocks * k) ** -0.25
        self.a = inputs.typed_normal((blocks, m, k), case.numpy_dtype, 1, scale)
        b = inputs.typed_normal((blocks, k, n), case.numpy_dtype, 2, scale)
        self.expected = (self.a.astype(np.float64) @ b.astype(np.float64)).sum(axis=0)
        group = 4 // case.itemsize if case.vnni else 1
        self.b = np.ascontiguousarray(b.reshape(blocks, k // group, group, n).swapaxes(2, 3))

    def _unwritten(self) -> NDArray[Any]:
        return np.full(self.expected.shape, 2**30, np.int32 if self.is_integer else np.float32)

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        (blocks, m, n, k), dtype, brgemm = self.case.shape, self.a.dtype, kernels.brgemm
        descriptor = brgemm.Descriptor(m, n, k, k, n, n, m * k, k * n, 0, dtype, dtype, vnni=self.case.vnni)
        handle = brgemm.dispatch(descriptor, backend.queue)
        a, b = self.on(backend, "a", self.a), self.on(backend, "b", self.b)
        c = self.on(backend, "c", self._unwritten())
        return lambda: brgemm.execute(handle, a, b, c, blocks, variant=variant)

    def verify(self, backend: Backend, call: Call) -> None:
        c = self.on(backend, "c", self._unwritten())
        c.set(self._unwritten())
        call()
        require_close(backend.get(c), self.expected, 0 if self.is_integer else 1e-4)


class Brgemm(Suite):
    operation = "brgemm"
    varies_host_work = True
    version = "1"
    cases = BrgemmCase.load("brgemm")

    @classmethod
    def workload(cls, case: BrgemmCase) -> Workload:
        return BrgemmWorkload(case)
