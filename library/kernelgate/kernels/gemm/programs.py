"""What every program of the product is built from."""

import struct
from collections.abc import Mapping

import numpy as np

from kernelgate.kernels.elements import FLOAT32, DType, element_defines, sum_dtype
from kernelgate.kernels.gemm.problem import Product
from kernelgate.planning import DeviceTraits
from kernelgate.runtime.programs import Source, define_options

BATCH_AXES = 4
COMMON = Source(__package__, "common.cl")

Call = tuple[int, int, int, int, int]
"""Where A, B and C start, the rows of C to make, and the pairs of blocks to sum."""

pack_call = struct.Struct("5q").pack


def sources(*names: str) -> tuple[Source, ...]:
    return tuple(Source(__package__, f"{name}.cl") for name in names)


def real_dtype(dtype: DType) -> DType:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def options(product: Product, device: DeviceTraits, defines: Mapping[str, int]) -> str:
    """Those that common.cl needs, and a form's own `defines`."""
    dtype, wide = product.a.dtype, sum_dtype(product.a.dtype)
    # One program serves signed and unsigned bytes.
    stored, result = (np.dtype(np.uint8), wide) if dtype.itemsize == 1 else (dtype, product.c_dtype)
    element_defines(dtype, wide, result, device)  # So that a refusal names the caller's dtype.
    shared = {
        **element_defines(real_dtype(stored), real_dtype(wide), real_dtype(result), device),
        "PARTS": 2 if dtype.kind == "c" else 1,
        "INPUT_BYTES": dtype.itemsize,
        "RESULT_IS_WIDE": int(result == wide),
        "HAS_ACTIVATIONS": int(wide == FLOAT32),
        "BATCH_AXES": BATCH_AXES,
    }
    return define_options({**shared, **defines})
