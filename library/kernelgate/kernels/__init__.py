"""The public kernels: pyopencl arrays in and out."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from kernelgate.kernels import brgemm
from kernelgate.kernels.axpy.call import axpy_batched, axpy_strided_batched
from kernelgate.kernels.axpy.variants import AXPY
from kernelgate.kernels.brgemm.variants import BRGEMM
from kernelgate.kernels.dot_attention.call import attention
from kernelgate.kernels.dot_attention.variants import ATTENTION
from kernelgate.kernels.gemm.call import gemm_batched, gemm_strided_batched
from kernelgate.kernels.gemm.matmul import matmul
from kernelgate.kernels.gemm.variants import GEMM, gemm_tiling
from kernelgate.kernels.mlp.call import Mlp
from kernelgate.kernels.mlp.variants import MLP
from kernelgate.kernels.own.plans import own_kernel
from kernelgate.kernels.reduction.call import reduce
from kernelgate.kernels.reduction.variants import REDUCE
from kernelgate.planning import SPLIT_M, Operation

_OPERATIONS: tuple[Operation[Any, Any, Any], ...] = (REDUCE, AXPY, GEMM, BRGEMM, MLP, ATTENTION, SPLIT_M)
OPERATIONS: Mapping[str, Operation[Any, Any, Any]] = MappingProxyType(
    {each.name: each for each in _OPERATIONS}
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
    "reduce",
]
