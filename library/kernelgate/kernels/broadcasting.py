"""Brings several operands' broadcast axes to the few merged ones that a kernel walks."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

Sizes = tuple[int, ...]


class View(NamedTuple):
    """Strides count elements."""

    shape: Sizes
    strides: Sizes

    def broadcast_strides(self, rank: int) -> Sizes:
        own = (stride * (size > 1) for size, stride in zip(self.shape, self.strides, strict=True))
        return (0,) * (rank - len(self.shape)) + tuple(own)

    def transposed(self, order: Sequence[int]) -> "View":
        return View(tuple(self.shape[axis] for axis in order), tuple(self.strides[axis] for axis in order))


def merged_axes(shape: Sizes, strides: Iterable[Sizes]) -> tuple[Sizes, ...]:
    """Innermost first, each as its size and then every operand's stride. Axes of size 1 drop out."""
    merged: list[Sizes] = []
    for size, *steps in reversed(list(zip(shape, *strides, strict=True))):
        if size == 1:
            continue
        if merged and steps == [merged[-1][0] * step for step in merged[-1][1:]]:
            merged[-1] = (merged[-1][0] * size, *merged[-1][1:])
        else:
            merged.append((size, *steps))
    return tuple(merged)
