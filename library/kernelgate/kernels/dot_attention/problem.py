"""A batch of attention blocks, as the kernels see it. Strides count elements."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kernelgate.kernels.broadcasting import Sizes, View, merged_axes
from kernelgate.kernels.elements import DType
from kernelgate.planning.integers import ceil_div


class Operand(NamedTuple):
    row: int
    column: int
    batch: Sizes
    """Along each of the batch's axes."""


class Attention(NamedTuple):
    dtype: DType
    m: int
    keys: int
    width: int
    value_width: int
    scale: float
    batch: Sizes
    """The sizes of its axes, innermost first."""
    kernel_m: int
    q: Operand
    k: Operand
    v: Operand
    mask: Operand | None = None

    @property
    def matrices(self) -> int:
        return math.prod(self.batch)

    @property
    def batch_m(self) -> int:
        return ceil_div(self.m, self.kernel_m)

    @property
    def is_uneven(self) -> bool:
        """Whether a mask, such as the causal one, may leave some rows fewer keys than others."""
        return self.mask is not None and self.mask.row != 0

    @property
    def tasks(self) -> int:
        return self.matrices * self.batch_m


def describe(views: Sequence[View], shape: Sizes, dtype: DType, scale: float, kernel_m: int) -> Attention:
    """`views` are of q, k, v and any mask, for a result of `shape`. k is [..., keys, width]."""
    strides = [each.broadcast_strides(len(shape)) for each in views]
    axes = merged_axes(shape[:-2], (each[:-2] for each in strides))
    operands = (
        Operand(each[-2], each[-1], tuple(axis[index] for axis in axes))
        for index, each in enumerate(strides, 1)
    )
    (m, value_width), (keys, width) = shape[-2:], views[1].shape[-2:]
    batch = tuple(axis[0] for axis in axes)
    return Attention(dtype, m, keys, width, value_width, scale, batch, kernel_m, *operands)
