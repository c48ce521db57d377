"""Checks the counts and scalars that the BLAS-like calls take, before anything is launched."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernelgate.kernels.elements import DType, arithmetic_dtype
from kernelgate.planning import DeviceTraits, Operation
from kernelgate.planning.limits import PLANS_KEPT
from kernelgate.runtime.launcher import Launcher

Checked = TypeVar("Checked")

_IMMUTABLE_TYPES = (int, float, complex, str, np.generic, np.dtype, DeviceTraits)
_SCALAR_TYPES = (float, int, complex, np.generic, np.ndarray)
LARGEST_COUNT = 2**62

are_plain_integers = frozenset((int,)).issuperset
"""Takes types. Only these need no conversion, and can key a cache, in which 1.0 and True would pass for 1."""


def remembered(check: Callable[..., Checked]) -> Callable[..., Checked]:
    """Decorator: one lookup in place of `check`, for arguments of the same values and types as before."""

    @functools.lru_cache(maxsize=PLANS_KEPT, typed=True)
    def kept(*given: object) -> Checked:
        if not all(isinstance(each, _IMMUTABLE_TYPES) for each in given):
            raise TypeError
        return check(*given)

    def recall(*given: object) -> Checked:
        try:
            return kept(*given)
        except TypeError:
            pass  # An argument can be no key. `check` converts it, or names it.
        return check(*given)

    return recall


def count(value: int, name: str, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= number <= LARGEST_COUNT:
        raise ValueError(f"{name} must be from {least} to 2**62, not {number}")
    return number


def scalar(number: complex, name: str, dtype: DType) -> NDArray[Any]:
    value = np.asarray(number if isinstance(number, _SCALAR_TYPES) else None)
    if value.ndim or not suits(value, dtype):
        kind = "complex" if dtype.kind == "c" else "real"
        raise TypeError(f"{name} must be a {kind} number of at most 64 bits a part, not {number!r}")
    return np.asarray(value + 0, arithmetic_dtype(dtype))  # -0.0 is the same key as 0.0, so it is the same.


def suits(values: NDArray[Any], dtype: DType) -> bool:
    return values.dtype.kind in ("iufc" if dtype.kind == "c" else "iuf") or values.dtype.name == "bfloat16"


def nothing_to_do(
    launcher: Launcher, operation: Operation[Any, Any, Any], variant: str, waited: list[cl.Event]
) -> cl.Event:
    """An empty call still checks its variant, and still gives an event."""
    operation.check(variant)
    return cl.enqueue_marker(launcher.queue, wait_for=waited)
