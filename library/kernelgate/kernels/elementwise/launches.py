"""From an expression and its arrays' views to a launch: the source, the grid and the geometry, together."""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from kernelgate.kernels.broadcasting import Sizes, View, merged_axes
from kernelgate.kernels.elements import CPU_EXP, CPU_VECTORS, ELEMENTS, FLOAT32, DType, element_defines
from kernelgate.planning import DeviceTraits
from kernelgate.planning.cpu_times import STRIDED_BYTES, one_core_microseconds
from kernelgate.planning.expressions import MOST_ARGUMENTS, Argument, Term, spell
from kernelgate.planning.integers import ceil_div, power_of_two_at_least
from kernelgate.planning.limits import MOST_AXES
from kernelgate.runtime.launcher import Launch, Launching, Waited, checked_groups
from kernelgate.runtime.programs import KernelSpec, Source, define_options

COPY = Argument(0)

# Tens of microseconds of work: worth waking a core for, and fine enough to balance the cores.
_CPU_TASK_VALUES = 1 << 15
# A CPU takes about as long over a value, with its arguments and functions, as moving these would.
_CPU_VALUE_BYTES = 32
# Enough loads in flight to hide the memory's latency.
_GPU_ITEM_VALUES = 8

_FUNCTIONS, _COMMON, _CPU, _GPU = (
    Source(__package__, f"{name}.cl") for name in ("functions", "common", "cpu", "gpu")
)
_pack_call = struct.Struct(f"{MOST_ARGUMENTS + 1}q").pack


class Rows(NamedTuple):
    """A C-ordered result, each of whose values is `expression` of the arguments there."""

    expression: Term
    arguments: tuple[View, ...]
    shape: Sizes
    dtype: DType
    is_softmax: bool = False
    """Along the last axis."""
    widens: bool = False
    """Whether the result is float32, whatever the arguments' dtype."""
    pitch: int | None = None
    """From one row of the last axis to the next, if they are padded."""


def plan_rows(rows: Rows, device: DeviceTraits) -> Launch:
    """For a result that has elements."""
    shape = rows.shape or (1,)
    strides = [each.broadcast_strides(len(shape)) for each in rows.arguments]
    strides += [(0,) * len(shape)] * (MOST_ARGUMENTS - len(strides))
    if rows.is_softmax or rows.pitch or math.prod(shape) == 1:
        along: Sizes = (shape[-1], *(each[-1] for each in strides))
        across = list(merged_axes(shape[:-1], (each[:-1] for each in strides)))
    else:
        along, *across = merged_axes(shape, strides)
    length, count = along[0], math.prod(axis[0] for axis in across)
    if device.kind == "cpu":
        group_size, lanes, piece_length = 1, 1, _CPU_TASK_VALUES
        block = max(_CPU_TASK_VALUES // max(length, 32), 1)  # A row costs at least as much as 32 values.
    else:
        group_size = device.group_size
        lanes = min(power_of_two_at_least(ceil_div(length, _GPU_ITEM_VALUES)), group_size)
        block, piece_length = group_size // lanes, lanes * _GPU_ITEM_VALUES
    pieces = 1 if rows.is_softmax else ceil_div(length, piece_length)
    padding = [0] * (MOST_ARGUMENTS + 1) * (MOST_AXES - 1 - len(across))
    fields = (
        count,
        length,
        rows.pitch or length,
        block,
        pieces,
        piece_length,
        lanes.bit_length() - 1,
        len(across),
        *along[1:],
        *(field for axis in across for field in axis),
        *padding,
    )
    groups = checked_groups(ceil_div(count, block) * pieces, "the elementwise operation")
    value_bytes = _CPU_VALUE_BYTES + sum(STRIDED_BYTES for step in along[1:] if step not in (0, 1))
    microseconds = one_core_microseconds(device, count * max(length, 32) * value_bytes)
    geometry = struct.pack(f"{len(fields)}q", *fields)
    return Launch(_kernel(rows, device), groups, group_size, geometry, microseconds)


def _kernel(rows: Rows, device: DeviceTraits) -> KernelSpec:
    result = FLOAT32 if rows.widens else rows.dtype
    defines = {
        **element_defines(rows.dtype, FLOAT32, result, device),
        "RESULT_IS_WIDE": int(result == FLOAT32),
        "ARGUMENTS": MOST_ARGUMENTS,
        "ROW_AXES": MOST_AXES - 1,
        "LANES": 8 if device.kind == "cpu" else 1,
        "GROUP_SIZE": device.group_size,
        "ITEM_VALUES": _GPU_ITEM_VALUES,
    }
    expression = f"#define EXPRESSION {spell(rows.expression, 'argument({})'.format, _literal)}"
    form = (CPU_VECTORS, CPU_EXP, _CPU) if device.kind == "cpu" else (_GPU,)
    sources: tuple[Source | str, ...] = (expression, ELEMENTS, _FUNCTIONS, _COMMON, *form)
    return KernelSpec(sources, define_options(defines), "softmax" if rows.is_softmax else "map", "pppppbb")


def _literal(value: float) -> str:
    with np.errstate(over="ignore"):
        return f"number({np.float32(value).view(np.uint32):#x}U)"


def enqueue(
    launcher: Launching,
    launch: Launch,
    buffers: Sequence[Any],
    starts: Sequence[int],
    waited: Waited,
) -> cl.Event:
    """`buffers` and `starts` are the arguments', and last the result's."""
    unused = MOST_ARGUMENTS + 1 - len(buffers)
    call = _pack_call(*starts[:-1], *(0,) * unused, starts[-1])
    return launcher.launch(launch, (*buffers[:-1], *(None,) * unused, buffers[-1], call), waited)
