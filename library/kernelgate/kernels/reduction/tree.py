"""Shares a reduction out over all of a CPU's cores or a GPU's work-items."""

from typing import NamedTuple

from kernelgate.kernels.elements import PACKET_BYTES
from kernelgate.kernels.reduction.layout import Layout
from kernelgate.kernels.reduction.passes import CPU_COLUMNS, GPU_PACKETS_IN_FLIGHT, Work, split_into
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div, power_of_two_at_least

# A partial result is at most 8 times as wide as an element, so scratch stays under a tenth of the input.
_MIN_PART_LENGTH = 192

# Tens of microseconds of work: worth waking a core for, and fine enough to balance the cores.
_CPU_TASK_ELEMENTS = 1 << 17
_CPU_VECTOR = 8
# The most terms added one after another. Rounding errors grow with it.
_CPU_CHAIN = 4096
# A narrow matrix is read as rows of about this many elements, so that vectors are full.
_CPU_FOLDED_WIDTH = 256

# One resident wave: at 64 registers each, 4 groups of 256 fit. On an H200, 3 to 16 were no faster.
_GPU_GROUPS_PER_UNIT = 4
# Loads that a work-item has in flight, as unrolled in tree_gpu.cl.
_GPU_ELEMENTS_IN_FLIGHT = 8
# Work-items side by side that read a whole 128-byte line with packets, and with floats.
_GPU_LINE_PACKETS = 8
_GPU_LINE_COLUMNS = 32
# Joining parts takes as long as about this many dependent trips to memory.
_GPU_TRIPS_WITHOUT_SPLIT = 8
# Positions within a piece are 32-bit, which saves registers.
_GPU_LONGEST_PIECE = 1 << 29


class Shares(NamedTuple):
    """How finely a reduction is shared out."""

    task_elements: int = _CPU_TASK_ELEMENTS
    groups_per_unit: int = _GPU_GROUPS_PER_UNIT
    trips_without_split: int = _GPU_TRIPS_WITHOUT_SPLIT


def tree_work(
    layout: Layout, itemsize: int, device: DeviceTraits, shares: Shares, *, may_split: bool
) -> Work:
    most_parts = max(layout.run.size * layout.runs // _MIN_PART_LENGTH, 1) if may_split else 1
    if device.kind == "gpu":
        return _gpu_work(layout, itemsize, device, shares, most_parts)
    if layout.is_columnar and layout.kept[0].stride == 1:
        return _cpu_columns(layout, shares, most_parts)
    return _cpu_rows(layout, shares, most_parts)


def _cpu_rows(layout: Layout, shares: Shares, most_parts: int) -> Work:
    count, step = layout.run.size * layout.runs, 4 * _CPU_VECTOR
    chain = layout.runs if layout.run.stride == 1 else count
    parts = max(ceil_div(count, shares.task_elements), ceil_div(chain, _CPU_CHAIN))
    split = split_into(layout, min(parts, most_parts), step)
    block = max(shares.task_elements // max(count // split.parts, step), 1)
    return Work("cpu", "rows", ceil_div(layout.outputs, block) * split.parts, 1, split, block)


def _cpu_columns(layout: Layout, shares: Shares, most_parts: int) -> Work:
    width, count = layout.kept[0].size, layout.run.size * layout.runs
    block = min(width, CPU_COLUMNS)
    fold = 1
    if layout.run.stride == width and width < _CPU_FOLDED_WIDTH // 4 and layout.run.size >= _CPU_FOLDED_WIDTH:
        fold = ceil_div(_CPU_FOLDED_WIDTH, width * _CPU_VECTOR) * _CPU_VECTOR
    parts = max(ceil_div(count * block, shares.task_elements), ceil_div(count // fold, _CPU_CHAIN))
    split = split_into(layout, min(parts, most_parts), fold)
    strips = layout.outputs // width * ceil_div(width, block)
    return Work("cpu", "columns", strips * split.parts, 1, split, block, fold)


def _gpu_work(layout: Layout, itemsize: int, device: DeviceTraits, shares: Shares, most_parts: int) -> Work:
    group_size, length = device.group_size, layout.run.size
    packet = PACKET_BYTES // itemsize if layout.run.stride == 1 and not layout.is_columnar else 1
    per_trip = packet * GPU_PACKETS_IN_FLIGHT if packet > 1 else _GPU_ELEMENTS_IN_FLIGHT
    full_device = device.compute_units * shares.groups_per_unit
    # Lanes beyond those that fill the device only add set-up and joining.
    useful_lanes = power_of_two_at_least(full_device * group_size // layout.outputs)
    run_lanes = min(power_of_two_at_least(ceil_div(length, per_trip)), useful_lanes)
    if layout.is_columnar:
        side_by_side = min(power_of_two_at_least(layout.kept[0].size), _GPU_LINE_COLUMNS, group_size)
    else:
        side_by_side = 1
        run_lanes = max(run_lanes, min(power_of_two_at_least(length // packet), _GPU_LINE_PACKETS))
    most_lanes = group_size // side_by_side
    run_lanes = min(run_lanes, most_lanes)
    lanes = min(run_lanes * power_of_two_at_least(layout.runs), max(useful_lanes, run_lanes), most_lanes)

    blocks = ceil_div(layout.outputs, group_size // lanes)
    trips = ceil_div(layout.runs, lanes // run_lanes) * ceil_div(length, run_lanes * per_trip)
    parts = min(full_device // blocks, trips, most_parts) if trips > shares.trips_without_split else 1
    if length > _GPU_LONGEST_PIECE:
        parts = max(parts, layout.runs * ceil_div(length, _GPU_LONGEST_PIECE))
    split = split_into(layout, parts, run_lanes * packet)
    kernel = "columns" if layout.is_columnar else "rows"
    lane_bits, run_bits = lanes.bit_length() - 1, run_lanes.bit_length() - 1
    return Work("gpu", kernel, blocks * split.parts, group_size, split, lane_bits, run_bits)
