"""The public axpy calls: validate, plan once for each shape, launch."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, NDArray
from pyopencl.array import Array

from kernelgate.kernels.axpy import arguments, overlap
from kernelgate.kernels.axpy.overlap import Offsets
from kernelgate.kernels.axpy.problem import Batch
from kernelgate.kernels.axpy.variants import AXPY, Plan
from kernelgate.runtime import arrays
from kernelgate.runtime.launcher import Launcher, launcher_for

_plan = functools.lru_cache(maxsize=4096)(AXPY.plan)

_OVERLAPPING_Y = "vectors of y overlap, so their updates would race: check {}, n and y_inc"


class _Lists(NamedTuple):
    x_offsets: Offsets
    y_offsets: Offsets
    alphas: NDArray[Any]


def axpy_batched(
    queue: cl.CommandQueue,
    n: int,
    x: Array,
    y: Array,
    alphas: ArrayLike,
    x_offsets: ArrayLike,
    y_offsets: ArrayLike,
    x_inc: int = 1,
    y_inc: int = 1,
    *,
    variant: str = "auto",
    wait_for: Sequence[cl.Event] | None = None,
) -> cl.Event:
    """For each b, and i < n: y[y_offsets[b] + i * y_inc] += alphas[b] * x[x_offsets[b] + i * x_inc]."""
    launcher = launcher_for(queue)
    x_start, y_start = arguments.operand_starts(launcher, x, y)
    n, x_inc, y_inc = _vector_shape(n, x_inc, y_inc)
    scalars = arguments.scalar_list(alphas, x.dtype)
    x_list, x_last = arguments.offset_list(x_offsets, "x_offsets", len(scalars))
    y_list, y_last = arguments.offset_list(y_offsets, "y_offsets", len(scalars))
    waited = arrays.dependencies(wait_for, x, y)
    if n == 0 or len(scalars) == 0:
        return _nothing_to_do(launcher, variant, waited)
    arguments.require_room(x, "x", x_last, n, x_inc)
    arguments.require_room(y, "y", y_last, n, y_inc)
    if overlap.listed_overlap(n, y_list, y_inc):
        raise ValueError(_OVERLAPPING_Y.format("y_offsets"))
    lists = _Lists(x_list, y_list, scalars)
    if arrays.share_buffer(x, y):
        _refuse_aliasing(n, x_list + x_start, x_inc, y_list + y_start, y_inc)

    # Looking for even spacing costs more than the upload that it would save, so `auto` does not.
    strides = _even_strides(lists) if variant == "strided" else None
    plan = _plan(variant, Batch(x.dtype, n, len(scalars), x_inc, y_inc, strides), launcher.traits)
    event = _launch_listed(launcher, plan, (x.base_data, x_start, y.base_data, y_start), lists, waited)
    arrays.mark_written(y, event, waited)
    return event


def axpy_strided_batched(
    queue: cl.CommandQueue,
    n: int,
    batch_count: int,
    x: Array,
    y: Array,
    alpha: complex,
    x_stride: int,
    y_stride: int,
    x_offset: int = 0,
    y_offset: int = 0,
    x_inc: int = 1,
    y_inc: int = 1,
    *,
    variant: str = "auto",
    wait_for: Sequence[cl.Event] | None = None,
) -> cl.Event:
    """`axpy_batched` with one alpha, and vector b at offset + b * stride. An x_stride of 0 shares one x."""
    launcher = launcher_for(queue)
    x_start, y_start = arguments.operand_starts(launcher, x, y)
    n, x_inc, y_inc = _vector_shape(n, x_inc, y_inc)
    vectors = arguments.count(batch_count, "batch_count")
    x_stride, y_stride = arguments.count(x_stride, "x_stride"), arguments.count(y_stride, "y_stride")
    x_offset, y_offset = arguments.count(x_offset, "x_offset"), arguments.count(y_offset, "y_offset")
    scalar = arguments.scalar(alpha, x.dtype)
    waited = arrays.dependencies(wait_for, x, y)
    if n == 0 or vectors == 0:
        return _nothing_to_do(launcher, variant, waited)
    arguments.require_room(x, "x", x_offset + (vectors - 1) * x_stride, n, x_inc)
    arguments.require_room(y, "y", y_offset + (vectors - 1) * y_stride, n, y_inc)
    if overlap.evenly_spaced_overlap(n, vectors, y_stride, y_inc):
        raise ValueError(_OVERLAPPING_Y.format("y_stride"))
    x_start, y_start = x_start + x_offset, y_start + y_offset
    if arrays.share_buffer(x, y):
        steps = np.arange(vectors)
        _refuse_aliasing(n, x_start + steps * x_stride, x_inc, y_start + steps * y_stride, y_inc)

    plan = _plan(variant, Batch(x.dtype, n, vectors, x_inc, y_inc, (x_stride, y_stride)), launcher.traits)
    operands = (x.base_data, x_start, y.base_data, y_start)
    if plan.feed == "strides":
        event = launcher.launch(plan.launch, (*operands, scalar.tobytes()), waited)
    else:
        steps = np.arange(vectors)
        lists = _Lists(steps * x_stride, steps * y_stride, np.full(vectors, scalar))
        event = _launch_listed(launcher, plan, operands, lists, waited)
    arrays.mark_written(y, event, waited)
    return event


def _vector_shape(n: int, x_inc: int, y_inc: int) -> tuple[int, int, int]:
    shape = arguments.count(n, "n"), arguments.count(x_inc, "x_inc", 1), arguments.count(y_inc, "y_inc", 1)
    return (1, 1, 1) if shape[0] == 1 else shape  # One element has no increment.


def _nothing_to_do(launcher: Launcher, variant: str, waited: list[cl.Event]) -> cl.Event:
    AXPY.check(variant)
    return cl.enqueue_marker(launcher.queue, wait_for=waited)


def _refuse_aliasing(n: int, x_offsets: Offsets, x_inc: int, y_offsets: Offsets, y_inc: int) -> None:
    if overlap.reads_other_writes(n, x_offsets, x_inc, y_offsets, y_inc):
        raise ValueError("x overlaps y, so it would change while it is read: copy x first")


def _even_strides(lists: _Lists) -> tuple[int, int] | None:
    x_steps, y_steps = np.diff(lists.x_offsets), np.diff(lists.y_offsets)
    if len(x_steps) == 0:
        return 0, 0
    is_even = all((values[1:] == values[0]).all() for values in (x_steps, y_steps, lists.alphas))
    return (int(x_steps[0]), int(y_steps[0])) if is_even else None


def _launch_listed(
    launcher: Launcher, plan: Plan, operands: tuple[Any, int, Any, int], lists: _Lists, waited: list[cl.Event]
) -> cl.Event:
    if plan.feed == "table":
        table = launcher.upload(b"".join([column.tobytes() for column in lists]), "the table of offsets")
        return launcher.launch(plan.launch, (*operands, table), waited)
    x, x_start, y, y_start = operands
    for vector in range(len(lists.alphas) if plan.feed == "each_vector" else 1):
        x_at, y_at = x_start + int(lists.x_offsets[vector]), y_start + int(lists.y_offsets[vector])
        event = launcher.launch(plan.launch, (x, x_at, y, y_at, lists.alphas[vector].tobytes()), waited)
        waited = []
    return event
