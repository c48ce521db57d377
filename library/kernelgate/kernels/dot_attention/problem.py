"""A batch of attention blocks, as the kernels see it. Strides count elements."""

import itertools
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
    has_boolean_mask: bool = False
    is_causal: bool = False
    keeps_tasks: bool = True
    """False if the caller left the split to `auto`, so that a form may group the rows in its own way."""

    @property
    def matrices(self) -> int:
        return math.prod(self.batch)

    @property
    def batch_m(self) -> int:
        return ceil_div(self.m, self.kernel_m)

    @property
    def is_uneven(self) -> bool:
        """Whether some rows may see fewer keys than others."""
        return self.is_causal or (self.mask is not None and self.mask.row != 0)

    @property
    def tasks(self) -> int:
        return self.matrices * self.batch_m


def describe(
    views: Sequence[View],
    shape: Sizes,
    dtype: DType,
    scale: float,
    kernel_m: int,
    *,
    has_boolean_mask: bool = False,
    is_causal: bool = False,
    keeps_tasks: bool = True,
) -> Attention:
    """`views` are of q, k, v and any mask, for a result of `shape`. k is [..., keys, width]."""
    (m, value_width), (keys, width) = shape[-2:], views[1].shape[-2:]
    stack, strides = shape[:-2], [each.broadcast_strides(len(shape)) for each in views]
    if stack:
        heads = [(1, 1, 1, *each.shape)[-3] for each in views]
        stack, strides = _in_groups(stack, heads, strides)
    axes = merged_axes(stack, (each[:-2] for each in strides))
    q, k, v, *masks = (
        Operand(each[-2], each[-1], tuple(axis[index] for axis in axes))
        for index, each in enumerate(strides, 1)
    )
    batch, seen_keys = tuple(axis[0] for axis in axes), min(keys, m) if is_causal else keys
    mask = masks[0] if masks else None
    problem = Attention(dtype, m, seen_keys, width, value_width, scale, batch, kernel_m, q, k, v, mask)
    return problem._replace(has_boolean_mask=has_boolean_mask, is_causal=is_causal, keeps_tasks=keeps_tasks)


def _in_groups(stack: Sizes, heads: Sequence[int], strides: Sequence[Sizes]) -> tuple[Sizes, list[Sizes]]:
    """Splits the heads' axis at each operand's count of heads, so that one with fewer only broadcasts."""
    counts = sorted({1, *heads, stack[-1]})
    sizes = (count // fewer for fewer, count in itertools.pairwise(counts))
    return (*stack[:-1], *sizes), [
        (*each[:-3], *(each[-3] * (own // count) for count in counts[1:]), *each[-2:])
        for own, each in zip(heads, strides, strict=True)
    ]


def with_heads_as_rows(problem: Attention) -> Attention | None:
    """The heads that share their keys as the rows of one task, which reads K and V once for them all."""
    if not problem.batch or problem.k.batch[0] or problem.v.batch[0] or problem.is_causal:
        return None

    def without_heads(operand: Operand) -> Operand:
        return Operand(operand.row, operand.column, operand.batch[1:])

    def stacked(operand: Operand) -> Operand:
        return without_heads(operand)._replace(row=operand.batch[0] // problem.m)

    with_rows = filter(None, (problem.q, problem.mask))
    if problem.m > 1 and any(each.batch[0] != problem.m * each.row for each in with_rows):
        return None
    return problem._replace(
        m=problem.m * problem.batch[0],
        kernel_m=problem.m * problem.batch[0],
        batch=problem.batch[1:],
        q=stacked(problem.q),
        k=without_heads(problem.k),
        v=without_heads(problem.v),
        mask=problem.mask and stacked(problem.mask),
    )
