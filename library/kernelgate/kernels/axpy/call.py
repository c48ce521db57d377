"""The public axpy calls: validate, plan once for each shape, launch."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, NDArray
from pyopencl.array import Array

from kernelgate.kernels import arguments, lists, overlap
from kernelgate.kernels.axpy.arguments import operand_starts, require_room
from kernelgate.kernels.axpy.problem import Batch
from kernelgate.kernels.axpy.variants import AXPY, Plan
from kernelgate.kernels.elements import COMPLEXES, DType, shared_dtype
from kernelgate.kernels.overlap import Offsets
from kernelgate.planning import DeviceTraits
from kernelgate.planning.limits import FLOATS, PLANS_KEPT
from kernelgate.runtime import arrays
from kernelgate.runtime.calls import Prepared, run_call
from kernelgate.runtime.launcher import Launcher, Launching, Waited, launcher_for

_plan = functools.lru_cache(maxsize=PLANS_KEPT)(AXPY.plan)

_DTYPES = FLOATS + COMPLEXES
_LIST_NAMES = ("alphas", "x_offsets", "y_offsets")
_OVERLAPPING_Y = "vectors of y overlap, so their updates would race: check {}, n and y_inc"


class _Lists(NamedTuple):
    x_offsets: Offsets
    y_offsets: Offsets
    alphas: NDArray[Any]


class _Listed(NamedTuple):
    plan: Plan
    lists: _Lists
    table: Any
    """On the device, if the plan keeps it."""


class _Strided(NamedTuple):
    n: int
    batch_count: int
    x_stride: int
    y_stride: int
    x_offset: int
    y_offset: int
    x_inc: int
    y_inc: int

    @classmethod
    def checked(cls, given: Sequence[int]) -> "_Strided":
        least = (int(name.endswith("_inc")) for name in cls._fields)
        return cls(*map(arguments.count, given, cls._fields, least))

    def listed(self, alpha: bytes) -> _Lists:
        steps = np.arange(self.batch_count)
        alphas = np.frombuffer(alpha * self.batch_count, f"V{len(alpha)}")
        return _Lists(steps * self.x_stride, steps * self.y_stride, alphas)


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
    x_start, y_start = operand_starts(launcher, x, y)
    if not arguments.are_plain_integers(map(type, (n, x_inc, y_inc))):
        n, x_inc, y_inc = _vector_shape(n, x_inc, y_inc)
    AXPY.check(variant)
    settings = n, x_inc, y_inc, x.dtype, y.dtype, x.size, y.size, variant
    planned = lists.recall(launcher, _prepare_listed, (alphas, x_offsets, y_offsets), _LIST_NAMES, settings)
    waited = arrays.dependencies(wait_for, (x, y))
    if planned is None:
        return cl.enqueue_marker(launcher.queue, wait_for=waited)
    plan, listed, table = planned
    if arrays.share_buffer(x, y):
        _refuse_aliasing(n, listed.x_offsets + x_start, x_inc, listed.y_offsets + y_start, y_inc)

    event = _launch_listed(
        launcher, plan, (x.base_data, x_start, y.base_data, y_start), listed, waited, table
    )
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
    given: tuple[int, ...] = n, batch_count, x_stride, y_stride, x_offset, y_offset, x_inc, y_inc
    if not arguments.are_plain_integers(map(type, given)):
        given = _Strided.checked(given)
    return run_call(launcher_for(queue), _prepare_strided, (x,), y, (given, variant), wait_for, (alpha,))[1]


def _prepare_strided(
    launcher: Launcher, sources: tuple[Array], y: Array, given: tuple[int, ...], variant: str
) -> Prepared:
    (x,) = sources
    x_start, y_start = operand_starts(launcher, x, y)
    AXPY.check(variant)
    sizes, plan = _plan_strided(given, x.dtype, y.dtype, x.size, y.size, variant, launcher.traits)
    pack = arguments.scalars_packer(x.dtype, "alpha")
    if plan is None:
        return Prepared(None, pack=pack)
    x_start, y_start = x_start + sizes.x_offset, y_start + sizes.y_offset
    if arrays.share_buffer(x, y):
        x_list, y_list, _ = sizes.listed(pack(0))
        _refuse_aliasing(sizes.n, x_list + x_start, sizes.x_inc, y_list + y_start, sizes.y_inc)

    def run(launcher: Launching, buffers: Sequence[Any], alpha: bytes, waited: Waited) -> cl.Event:
        operands = buffers[0], x_start, buffers[1], y_start
        if plan.feed == "strides":
            return launcher.launch(plan.launch, (*operands, alpha), waited)
        return _launch_listed(launcher, plan, operands, sizes.listed(alpha), waited)

    return Prepared(run, pack=pack)


def _prepare_listed(
    launcher: Launcher,
    alphas: NDArray[Any],
    x_offsets: NDArray[Any],
    y_offsets: NDArray[Any],
    n: int,
    x_inc: int,
    y_inc: int,
    dtype: DType,
    y_dtype: DType,
    x_size: int,
    y_size: int,
    variant: str,
) -> _Listed | None:
    """None when there is nothing to update."""
    shared_dtype((dtype, y_dtype), _DTYPES, "xy")
    _vector_shape(n, x_inc, y_inc)
    scalars = lists.scalar_list(alphas, "alphas", dtype)
    x_list, x_last = lists.offset_list(x_offsets, "x_offsets", len(scalars))
    y_list, y_last = lists.offset_list(y_offsets, "y_offsets", len(scalars))
    if n == 0 or len(scalars) == 0:
        return None
    require_room(x_size, "x", x_last, n, x_inc)
    require_room(y_size, "y", y_last, n, y_inc)
    if overlap.listed_overlap(n, y_list, y_inc):
        raise ValueError(_OVERLAPPING_Y.format("y_offsets"))
    # Looking for even spacing costs more than the upload that it would save, so `auto` does not.
    steps = lists.even_strides((x_list, y_list), (scalars,)) if variant == "strided" else None
    strides = (steps[0], steps[1]) if steps else None
    plan = _plan(variant, Batch(dtype, n, len(scalars), x_inc, y_inc, strides), launcher.traits)
    listed = _Lists(x_list, y_list, scalars)
    return _Listed(plan, listed, lists.upload_table(launcher, listed) if plan.keeps_table else None)


@functools.lru_cache(maxsize=PLANS_KEPT)
def _plan_strided(
    given: tuple[int, ...],
    dtype: DType,
    y_dtype: DType,
    x_size: int,
    y_size: int,
    variant: str,
    device: DeviceTraits,
) -> tuple[_Strided, Plan | None]:
    """No plan when there is nothing to update."""
    shared_dtype((dtype, y_dtype), _DTYPES, "xy")
    n, vectors, x_stride, y_stride, x_offset, y_offset, x_inc, y_inc = sizes = _Strided.checked(given)
    if n == 0 or vectors == 0:
        return sizes, None
    require_room(x_size, "x", x_offset + (vectors - 1) * x_stride, n, x_inc)
    require_room(y_size, "y", y_offset + (vectors - 1) * y_stride, n, y_inc)
    if overlap.evenly_spaced_overlap(n, vectors, y_stride, y_inc):
        raise ValueError(_OVERLAPPING_Y.format("y_stride"))
    return sizes, _plan(variant, Batch(dtype, n, vectors, x_inc, y_inc, (x_stride, y_stride)), device)


def _vector_shape(n: int, x_inc: int, y_inc: int) -> tuple[int, int, int]:
    return arguments.count(n, "n"), arguments.count(x_inc, "x_inc", 1), arguments.count(y_inc, "y_inc", 1)


def _refuse_aliasing(n: int, x_offsets: Offsets, x_inc: int, y_offsets: Offsets, y_inc: int) -> None:
    if n == 1:
        x_inc = y_inc = 1  # A single element has no increment, and may be its own y.
    if overlap.reads_other_writes(n, x_offsets, x_inc, y_offsets, y_inc):
        raise ValueError("x overlaps y, so it would change while it is read: copy x first")


def _launch_listed(
    launcher: Launching,
    plan: Plan,
    operands: tuple[Any, int, Any, int],
    listed: _Lists,
    waited: Waited,
    table: Any = None,
) -> cl.Event:
    if plan.feed == "table":
        table = lists.upload_table(launcher, listed) if table is None else table
        return launcher.launch(plan.launch, (*operands, table), waited)
    x, x_start, y, y_start = operands
    for vector in range(len(listed.alphas) if plan.feed == "each_vector" else 1):
        x_at, y_at = x_start + int(listed.x_offsets[vector]), y_start + int(listed.y_offsets[vector])
        event = launcher.launch(plan.launch, (x, x_at, y, y_at, listed.alphas[vector].tobytes()), waited)
        waited = None
    return event
