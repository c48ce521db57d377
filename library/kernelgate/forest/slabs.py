"""Sends a table to the device in slabs of rows, so that it is never copied whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.tools import PooledBuffer

from kernelgate.runtime.launcher import Launcher

# A CPU's slab is still in its cache when the kernel reads it. A GPU's needs rows for all its work-items.
_SLAB_BYTES = {"cpu": 4 << 20, "gpu": 32 << 20}
_LEAST_SLAB_BYTES = 1 << 20


def put(launcher: Launcher, values: NDArray[Any], what: str) -> PooledBuffer:
    buffer = launcher.allocate(values.nbytes, what)
    cl.enqueue_copy(launcher.queue, buffer, np.ascontiguousarray(values))  # type: ignore[call-overload]
    return buffer


def fetch(launcher: Launcher, buffer: PooledBuffer, values: NDArray[Any]) -> NDArray[Any]:
    """Fills `values` from the start of `buffer`."""
    if values.size:
        cl.enqueue_copy(launcher.queue, values, buffer)  # type: ignore[call-overload]
    return values


def clear(launcher: Launcher, buffer: PooledBuffer, size: int) -> None:
    cl.enqueue_fill_buffer(launcher.queue, buffer, np.uint32(0), 0, size)  # type: ignore[arg-type]


def put_table(launcher: Launcher, table: NDArray[Any], buffer: PooledBuffer) -> None:
    """Fills `buffer` with the whole table as float32, row by row."""
    row_bytes = 4 * table.shape[1]
    step = max(1, _SLAB_BYTES["cpu"] // row_bytes)  # The host converts each slab in its cache.
    for first in range(0, len(table), step):
        values = np.ascontiguousarray(table[first : first + step], np.float32)
        cl.enqueue_copy(launcher.queue, buffer, values, dst_offset=first * row_bytes)  # type: ignore[call-overload]


def slabs_of(
    launcher: Launcher, table: NDArray[Any], other_row_bytes: int = 0, share: float = 1
) -> Iterator[tuple[range, PooledBuffer]]:
    """Each slab's rows, and its values as float32, row by row. The next slab overwrites the buffer.

    A slab holds at most `share` of the rows, unless that is under `_LEAST_SLAB_BYTES`.
    """
    row_bytes = 4 * table.shape[1]
    wanted = max(int(share * len(table)), _LEAST_SLAB_BYTES // row_bytes)
    step = max(1, min(wanted, _SLAB_BYTES[launcher.traits.kind] // (row_bytes + other_row_bytes)))
    buffer = launcher.allocate(min(step, len(table)) * row_bytes, "a slab of X")
    for first in range(0, len(table), step):
        values = np.ascontiguousarray(table[first : first + step], np.float32)
        cl.enqueue_copy(launcher.queue, buffer, values)  # type: ignore[call-overload]
        yield range(first, first + len(values)), buffer
