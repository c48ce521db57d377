"""How numpy's dtypes are stored and computed in kernels; the other half is elements.cl."""

from typing import Any

import ml_dtypes
import numpy as np

from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.integers import power_of_two_at_most
from kernelgate.runtime.programs import Source

DType = np.dtype[Any]

FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
COMPLEX64, COMPLEX128 = np.dtype(np.complex64), np.dtype(np.complex128)
FLOATS: tuple[DType, ...] = (FLOAT32, FLOAT64, FLOAT16, BFLOAT16)
INTEGERS: tuple[DType, ...] = tuple(np.dtype(f"{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8))

C_TYPES: dict[DType, str] = {
    **dict(zip(FLOATS, ("float", "double", "ushort", "ushort"), strict=True)),
    **dict(zip(INTEGERS, ("char", "short", "int", "long", "uchar", "ushort", "uint", "ulong"), strict=True)),
    COMPLEX64: "float2",
    COMPLEX128: "double2",
}

ELEMENTS = Source(__package__, "elements.cl")
CPU_VECTORS = Source(__package__, "cpu_vectors.cl")

PACKET_BYTES = 16
"""The widest load of one GPU work-item."""

# Eight warps: enough to hide latency, and small enough for any GPU's registers.
_GPU_GROUP_SIZE = 256


def gpu_group_size(device: DeviceTraits) -> int:
    return min(_GPU_GROUP_SIZE, power_of_two_at_most(device.max_group_size))


def arithmetic_dtype(dtype: DType) -> DType:
    return FLOAT32 if dtype in (FLOAT16, BFLOAT16) else dtype


def require_dtype(dtype: DType, allowed: tuple[DType, ...], name: str) -> None:
    if dtype not in allowed:
        raise TypeError(f"{name} has dtype {dtype}; supported are {', '.join(map(str, allowed))}")


def element_defines(stored: DType, wide: DType, result: DType, device: DeviceTraits) -> dict[str, object]:
    if wide in (FLOAT64, COMPLEX128) and not device.has_float64:
        raise UnsupportedError(f"this call on dtype {stored} needs float64, which the device lacks")
    encodings: dict[DType, str] = {FLOAT16: "HALF", BFLOAT16: "BFLOAT"}
    return {
        "ELEMENT": C_TYPES[stored],
        "WIDE": C_TYPES[wide],
        "RESULT": C_TYPES[result],
        f"ENCODING_{encodings.get(stored, 'PLAIN')}": 1,
    }
