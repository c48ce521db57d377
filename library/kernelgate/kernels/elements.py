"""How numpy's dtypes are stored and computed in kernels; the other half is elements.cl."""

import functools
import importlib
from typing import Any

import numpy as np

from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.limits import FLOATS
from kernelgate.runtime.programs import Source

DType = np.dtype[Any]

# Dtypes go by name, since importing ml_dtypes for its bfloat16 takes longer than all our other imports.
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
COMPLEXES = ("complex64", "complex128")

_C_TYPES = {
    **dict(zip(FLOATS, ("float", "double", "ushort", "ushort"), strict=True)),
    **dict(zip(INTEGERS, ("char", "short", "int", "long", "uchar", "ushort", "uint", "ulong"), strict=True)),
    **dict(zip(COMPLEXES, ("float2", "double2"), strict=True)),
    "bool": "uchar",
}
_ENCODINGS = {"float16": "HALF", "bfloat16": "BFLOAT"}

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

ELEMENTS = Source(__package__, "elements.cl")
ACTIVATING = Source(__package__, "activations.cl")
CPU_VECTORS = Source(__package__, "cpu_vectors.cl")
CPU_PACKING = Source(__package__, "cpu_packing.cl")
CPU_EXP = Source(__package__, "cpu_exp.cl")
GPU_COPIES = Source(__package__, "gpu_copies.cl")
TENSOR_CORES = Source(__package__, "tensor_cores.cl")
TICKETS = Source(__package__, "tickets.cl")

PACKET_BYTES = 16
"""The widest load of one GPU work-item."""


@functools.cache
def dtype_name(dtype: DType) -> str:
    """A byte-swapped dtype reads as ">f4", and so is none of the names above."""
    return str(dtype)


@functools.cache
def dtype_named(name: str) -> DType:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # It teaches numpy the name.
    return np.dtype(name)


def arithmetic_dtype(dtype: DType) -> DType:
    return FLOAT32 if dtype_name(dtype) in _ENCODINGS else dtype


def sum_dtype(dtype: DType) -> DType:
    """What products of this dtype are summed in. Unsigned sums wrap, and have the bits of signed ones."""
    return np.dtype(np.uint32) if dtype.kind in "iu" else arithmetic_dtype(dtype)


def uses_tensor_cores(dtype: DType, device: DeviceTraits) -> bool:
    """Never for float32, which they would round to TF32."""
    return device.has_tensor_cores and dtype_name(dtype) in _ENCODINGS


def require_dtype(dtype: DType, allowed: tuple[str, ...], name: str) -> None:
    if dtype_name(dtype) not in allowed:
        raise TypeError(f"{name} has dtype {dtype}; supported are {', '.join(allowed)}")


def shared_dtype(dtypes: tuple[DType, ...], allowed: tuple[str, ...], names: str) -> DType:
    """The one that all operands must have. `names` has a letter for each."""
    first = dtypes[0]
    require_dtype(first, allowed, names[0])
    for name, other in zip(names, dtypes, strict=True):
        if other != first:
            raise TypeError(f"{name} has dtype {other}, but {names[0]} has {first}")
    return first


def element_defines(stored: DType, wide: DType, result: DType, device: DeviceTraits) -> dict[str, object]:
    if wide.name in ("float64", "complex128") and not device.has_float64:
        raise UnsupportedError(f"this call on dtype {stored} needs float64, which the device lacks")
    return {
        "ELEMENT": _C_TYPES[stored.name],
        "WIDE": _C_TYPES[wide.name],
        "RESULT": _C_TYPES[result.name],
        f"ENCODING_{_ENCODINGS.get(stored.name, 'PLAIN')}": 1,
    }
