"""Brings any view and set of axes to the few merged axes that the kernels walk."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kernelgate.kernels.broadcasting import merged_axes
from kernelgate.planning import UnsupportedError
from kernelgate.runtime.arrays import dense_strides

MAX_AXES = 8
"""Kept axes, and reduced axes, that a kernel can walk after neighbours have merged."""


class Axis(NamedTuple):
    size: int
    stride: int
    out_stride: int


class Layout(NamedTuple):
    """Axes are ordered innermost first. Input strides count elements and are never negative."""

    kept: tuple[Axis, ...]
    reduced: tuple[Axis, ...]
    start: int
    out_start: int

    @property
    def outputs(self) -> int:
        return math.prod(axis.size for axis in self.kept)

    @property
    def run(self) -> Axis:
        """The innermost reduced axis."""
        return self.reduced[0]

    @property
    def runs(self) -> int:
        """How many runs make one output."""
        return math.prod(axis.size for axis in self.reduced[1:])

    @property
    def is_columnar(self) -> bool:
        """Whether neighbours in memory belong to different outputs."""
        return self.kept[0].size > 1 and (
            self.run.size == 1 or _inner_first(self.kept[0]) < _inner_first(self.run)
        )


def merge_layout(shape: Sequence[int], strides: Sequence[int], axes: Collection[int]) -> Layout:
    out_strides = dense_strides([1 if index in axes else size for index, size in enumerate(shape)])
    kept: list[Axis] = []
    reduced: list[Axis] = []
    start = out_start = 0
    for index, (size, stride) in enumerate(zip(shape, strides, strict=True)):
        out_stride = 0 if index in axes else out_strides[index]
        if stride < 0 and size:
            start += (size - 1) * stride
            out_start += (size - 1) * out_stride
            stride, out_stride = -stride, -out_stride
        (reduced if index in axes else kept).append(Axis(size, stride, out_stride))
    return Layout(_merge(kept, "kept"), _merge(reduced, "reduced"), start, out_start)


def _inner_first(axis: Axis) -> float:
    return axis.stride or math.inf  # A broadcast axis goes outermost.


def _merge(axes: list[Axis], role: str) -> tuple[Axis, ...]:
    if any(axis.size == 0 for axis in axes):
        return (Axis(0, 1, 1),)
    outermost_first = sorted(axes, key=_inner_first)[::-1]
    sizes, *strides = (tuple(axis[field] for axis in outermost_first) for field in range(3))
    merged = tuple(map(Axis._make, merged_axes(sizes, strides)))
    if len(merged) > MAX_AXES:
        raise UnsupportedError(
            f"x has {len(merged)} {role} axes that are not neighbours in memory; the limit is {MAX_AXES}"
        )
    return merged or (Axis(1, 1, 1),)
