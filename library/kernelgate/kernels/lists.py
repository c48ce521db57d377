"""Checks the lists that the batched calls take, and remembers what was made of the last few."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyopencl.array import Array

from kernelgate.kernels.arguments import LARGEST_ARGUMENT, suits
from kernelgate.kernels.elements import DType, arithmetic_dtype
from kernelgate.kernels.overlap import Offsets
from kernelgate.runtime.launcher import Launcher, Launching

Made = TypeVar("Made")

_CALLS_KEPT = 16
_LONGEST_KEPT = 1 << 13


def recall(
    launcher: Launcher,
    make: Callable[..., Made],
    given: Sequence[ArrayLike],
    names: Sequence[str],
    settings: tuple[object, ...],
) -> Made:
    """`make(launcher, *lists, *settings)`, unless a recent call on this queue had equal ones.

    Lists are compared by value, since callers may change them in place. That is far quicker than hashing.
    """
    lists: list[NDArray[Any]] = []
    asked: list[object] = []
    for values in given:
        if type(values) is not np.ndarray or values.ndim != 1:
            values = _flat_list(values, names[len(lists)])
        lists.append(values)
        if len(values) <= _LONGEST_KEPT:
            asked += values.tobytes(), values.dtype
    if len(asked) < 2 * len(lists):
        return make(launcher, *lists, *settings)
    asked += make, settings
    recent = launcher.recent_lists
    for entry in recent:
        if entry[0] == asked:
            if entry is not recent[0]:
                launcher.recent_lists = (entry, *(each for each in recent if each is not entry))
            made: Made = entry[1]
            return made
    made = make(launcher, *lists, *settings)
    launcher.recent_lists = ((asked, made), *recent[: _CALLS_KEPT - 1])
    return made


def scalar_list(values: NDArray[Any], name: str, dtype: DType) -> NDArray[Any]:
    """A copy, in the dtype of the arithmetic."""
    if not suits(values, dtype):
        raise TypeError(f"{name} must be numbers that suit {dtype}, not {values.dtype}")
    return values.astype(arithmetic_dtype(dtype))


def offset_list(values: NDArray[Any], name: str, alphas: int) -> tuple[Offsets, int]:
    """A copy of the offsets, and the largest of them."""
    if len(values) != alphas:
        raise ValueError(f"{name} has {len(values)} entries, but alphas has {alphas}")
    if alphas and values.dtype.kind not in "iu":
        raise TypeError(f"{name} must be 64-bit integers, not {values.dtype}")
    signed = values.astype(np.int64)
    # Seen as unsigned, a negative offset is the largest: one pass checks both ends.
    largest = int(values[signed.view(np.uint64).argmax()]) if alphas else 0
    if not 0 <= largest <= LARGEST_ARGUMENT:
        raise ValueError(f"{name} must be from 0 to 2**62, but holds {largest}")
    return signed, largest


def even_strides(offsets: Sequence[Offsets], scalars: Sequence[NDArray[Any]]) -> tuple[int, ...] | None:
    """Each list's step, if all are evenly spaced and no scalar varies. One offset has a step of 0."""
    steps = [np.diff(each) for each in offsets]
    is_even = all((values[1:] == values[:1]).all() for values in (*steps, *scalars))
    return tuple(int(each[:1].sum()) for each in steps) if is_even else None


def upload_table(launcher: Launching, columns: Sequence[NDArray[Any]]) -> Any:
    return launcher.upload(b"".join([column.tobytes() for column in columns]), "the table of offsets")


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
