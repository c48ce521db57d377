"""Checks the counts, scalars and lists that the BLAS-like calls take, before anything is launched."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, NDArray
from pyopencl.array import Array

from kernelgate.kernels.elements import DType, arithmetic_dtype
from kernelgate.kernels.overlap import Offsets
from kernelgate.planning import Operation
from kernelgate.runtime.launcher import Launcher

_SCALAR_TYPES = (float, int, complex, np.generic, np.ndarray)
_LARGEST_COUNT = 2**62


def count(value: int, name: str, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= number <= _LARGEST_COUNT:
        raise ValueError(f"{name} must be from {least} to 2**62, not {number}")
    return number


def scalar(number: complex, name: str, dtype: DType) -> NDArray[Any]:
    value = np.asarray(number if isinstance(number, _SCALAR_TYPES) else None)
    if value.ndim or not _suits(value, dtype):
        kind = "complex" if dtype.kind == "c" else "real"
        raise TypeError(f"{name} must be a {kind} number of at most 64 bits a part, not {number!r}")
    return value.astype(arithmetic_dtype(dtype))


def scalar_list(numbers: ArrayLike, name: str, dtype: DType) -> NDArray[Any]:
    values = _flat_list(numbers, name)
    if not _suits(values, dtype):
        raise TypeError(f"{name} must be numbers that suit {dtype}, not {values.dtype}")
    return values.astype(arithmetic_dtype(dtype), copy=False)


def _suits(values: NDArray[Any], dtype: DType) -> bool:
    return values.dtype.kind in ("iufc" if dtype.kind == "c" else "iuf") or values.dtype.name == "bfloat16"


def offset_list(offsets: ArrayLike, name: str, alphas: int) -> tuple[Offsets, int]:
    """The offsets, and the largest of them."""
    values = _flat_list(offsets, name)
    if len(values) != alphas:
        raise ValueError(f"{name} has {len(values)} entries, but alphas has {alphas}")
    if alphas and values.dtype.kind not in "iu":
        raise TypeError(f"{name} must be 64-bit integers, not {values.dtype}")
    signed = values.astype(np.int64, copy=False)
    # Seen as unsigned, a negative offset is the largest: one pass checks both ends.
    largest = int(values[signed.view(np.uint64).argmax()]) if alphas else 0
    if not 0 <= largest <= _LARGEST_COUNT:
        raise ValueError(f"{name} must be from 0 to 2**62, but holds {largest}")
    return signed, largest


def even_strides(offsets: Sequence[Offsets], scalars: Sequence[NDArray[Any]]) -> tuple[int, ...] | None:
    """Each list's step, if all are evenly spaced and no scalar varies. One offset has a step of 0."""
    steps = [np.diff(each) for each in offsets]
    is_even = all((values[1:] == values[:1]).all() for values in (*steps, *scalars))
    return tuple(int(each[:1].sum()) for each in steps) if is_even else None


def nothing_to_do(
    launcher: Launcher, operation: Operation[Any, Any, Any], variant: str, waited: list[cl.Event]
) -> cl.Event:
    """An empty call still checks its variant, and still gives an event."""
    operation.check(variant)
    return cl.enqueue_marker(launcher.queue, wait_for=waited)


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
