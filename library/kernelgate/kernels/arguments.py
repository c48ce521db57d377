"""Checks the counts and scalars that the BLAS-like calls take, before anything is launched."""

import functools
import operator
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelgate.kernels.elements import DType, arithmetic_dtype

_SCALAR_TYPES = (float, int, complex, np.generic, np.ndarray)
LARGEST_ARGUMENT = 2**62
_LARGEST_EXACT_INTEGER = 2.0**53

are_plain_integers = frozenset((int,)).issuperset
"""Takes types. Only these need no conversion, and can key a cache, in which 1.0 and True would pass for 1."""


def count(value: int, name: str, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= number <= LARGEST_ARGUMENT:
        raise ValueError(f"{name} must be from {least} to 2**62, not {number}")
    return number


def scalar(number: complex, name: str, dtype: DType) -> NDArray[Any]:
    value = np.asarray(number if isinstance(number, _SCALAR_TYPES) else None)
    if value.ndim or not suits(value, dtype):
        kind = "complex" if dtype.kind == "c" else "real"
        raise TypeError(f"{name} must be a {kind} number of at most 64 bits a part, not {number!r}")
    return value.astype(arithmetic_dtype(dtype))


@functools.cache
def scalars_packer(dtype: DType, *names: str) -> Callable[..., bytes]:
    """It checks a number for each name, and joins them in the dtype of the arithmetic."""
    real = {"f": "f", "d": "d", "F": "f4x", "D": "d8x"}[arithmetic_dtype(dtype).char]
    pack_reals = struct.Struct(real * len(names)).pack  # A tenth of numpy's time.

    def pack(*numbers: complex) -> bytes:
        for number in numbers:
            if not ((type(number) is float or type(number) is int) and abs(number) <= _LARGEST_EXACT_INTEGER):
                return b"".join(scalar(*each, dtype).tobytes() for each in zip(numbers, names, strict=True))
        return pack_reals(*numbers)

    return pack


def suits(values: NDArray[Any], dtype: DType) -> bool:
    return values.dtype.kind in ("iufc" if dtype.kind == "c" else "iuf") or values.dtype.name == "bfloat16"
