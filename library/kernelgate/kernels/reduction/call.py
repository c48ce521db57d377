"""The public reduction: validate, plan once for each shape, launch."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.array_utils import normalize_axis_tuple
from pyopencl.array import Array

from kernelgate.kernels.arguments import are_plain_integers
from kernelgate.kernels.elements import INTEGERS, DType, require_dtype
from kernelgate.kernels.reduction.problem import Reduction
from kernelgate.kernels.reduction.variants import REDUCE, Plan
from kernelgate.planning import DeviceTraits
from kernelgate.planning.limits import FLOATS, PLANS_KEPT, REDUCTIONS
from kernelgate.runtime import arrays
from kernelgate.runtime.calls import Prepared, run_call
from kernelgate.runtime.launcher import Launcher, Launching, Waited


def reduce(
    x: Array,
    op: str,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    *,
    out: Array | None = None,
    variant: str = "auto",
    wait_for: Sequence[cl.Event] | None = None,
) -> Array:
    """Reduces `x` over `axis` with "max", "min", "sum", "prod" or "mean", as numpy does, on x's queue."""
    axes = axis if axis is None or type(axis) is int else _integer_axes(axis)
    settings = op, axes, bool(keepdims), variant
    return run_call(arrays.launcher_of(x, "x"), _prepare, (x,), out, settings, wait_for)[0]


def _prepare(
    launcher: Launcher,
    sources: tuple[Array],
    out: Array | None,
    op: str,
    axes: int | tuple[int, ...] | None,
    keepdims: bool,
    variant: str,
) -> Prepared:
    (x,) = sources
    offset = arrays.element_offset(x, "x", launcher)
    if op not in REDUCTIONS:
        raise ValueError(f"op must be one of {', '.join(REDUCTIONS)}, not {op!r}")
    REDUCE.check(variant)
    layout, passes = _plan(op, x.dtype, x.shape, x.strides, axes, keepdims, variant, launcher.traits)
    starts = offset, arrays.result_start(launcher, layout, out, sources)

    def run(launcher: Launching, buffers: Sequence[Any], _: bytes, waited: Waited) -> cl.Event:
        return enqueue(launcher, passes, buffers, starts, waited)

    return Prepared(run if passes else None, layout)


def enqueue(
    launcher: Launching,
    passes: Plan,
    buffers: Sequence[Any],
    starts: Sequence[int],
    waited: Waited,
) -> cl.Event:
    """`buffers` and `starts` are the input's and the result's."""
    source, start = buffers[0], starts[0]
    for launch, scratch_bytes in passes[:-1]:
        scratch = launcher.allocate(scratch_bytes, "the partial results")
        launcher.launch(launch, (source, start, scratch, 0), waited)
        source, start, waited = scratch, 0, None
    launch, scratch_bytes = passes[-1]
    joining = (
        (launcher.allocate(scratch_bytes, "the partial results"), launcher.tickets) if scratch_bytes else ()
    )
    return launcher.launch(launch, (source, start, buffers[1], starts[1], *joining), waited)


def _integer_axes(axis: object) -> tuple[int, ...]:
    if type(axis) is tuple and are_plain_integers(map(type, axis)):
        return axis
    listed = axis.tolist() if isinstance(axis, np.ndarray) else axis
    if not isinstance(listed, tuple | list | range):
        listed = (listed,)
    if any(isinstance(entry, bool) or not isinstance(entry, int | np.integer) for entry in listed):
        raise TypeError(f"axis must be None, an integer or a tuple of integers, not {axis!r}")
    return tuple(map(int, listed))


@functools.lru_cache(maxsize=PLANS_KEPT)
def _plan(
    op: str,
    dtype: DType,
    shape: tuple[int, ...],
    byte_strides: tuple[int, ...],
    axis: int | tuple[int, ...] | None,
    keepdims: bool,
    variant: str,
    device: DeviceTraits,
) -> tuple[arrays.DenseLayout, Plan]:
    require_dtype(dtype, FLOATS + INTEGERS, "x")
    shape = tuple(map(int, shape))
    axes = tuple(range(len(shape))) if axis is None else normalize_axis_tuple(axis, len(shape), "axis")
    problem = Reduction(op, dtype, shape, arrays.element_strides(byte_strides, dtype, "x"), axes)
    if problem.count == 0 and op in ("max", "min"):
        raise ValueError(f"x of shape {shape} is empty along axis {axes}, and {op} has no identity")
    out_shape = tuple(
        1 if index in axes else size for index, size in enumerate(shape) if keepdims or index not in axes
    )
    layout = arrays.dense_layout(out_shape, problem.result_dtype)
    return layout, REDUCE.plan(variant, problem, device) if layout.size else ()
