"""Shares a batch of vector updates out over a CPU's cores or a GPU's work-items."""

import struct
from typing import NamedTuple

from kernelgate.kernels.axpy.problem import Batch
from kernelgate.kernels.elements import (
    CPU_VECTORS,
    ELEMENTS,
    PACKET_BYTES,
    arithmetic_dtype,
    element_defines,
)
from kernelgate.planning import DeviceTraits
from kernelgate.planning.cpu_times import CACHED_BYTES, STRIDED_BYTES, one_core_microseconds
from kernelgate.planning.integers import ceil_div, power_of_two_at_least, round_up
from kernelgate.runtime.launcher import Launch
from kernelgate.runtime.programs import KernelSpec, Source, define_options

# A task is long enough for its streams to get going, and short enough to give each core a few.
_CPU_SHORTEST_TASK_BYTES, _CPU_LONGEST_TASK_BYTES = 1 << 16, 1 << 24
_CPU_TASKS_PER_UNIT = 4
# A shared cache does not keep all that would fit. At 25 MiB on a Zen 3, one stream takes 1.4 times as long.
_CPU_ONE_STREAM_BYTES = CACHED_BYTES // 2
_CPU_LINE_ELEMENTS = 64
_CPU_STEP_ELEMENTS = 16
# On an H200, 1 reaches 83% of the copy bandwidth, and 2 or 4 reach 95%.
_GPU_PACKETS_PER_ITEM = 2


class Shares(NamedTuple):
    """How a batch is shared out. None leaves a choice to the device and the batch's size."""

    task_bytes: int | None = None
    one_stream_bytes: int = _CPU_ONE_STREAM_BYTES
    group_size: int | None = None
    packets_per_item: int = _GPU_PACKETS_PER_ITEM


USUAL_SHARES = Shares()


def batch_launch(batch: Batch, device: DeviceTraits, shares: Shares = USUAL_SHARES) -> Launch:
    """One launch for the whole batch: by its strides if it has them, else by a table of offsets."""
    is_complex = batch.dtype.kind == "c"
    if device.kind == "gpu":
        group_size = shares.group_size or device.group_size
        per_item = PACKET_BYTES // batch.dtype.itemsize * shares.packets_per_item
        lanes = min(power_of_two_at_least(ceil_div(batch.n, per_item)), group_size)
        piece_length, block = lanes * per_item, group_size // lanes
    else:
        group_size = 1
        share = batch.n * batch.vectors * batch.dtype.itemsize // (device.compute_units * _CPU_TASKS_PER_UNIT)
        task_bytes = shares.task_bytes or min(max(share, _CPU_SHORTEST_TASK_BYTES), _CPU_LONGEST_TASK_BYTES)
        task = task_bytes // batch.dtype.itemsize + 1
        piece_length = round_up(ceil_div(batch.n, ceil_div(batch.n, task)), _CPU_LINE_ELEMENTS)
        block = max(task // piece_length, 1)
    defines = {
        **element_defines(batch.dtype, arithmetic_dtype(batch.dtype), batch.dtype, device),
        "IS_COMPLEX": int(is_complex),
        "ONE_STREAM_BYTES": shares.one_stream_bytes,
        "GROUP_SIZE": group_size,
        "PACKETS_PER_ITEM": shares.packets_per_item,
    }
    vectors = (CPU_VECTORS,) if device.kind == "cpu" and not is_complex else ()
    sources = (ELEMENTS, *vectors, Source(__package__, "common.cl"), Source(__package__, f"{device.kind}.cl"))
    name, signature = ("axpy_offsets", "plplpb") if batch.strides is None else ("axpy_strided", "plplbb")
    pieces = ceil_div(batch.n, piece_length)
    geometry = struct.pack(
        "9q",
        batch.n,
        batch.vectors,
        batch.x_inc,
        batch.y_inc,
        *(batch.strides or (0, 0)),
        pieces,
        piece_length,
        block,
    )
    spec = KernelSpec(sources, define_options(defines), name, signature)
    in_vectors = batch.x_inc == batch.y_inc == 1 and not is_complex
    singly = batch.n % _CPU_STEP_ELEMENTS if in_vectors else batch.n
    # Widening and narrowing make a 16-bit float take three times as long as moving it would.
    factor = 3 if batch.dtype.itemsize == 2 else 1
    vector_bytes = factor * (2 * batch.n * batch.dtype.itemsize + (singly + 1) * STRIDED_BYTES)
    microseconds = one_core_microseconds(device, batch.vectors * vector_bytes)
    return Launch(spec, pieces * ceil_div(batch.vectors, block), group_size, geometry, microseconds)
