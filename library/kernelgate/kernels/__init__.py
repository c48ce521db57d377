"""The public kernels: pyopencl arrays in and out."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NoReturn

from kernelgate.kernels import brgemm
from kernelgate.kernels.axpy.call import axpy_batched, axpy_strided_batched
from kernelgate.kernels.axpy.variants import AXPY
from kernelgate.kernels.brgemm.variants import BRGEMM
from kernelgate.kernels.dot_attention import families as _attention_families  # noqa: F401 - they register
from kernelgate.kernels.dot_attention.call import attention
from kernelgate.kernels.dot_attention.variants import ATTENTION
from kernelgate.kernels.gemm.call import gemm_batched, gemm_strided_batched
from kernelgate.kernels.gemm.matmul import matmul
from kernelgate.kernels.gemm.variants import GEMM, gemm_tiling
from kernelgate.kernels.mlp import families as _product_families  # noqa: F401
from kernelgate.kernels.mlp.call import Mlp
from kernelgate.kernels.mlp.variants import MLP
from kernelgate.kernels.own.operations import own_operation
from kernelgate.kernels.own.plans import own_kernel
from kernelgate.kernels.reduction.call import reduce
from kernelgate.kernels.reduction.variants import REDUCE
from kernelgate.planning import SPLIT_M, Operation, tunable

_OPERATIONS: tuple[Operation[Any, Any, Any], ...] = (REDUCE, AXPY, GEMM, BRGEMM, MLP, ATTENTION, SPLIT_M)


class _Operations(dict[str, Operation[Any, Any, Any]]):
    """The operations, by name."""

    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(f"there is no operation {name!r}: use {', '.join(self)}")


OPERATIONS: Mapping[str, Operation[Any, Any, Any]] = MappingProxyType(
    _Operations({each.name: each for each in _OPERATIONS})
)

__all__ = [
    "OPERATIONS",
    "Mlp",
    "attention",
    "axpy_batched",
    "axpy_strided_batched",
    "brgemm",
    "gemm_batched",
    "gemm_strided_batched",
    "gemm_tiling",
    "matmul",
    "own_kernel",
    "own_operation",
    "reduce",
    "tunable",
]
