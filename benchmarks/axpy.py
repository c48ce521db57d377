"""Batched axpy: CLBlast's 200 long vectors, many short ones, a submatrix, and scattered vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelgate import kernels

from .peers import clblast, host, pytorch
from .support import inputs
from .support.backends import Backend, Call, Host, OpenCl
from .support.cases import Case
from .support.suite import Peer, Suite
from .support.workloads import Workload, require_close

_ALPHA = 0.75
_CHECKED_WHOLE_BYTES = 1 << 24


@dataclass(frozen=True, kw_only=True)
class AxpyCase(Case):
    sizes = ("vectors", "n")

    stride: int | None = None
    """From one vector to the next, when they do not touch."""
    scattered: bool = False
    """Whether the vectors of x are taken in a shuffled order, each with its own alpha."""

    def check(self) -> None:
        super().check()
        self.require_range("stride", self.shape[1])

    @property
    def device_bytes(self) -> int:
        return 2 * self.shape[0] * (self.stride or self.shape[1]) * self.itemsize

    @property
    def host_bytes(self) -> int:
        return self.device_bytes

    @property
    def flops(self) -> int:
        return 2 * self.shape[0] * self.shape[1]

    @property
    def footprint(self) -> int:
        return self.flops * self.itemsize

    @property
    def bytes(self) -> int:
        return self.footprint * 3 // 2


class AxpyWorkload(Workload):
    """Each call adds the same term to y, so y grows in a line and stays far from overflow."""

    written = ("y",)

    def __init__(self, case: AxpyCase) -> None:
        super().__init__()
        self.case = case
        self.vectors, self.n = case.shape
        self.stride = case.stride or self.n
        self.x, self.y = (inputs.normal((self.vectors, self.stride), seed) for seed in (1, 2))
        rng = np.random.default_rng(3)
        self.x_rows = rng.permutation(self.vectors) if case.scattered else np.arange(self.vectors)
        alphas = rng.uniform(0.5, 1, self.vectors) if case.scattered else np.full(self.vectors, _ALPHA)
        self.lists = (
            alphas.astype(np.float32),
            self.x_rows * self.stride,
            np.arange(self.vectors, dtype=np.int64) * self.stride,
        )

    def operands(self, backend: Backend) -> tuple[Any, Any]:
        return self.on(backend, "x", self.x), self.on(backend, "y", self.y)

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        (x, y), queue, n, vectors, stride = (
            self.operands(backend),
            backend.queue,
            self.n,
            self.vectors,
            self.stride,
        )
        if self.case.scattered or variant == "offsets":
            return lambda: kernels.axpy_batched(queue, n, x, y, *self.lists, variant=variant)
        return lambda: kernels.axpy_strided_batched(
            queue, n, vectors, x, y, _ALPHA, stride, stride, variant=variant
        )

    def clblast_call(self, backend: OpenCl) -> Call:
        x, y = self.operands(backend)
        return clblast.saxpy_batched(backend.queue, self.n, x, y, *self.lists)

    def numpy_call(self, backend: Host) -> Call:
        x, y = (operand[:, : self.n] for operand in self.operands(backend))
        alphas, terms = self.lists[0][:, None], np.empty_like(y)
        if self.case.scattered:
            return lambda: np.add(y, np.multiply(x[self.x_rows], alphas, out=terms), out=y)
        return lambda: np.add(y, np.multiply(x, _ALPHA, out=terms), out=y)

    def scipy_each_call(self, backend: Host) -> Call:
        """BLAS has no batched axpy, so this is a call for each vector."""
        from scipy.linalg.blas import saxpy

        x, y = (operand[:, : self.n] for operand in self.operands(backend))
        n, updates = (
            self.n,
            list(zip(map(x.__getitem__, self.x_rows), y, self.lists[0].tolist(), strict=True)),
        )

        def call() -> None:
            for x_vector, y_vector, alpha in updates:
                saxpy(x_vector, y_vector, n, alpha)

        return call

    def scipy_whole_call(self, backend: Host) -> Call:
        """Vectors that touch and share an alpha are one long vector, which BLAS spreads over the cores."""
        from scipy.linalg.blas import saxpy

        if self.case.scattered or self.stride != self.n:
            raise NotImplementedError("the vectors are not one long vector")
        x, y = (operand.ravel() for operand in self.operands(backend))
        return lambda: saxpy(x, y, a=_ALPHA)

    def torch_call(self, backend: pytorch.Torch) -> Call:
        x, y = (operand[:, : self.n] for operand in self.operands(backend))
        if not self.case.scattered:
            return lambda: y.add_(x, alpha=_ALPHA)
        rows, alphas = backend.put(self.x_rows), backend.put(self.lists[0][:, None])
        return lambda: y.addcmul_(x.index_select(0, rows), alphas)

    def verify(self, backend: Backend, call: Call) -> None:
        self._verify(backend, call, is_whole=self.y.nbytes <= _CHECKED_WHOLE_BYTES)

    def verify_whole(self, backend: Backend, call: Call, trusted: Call) -> None:
        self._verify(backend, call, is_whole=True)

    def _verify(self, backend: Backend, call: Call, *, is_whole: bool) -> None:
        y = self.operands(backend)[1]
        rows = np.arange(self.vectors) if is_whole else inputs.sampled_rows(self.vectors)

        def sampled_y() -> NDArray[np.float64]:
            return np.array(
                backend.get(y) if is_whole else [backend.get(y[int(row)]) for row in rows], np.float64
            )

        expected = sampled_y()
        expected[:, : self.n] += self.lists[0][rows, None] * self.x[self.x_rows[rows], : self.n].astype(
            np.float64
        )
        call()
        backend.finish()
        require_close(sampled_y(), expected, 1e-6 * (1 + np.abs(expected)))


class Axpy(Suite):
    operation = "axpy"
    version = "1"
    cases = AxpyCase.load("axpy")
    peers = {
        "clblast": Peer(("cpu", "gpu"), clblast.backend, AxpyWorkload.clblast_call),
        "numpy": Peer(("cpu",), host.backend, AxpyWorkload.numpy_call),
        "scipy_each": Peer(("cpu",), host.backend, AxpyWorkload.scipy_each_call),
        "scipy_whole": Peer(("cpu",), host.backend, AxpyWorkload.scipy_whole_call),
        "torch": Peer(("gpu",), pytorch.backend, AxpyWorkload.torch_call),
    }

    @classmethod
    def workload(cls, case: AxpyCase) -> Workload:
        return AxpyWorkload(case)
