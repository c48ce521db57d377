"""Chooses a GPU's tile, and how many groups share K, by a model of the time that each would take."""

from typing import NamedTuple

from kernelgate.kernels.elements import DType, sum_dtype
from kernelgate.kernels.gemm.gpu_tiles import Tile
from kernelgate.kernels.gemm.problem import Product
from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.integers import ceil_div, round_up

PART_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256)
_MOST_GROUPS_PER_UNIT = 8
_SHALLOWEST_PART = 128
# The second launch, and the rate at which partial sums are written and read back.
_JOIN_MICROSECONDS = 2.8
_JOINED_BYTES_PER_MICROSECOND = 2.5e6


class Cost(NamedTuple):
    extra_turns: float
    """Starting and storing, counted in turns."""
    latency: float
    per_group: float
    """A turn takes `latency` microseconds, and this many more for each group on the compute unit."""


# Fitted on an H200 by `python -m calibration.tiles`.
TILES = {
    Tile(16, 16, 4, 4, 16, 8, 2): Cost(1.5, 0.321, 0.366),
    Tile(16, 32, 4, 4, 1, 16, 2): Cost(1.65, 0.326, 0.0668),
    Tile(16, 64, 4, 4, 4, 8, 4): Cost(2.12, 0.246, 0.274),
    Tile(32, 32, 8, 4, 8, 8, 2): Cost(1.91, 0.203, 0.574),
    Tile(32, 64, 8, 4, 1, 16, 3): Cost(1.45, 0.368, 0.201),
    Tile(64, 32, 8, 4, 1, 32, 2): Cost(1.0, 0.589, 0.4),
    Tile(64, 64, 8, 4, 1, 32, 2): Cost(0.91, 0.538, 0.738),
    Tile(128, 8, 4, 4, 2, 16, 2): Cost(0.916, 0.303, 0.393),
    Tile(128, 64, 8, 4, 1, 16, 3): Cost(1.52, 0.281, 0.823),
    Tile(16, 16, 16, 16, 1, 16, 2, True): Cost(3.32, 0.285, 0.0192),
    Tile(16, 16, 16, 16, 4, 32, 4, True): Cost(2.02, 0.13, 0.144),
    Tile(32, 32, 32, 32, 4, 32, 2, True): Cost(1.46, 0.363, 0.245),
    Tile(32, 64, 32, 32, 2, 32, 3, True): Cost(3.27, 0.288, 0.141),
    Tile(32, 128, 32, 32, 1, 32, 4, True): Cost(4.73, 0.256, 0.124),
    Tile(64, 64, 32, 32, 1, 64, 2, True): Cost(2.56, 0.411, 0.207),
    Tile(64, 128, 64, 32, 1, 32, 3, True): Cost(5.13, 0.273, 0.172),
    Tile(128, 64, 64, 32, 1, 32, 3, True): Cost(3.86, 0.372, 0.188),
}
# A complex product takes four times the arithmetic. On Hopper, only these tiles have room for it.
_COMPLEX64_COSTS = {
    Tile(16, 32, 4, 4, 1, 16, 2): Cost(0.886, 0.506, 0.215),
    Tile(32, 64, 8, 4, 1, 16, 3): Cost(0.952, 1.34, 0.88),
}


def costs_for(dtype: DType) -> dict[Tile, Cost]:
    return TILES | _COMPLEX64_COSTS if dtype.name == "complex64" else TILES


def choose_tile(product: Product, device: DeviceTraits, heights: tuple[int, ...]) -> tuple[Tile, int]:
    choices = [
        (tile, parts)
        for tile in TILES
        if tile.rows in heights and tile.fits(product, device)
        for parts in part_counts(tile, product, device)
    ]
    if not choices:
        raise UnsupportedError(
            f"no tile of {' or '.join(map(str, heights))} rows of {product.a.dtype} fits this device's "
            "work-groups and local memory"
        )
    costs = costs_for(product.a.dtype)
    return min(
        choices, key=lambda choice: microseconds(choice[0], choice[1], costs[choice[0]], product, device)
    )


def part_counts(tile: Tile, product: Product, device: DeviceTraits) -> list[int]:
    most = most_parts(tile.rows, tile.columns, product, device)
    return [parts for parts in PART_COUNTS if parts <= max(most, 1)]


def most_parts(rows: int, columns: int, product: Product, device: DeviceTraits) -> int:
    """No more than fill the device, or than keep the scratch within the operands' size."""
    return min(
        _MOST_GROUPS_PER_UNIT * device.compute_units // _blocks(rows, columns, product),
        product.operand_bytes // partial_bytes(product),
        product.k // _SHALLOWEST_PART,
    )


def microseconds(tile: Tile, parts: int, cost: Cost, product: Product, device: DeviceTraits) -> float:
    """Beyond the launch."""
    turns = ceil_div(product.k, parts * tile.depth) + cost.extra_turns
    groups = ceil_div(_blocks(tile.rows, tile.columns, product) * parts, device.compute_units)
    join = _JOIN_MICROSECONDS + parts * partial_bytes(product) / _JOINED_BYTES_PER_MICROSECOND
    return turns * (cost.latency + groups * cost.per_group) + (join if parts > 1 else 0)


def partial_bytes(product: Product) -> int:
    """Of the sums that one part of K leaves."""
    return product.matrices * product.m * round_up(product.n, 4) * sum_dtype(product.a.dtype).itemsize


def _blocks(rows: int, columns: int, product: Product) -> int:
    return product.matrices * ceil_div(product.m, rows) * ceil_div(product.n, columns)
