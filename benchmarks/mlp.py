"""Multilayer perceptrons: the cases of Intel's graph-compiler, pull request 353."""

import functools
import itertools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kernelgate import kernels

from .peers import host, pytorch
from .support import inputs
from .support.backends import Backend, Call, Host, OpenCl
from .support.cases import SINGLES, Case
from .support.suite import Peer, Suite
from .support.workloads import Workload, require_close

_MOST_LAYERS = 64


@dataclass(frozen=True, kw_only=True)
class MlpCase(Case):
    """`shape` is the input's width, then each layer's. Every layer has a bias and a relu."""

    dtypes = SINGLES

    batch: int

    def check(self) -> None:
        if not 2 <= len(self.shape) <= _MOST_LAYERS + 1:
            raise ValueError(f"shape must be the input's width, then those of 1 to {_MOST_LAYERS} layers")
        super().check()
        self.require_range("batch", 1)

    @property
    def free_sizes(self) -> tuple[int, ...]:
        return (self.batch,)

    def with_free_sizes(self, sizes: tuple[int, ...]) -> Self:
        return replace(self, batch=sizes[0])

    @property
    def device_bytes(self) -> int:
        return self.bytes + 2 * self.batch * max(self.shape) * self.itemsize

    @property
    def weight_count(self) -> int:
        return sum(k * n for k, n in itertools.pairwise(self.shape))

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.weight_count

    @property
    def bytes(self) -> int:
        elements = self.weight_count + sum(self.shape[1:]) + self.batch * (self.shape[0] + self.shape[-1])
        return elements * self.itemsize


class MlpWorkload(Workload):
    def __init__(self, case: MlpCase) -> None:
        super().__init__()
        layers = list(enumerate(itertools.pairwise(case.shape)))
        normal = functools.partial(inputs.typed_normal, dtype=case.numpy_dtype)
        self.x = normal((case.batch, case.shape[0]), seed=1)
        # Weights of size 1 / sqrt(fan-in) keep the sums near 1, so a missing bias shows.
        self.weights = [normal((k, n), seed=10 + index, scale=k**-0.5) for index, (k, n) in layers]
        self.biases = [normal((n,), seed=100 + index) for index, (_, n) in layers]
        self.expected = inputs.cached(
            ("mlp output", Mlp.version, case.batch, case.shape, case.dtype), self._reference
        )
        self._packed: dict[OpenCl, kernels.Mlp] = {}

    def _reference(self) -> NDArray[np.float64]:
        values = self.x.astype(np.float64)
        for weights, bias in zip(self.weights, self.biases, strict=True):
            values = np.maximum(values @ weights.astype(np.float64) + bias.astype(np.float64), 0)
        return values

    def network(self, backend: OpenCl) -> kernels.Mlp:
        if backend not in self._packed:
            self._packed[backend] = kernels.Mlp(backend.queue, self.weights, self.biases)
        return self._packed[backend]

    def forget(self, backend: Backend) -> None:
        super().forget(backend)
        self._packed = {each: mlp for each, mlp in self._packed.items() if each is not backend}

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        mlp, x = self.network(backend), self.on(backend, "x", self.x)
        return lambda: mlp(x, variant=variant)

    def _operands(self, backend: Backend) -> tuple[Any, list[tuple[Any, Any]]]:
        def put(values: NDArray[Any]) -> Any:
            return backend.put(inputs.widened(values) if isinstance(backend, Host) else values)

        return put(self.x), list(zip(map(put, self.weights), map(put, self.biases), strict=True))

    def numpy_call(self, backend: Host) -> Call:
        x, layers = self._operands(backend)

        def call() -> Any:
            values = x
            for weights, bias in layers:
                values = values @ weights
                values += bias
                np.maximum(values, 0, out=values)
            return values

        return call

    def torch_call(self, backend: pytorch.Torch) -> Call:
        (x, layers), addmm = self._operands(backend), backend.torch.addmm

        def call() -> Any:
            values = x
            for weights, bias in layers:
                values = addmm(bias, values, weights).relu_()
            return values

        return call

    def torch_graph_call(self, backend: pytorch.Torch) -> Call:
        return backend.graph_of(self.torch_call(backend))

    def verify(self, backend: Backend, call: Call) -> None:
        # float32 sums land near 1e-6 here, and TF32 near 1e-3. In 16 bits, each layer's output is rounded.
        tolerance = 1e-4 if self.x.itemsize == 4 else 2**-5 + 2**-6 * np.abs(self.expected)
        require_close(backend.get(call()), self.expected, tolerance)


class Mlp(Suite):
    operation = "mlp"
    version = "1"
    cases = MlpCase.load("mlp")
    peers = {
        "numpy": Peer(("cpu",), host.backend, MlpWorkload.numpy_call),
        "torch": Peer(("gpu",), pytorch.backend, MlpWorkload.torch_call),
        "torch_graph": Peer(("gpu",), pytorch.backend, MlpWorkload.torch_graph_call),
    }

    @classmethod
    def workload(cls, case: MlpCase) -> Workload:
        return MlpWorkload(case)
