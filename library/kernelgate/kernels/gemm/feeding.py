"""Tells a plan's launches where their matrices lie: by strides, by a table, or one at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernelgate.kernels.gemm.problem import Axis, Product
from kernelgate.kernels.gemm.running import enqueue
from kernelgate.kernels.gemm.variants import Plan
from kernelgate.kernels.lists import upload_table
from kernelgate.kernels.overlap import Offsets
from kernelgate.runtime.launcher import Launching, Waited

Buffers = Sequence[Any]
"""Of A, B and C."""
Starts = tuple[int, int, int]


class Lists(NamedTuple):
    """In the order of a table's columns."""

    alphas: NDArray[Any]
    betas: NDArray[Any]
    a: Offsets
    b: Offsets
    c: Offsets


def offsets_along(axes: Sequence[Axis]) -> NDArray[np.int64]:
    """Three rows, for A, B and C, with a column for each matrix."""
    offsets = np.zeros((3, 1), np.int64)
    for size, *strides in axes:
        offsets = (np.outer(strides, np.arange(size))[:, :, None] + offsets[:, None, :]).reshape(3, -1)
    return offsets


def run_strided(
    launcher: Launching,
    product: Product,
    plan: Plan,
    buffers: Buffers,
    starts: Starts,
    scalars: bytes,
    waited: Waited,
    bias: Any = None,
) -> cl.Event:
    if not (plan.looped or plan.reads_table):
        (a, b, c), call = buffers, (starts[0], starts[1], starts[2], plan.rows, 1)
        return enqueue(launcher, plan.launches, (a, b, c, None, bias), call, scalars, waited)
    offsets = offsets_along(plan.looped or product.axes)
    alphas, betas = np.frombuffer(scalars, f"V{len(scalars) // 2}")[:, None].repeat(offsets.shape[1], axis=1)
    return run_listed(launcher, plan, buffers, starts, Lists(alphas, betas, *offsets), waited, bias)


def run_listed(
    launcher: Launching,
    plan: Plan,
    buffers: Buffers,
    starts: Starts,
    lists: Lists,
    waited: Waited,
    bias: Any = None,
    table: Any = None,
) -> cl.Event:
    """`table` holds the lists, if they are already on the device."""
    (a, b, c), size = buffers, lists.alphas.itemsize
    if plan.reads_table:
        table = upload_table(launcher, lists) if table is None else table
        call = (starts[0], starts[1], starts[2], plan.rows, 1)
        return enqueue(launcher, plan.launches, (a, b, c, table, bias), call, bytes(2 * size), waited)
    alphas, betas = lists.alphas.tobytes(), lists.betas.tobytes()
    places = (np.stack(lists[2:], axis=1) + starts).tolist()
    for index, (a_at, b_at, c_at) in enumerate(places if plan.looped else places[:1]):
        own = slice(index * size, (index + 1) * size)
        call, scalars = (a_at, b_at, c_at, plan.rows, 1), alphas[own] + betas[own]
        event = enqueue(launcher, plan.launches, (a, b, c, None, bias), call, scalars, waited)
        waited = None
    return event
