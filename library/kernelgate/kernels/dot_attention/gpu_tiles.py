"""How many rows and keys a GPU's work-group takes at a time."""

from typing import NamedTuple

from kernelgate.kernels.dot_attention.problem import Attention
from kernelgate.kernels.elements import PACKET_BYTES, uses_tensor_cores
from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.integers import ceil_div, power_of_two_at_most, round_up

HEIGHTS = (16, 32, 64, 128)

WARP = 32
_ACROSS = 8
_DEPTH = 16
# Of a work-item's 255 registers, what its queries, scores and sums may take.
_MOST_HELD = 200
# In blocks of LOW_TILE for each compute unit. On an H200 that tile gains up to the first count, and
# DENSE_TILE from the second.
_FEW_BLOCKS, _MANY_BLOCKS = 3, 13


class Tile(NamedTuple):
    rows: int
    item_rows: int
    """Of one work-item, or on tensor cores of one warp."""
    keys: int
    uses_tensor_cores: bool = False
    depth: int = _DEPTH

    @property
    def group_size(self) -> int:
        return self.rows // self.item_rows * (WARP if self.uses_tensor_cores else _ACROSS)

    def registers(self, problem: Attention) -> int:
        columns = self.keys + round_up(problem.value_width, 8)
        if self.uses_tensor_cores:
            return self.item_rows * (columns + round_up(problem.width, 16) // 2) // WARP
        return self.item_rows * columns // _ACROSS

    def stage_bytes(self, problem: Attention) -> int:
        if self.uses_tensor_cores:
            widths = (round_up(each, 16) for each in (problem.width, problem.value_width))
            return self.keys * sum(_pitch_bytes(each, problem) for each in widths)
        return (self.rows + self.keys) * _pitch_bytes(self.depth, problem)

    def fits(self, problem: Attention, device: DeviceTraits) -> bool:
        weights = 0 if self.uses_tensor_cores else 4 * self.rows * (self.keys + _ACROSS)
        return (
            self.uses_tensor_cores == uses_tensor_cores(problem.dtype, device)
            and self.group_size <= device.max_group_size
            and self.registers(problem) <= _MOST_HELD
            and (self.uses_tensor_cores or self.value_depth(problem) >= 4)
            and 2 * self.stage_bytes(problem) + weights < device.local_bytes  # NVIDIA keeps a few bytes.
        )

    def value_depth(self, problem: Attention) -> int:
        line = _pitch_bytes(round_up(problem.value_width, _ACROSS), problem)
        return min(power_of_two_at_most(max(self.stage_bytes(problem) // line, 1)), self.keys)

    def defines(self, problem: Attention) -> dict[str, int]:
        shared = {
            "ROWS": self.rows,
            "ITEM_ROWS": self.item_rows,
            "KEYS": self.keys,
            "GROUP_SIZE": self.group_size,
            "VALUE_WIDTH": round_up(problem.value_width, 8),
            "STAGES": 2,
        }
        if self.uses_tensor_cores:
            return {**shared, "WIDTH": round_up(problem.width, 16), "HAS_MASK": int(problem.mask is not None)}
        return {**shared, "DEPTH": self.depth, "VALUE_DEPTH": self.value_depth(problem)}


LOW_TILE = Tile(16, 2, 64, depth=32)
"""It spreads a small call over the most work-items."""

DENSE_TILE = Tile(64, 8, 64)
"""It reads local memory least for each product, and needs most of NVIDIA's 255 registers."""

# The widths at which each gains on an H200. Up to 64, the usual tiles leave registers for more warps than
# DENSE_TILE does.
_SPECIAL_WIDTHS = {LOW_TILE: range(1, 128), DENSE_TILE: range(65, 105)}

# For each height, the fastest on Hopper first, and then those that fit wider rows or smaller devices.
TILES = (
    Tile(64, 4, 64),
    Tile(32, 4, 64, depth=32),
    Tile(32, 4, 64),
    Tile(16, 2, 64),
    Tile(16, 4, 64),
    Tile(128, 32, 64, True),
    *(Tile(rows, 16, keys, True) for rows in HEIGHTS for keys in (64, 32, 16)),
)


def choose_tile(problem: Attention, device: DeviceTraits) -> Tile:
    """The lowest that holds a task, or else the highest."""
    fitting = [tile for tile in TILES if tile.fits(problem, device)]
    if not fitting:
        raise UnsupportedError("no tile of attention fits this device's work-groups and local memory")
    heights = {tile.rows for tile in fitting}
    height = min((each for each in heights if each >= problem.kernel_m), default=max(heights))
    return next(tile for tile in fitting if tile.rows == height)


def special_tiles(problem: Attention, device: DeviceTraits) -> list[Tile]:
    """Those that beat `choose_tile` at some sizes of these widths. They were measured only on NVIDIA."""
    width = max(problem.width, problem.value_width)
    return [
        tile
        for tile, widths in _SPECIAL_WIDTHS.items()
        if device.has_tensor_cores and width in widths and tile.fits(problem, device)
    ]


def choose_free_tile(problem: Attention, device: DeviceTraits) -> Tile:
    """As `choose_tile`, for a call whose tasks may have any height."""
    special = special_tiles(problem, device)
    blocks = problem.matrices * ceil_div(problem.m, LOW_TILE.rows) * ceil_div(problem.keys, LOW_TILE.keys)
    is_small = blocks <= _FEW_BLOCKS * device.compute_units or problem.m <= LOW_TILE.rows
    is_large = blocks >= _MANY_BLOCKS * device.compute_units and problem.m >= DENSE_TILE.rows
    if is_small and LOW_TILE in special:
        return LOW_TILE
    if is_large and DENSE_TILE in special and not problem.is_uneven:
        return DENSE_TILE
    return choose_tile(problem, device)


def best_height(problem: Attention, device: DeviceTraits) -> int:
    """The rows that one group should take of a task as high as the highest tile."""
    if uses_tensor_cores(problem.dtype, device):
        return 64 if problem.is_uneven else 128  # Under a causal mask, the longest would finish alone.
    # The lower tile has room for slices of 32 columns, which pay where they are all whole.
    return 64 if problem.width % 32 else 32


def _pitch_bytes(columns: int, problem: Attention) -> int:
    return (ceil_div(columns * problem.dtype.itemsize, PACKET_BYTES) | 1) * PACKET_BYTES
