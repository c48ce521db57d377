"""The public kernels: pyopencl arrays in and out."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from kernelgate.kernels.axpy.call import axpy_batched, axpy_strided_batched
from kernelgate.kernels.axpy.variants import AXPY
from kernelgate.kernels.mlp.call import Mlp
from kernelgate.kernels.mlp.variants import MLP
from kernelgate.kernels.reduction.call import reduce
from kernelgate.kernels.reduction.variants import REDUCE
from kernelgate.planning import Operation

OPERATIONS: Mapping[str, Operation[Any, Any]] = MappingProxyType({"reduce": REDUCE, "axpy": AXPY, "mlp": MLP})

__all__ = ["OPERATIONS", "Mlp", "axpy_batched", "axpy_strided_batched", "reduce"]
