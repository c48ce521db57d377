"""Chooses how many of a GPU's groups share a task's keys, by a model of the time that each would take."""

from typing import NamedTuple

from kernelgate.kernels.dot_attention.gpu_tiles import HEIGHTS, WARP, Tile
from kernelgate.kernels.dot_attention.problem import Attention
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div, round_up

PART_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_MOST_GROUPS_PER_UNIT = 24
MOST_PARTIAL_BYTES = 64 << 20
_SCHEDULERS = 4
_JOIN_MICROSECONDS = 6.5
# The groups that a compute unit holds of any tile, and the keys whose second half takes longer than a join.
_ONE_WAVE_GROUPS, _KEYS_WORTH_A_JOIN = 3, 512
# The warps that a compute unit holds, and how few once their sums take this many registers.
_RESIDENT_WARPS, _CROWDED_WARPS, _CROWDING_REGISTERS = 12, 8, 96


class _Cost(NamedTuple):
    """Of a turn: 64 keys of width 64, for work-items or warps of `item_rows`. Times are microseconds."""

    item_rows: int
    latency: float
    """For each wave of resident warps."""
    per_warp: float
    """For each warp that a scheduler has."""
    softmax_columns: int
    """All but the products, counted in their columns."""
    extra_turns: float
    joined_bytes_per_microsecond: float


# Fitted on an H200, without and with tensor cores.
_COSTS = {False: _Cost(4, 2.8, 3.2, 38, 0.16, 1.5e6), True: _Cost(16, 0.25, 0.5, 205, 2.3, 5.5e6)}


def choose_parts(problem: Attention, device: DeviceTraits, tile: Tile) -> int:
    if problem.kernel_m > max(HEIGHTS):
        return 1  # The split has chosen long tasks, and sharing them out is its job.
    most = min(
        _MOST_GROUPS_PER_UNIT * device.compute_units // problem.tasks,
        MOST_PARTIAL_BYTES // partial_bytes(problem, 1),
    )
    counts = [each for each in PART_COUNTS if each <= max(most, 1)]
    parts = min(counts, key=lambda each: _microseconds(problem, device, tile, each))
    # Half of a causal mask's parts have nothing to do.
    is_doubled = problem.is_uneven if parts > 1 else _awaits_last_rows(problem, device, tile)
    return max(min(2 * parts, most), 1) if is_doubled else parts


def _awaits_last_rows(problem: Attention, device: DeviceTraits, tile: Tile) -> bool:
    """Whether all causal tasks start at once, so that the call lasts as long as its longest one."""
    is_one_wave = problem.tasks < _ONE_WAVE_GROUPS * device.compute_units
    return (
        problem.is_causal
        and is_one_wave
        and problem.keys >= _KEYS_WORTH_A_JOIN
        and not tile.uses_tensor_cores
        and device.has_tensor_cores  # It was measured only on NVIDIA.
    )


def part_keys(problem: Attention, tile: Tile, parts: int) -> int:
    return round_up(ceil_div(max(problem.keys, 1), parts), tile.keys)


def partial_bytes(problem: Attention, parts: int) -> int:
    """As PARTIAL_FLOATS in gpu_softmax.cl."""
    return 4 * problem.matrices * problem.m * parts * (round_up(problem.value_width, 8) + 4)


def _microseconds(problem: Attention, device: DeviceTraits, tile: Tile, parts: int) -> float:
    cost, keys = _COSTS[tile.uses_tensor_cores], part_keys(problem, tile, parts)
    groups = ceil_div(problem.tasks * ceil_div(problem.keys, keys), device.compute_units)
    warps = groups * ceil_div(tile.group_size, WARP)
    is_crowded = tile.registers(problem) >= _CROWDING_REGISTERS
    waves = ceil_div(warps, _CROWDED_WARPS if is_crowded else _RESIDENT_WARPS)
    turn = cost.latency * waves + cost.per_warp * ceil_div(warps, _SCHEDULERS)
    columns = (cost.softmax_columns + problem.width + problem.value_width) / (cost.softmax_columns + 2 * 64)
    turns = (keys / 64 + cost.extra_turns) * ceil_div(problem.kernel_m, tile.rows)
    join = _JOIN_MICROSECONDS + partial_bytes(problem, parts) / cost.joined_bytes_per_microsecond
    return turns * turn * columns * max(tile.item_rows / cost.item_rows, 1) + join * (parts > 1)
