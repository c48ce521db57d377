"""Checks the arguments of the axpy calls, before anything is launched."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyopencl.array import Array

from kernelgate.kernels.axpy.overlap import Offsets
from kernelgate.kernels.elements import (
    COMPLEXES,
    FLOATS,
    DType,
    arithmetic_dtype,
    require_dtype,
)
from kernelgate.runtime import arrays
from kernelgate.runtime.launcher import Launcher

_DTYPES = FLOATS + COMPLEXES
_LARGEST_COUNT = 2**62


def count(value: int, name: str, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= number <= _LARGEST_COUNT:
        raise ValueError(f"{name} must be from {least} to 2**62, not {number}")
    return number


def operand_starts(launcher: Launcher, x: Array, y: Array) -> tuple[int, int]:
    """Where x and y start in their buffers."""
    starts = arrays.element_offset(x, "x", launcher), arrays.element_offset(y, "y", launcher)
    require_dtype(x.dtype, _DTYPES, "x")
    if y.dtype != x.dtype:
        raise TypeError(f"y has dtype {y.dtype}, but x has {x.dtype}")
    for array, name in ((x, "x"), (y, "y")):
        if array.size and not array.flags.forc:
            raise ValueError(f"{name} must be contiguous: pass the whole array, with offsets and {name}_inc")
    both_ordered = x.size and y.size and x.flags.c_contiguous != y.flags.c_contiguous
    if both_ordered and x.flags.f_contiguous != y.flags.f_contiguous:
        raise ValueError("one of x and y is C-ordered and the other Fortran-ordered: ravel them as you mean")
    return starts


def require_room(size: int, name: str, last_offset: int, n: int, inc: int) -> None:
    needed = last_offset + (n - 1) * inc + 1
    if needed > size:
        raise ValueError(
            f"{name} has {size} elements, but the vector at offset {last_offset} "
            f"with n={n} and {name}_inc={inc} needs {needed}"
        )


def scalar(alpha: complex, dtype: DType) -> NDArray[Any]:
    value = np.asarray(alpha)
    if value.ndim or not _suits(value, dtype):
        kind = "complex" if dtype.kind == "c" else "real"
        raise TypeError(f"alpha must be a {kind} number of at most 64 bits a part, not {alpha!r}")
    return value.astype(arithmetic_dtype(dtype))


def scalar_list(alphas: ArrayLike, dtype: DType) -> NDArray[Any]:
    values = _flat_list(alphas, "alphas")
    if not _suits(values, dtype):
        raise TypeError(f"alphas must be numbers that suit {dtype}, not {values.dtype}")
    return values.astype(arithmetic_dtype(dtype), copy=False)


def _suits(values: NDArray[Any], dtype: DType) -> bool:
    return values.dtype.kind in ("iufc" if dtype.kind == "c" else "iuf") or values.dtype.name == "bfloat16"


def offset_list(offsets: ArrayLike, name: str, vectors: int) -> tuple[Offsets, int]:
    """The offsets, and the largest of them."""
    values = _flat_list(offsets, name)
    if len(values) != vectors:
        raise ValueError(f"{name} has {len(values)} entries, but alphas has {vectors}")
    if vectors and values.dtype.kind not in "iu":
        raise TypeError(f"{name} must be 64-bit integers, not {values.dtype}")
    signed = values.astype(np.int64, copy=False)
    # Seen as unsigned, a negative offset is the largest: one pass checks both ends.
    largest = int(values[signed.view(np.uint64).argmax()]) if vectors else 0
    if not 0 <= largest <= _LARGEST_COUNT:
        raise ValueError(f"{name} must be from 0 to 2**62, but holds {largest}")
    return signed, largest


def _flat_list(values: ArrayLike, name: str) -> NDArray[Any]:
    if isinstance(values, Array):
        raise TypeError(f"{name} must be a list or a numpy array, not a pyopencl array")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a flat list") from error
    if array.ndim != 1:
        raise ValueError(f"{name} must be a flat list, not of shape {array.shape}")
    return array
