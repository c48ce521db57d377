"""The Hopper form's tiles, and the ways to share a product out among the compute units."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kernelgate.kernels import hopper
from kernelgate.kernels.gemm.problem import Product
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div
from kernelgate.runtime.launcher import TICKET_COUNTERS

_MOST_CONSUMERS = 3
_FEWEST_TURNS, MOST_PARTS = 4, 16


class Tile(NamedTuple):
    """A group makes rows x columns of C at a time."""

    rows: int
    columns: int
    uses_tensor_cores: bool = True

    @property
    def strips(self) -> int:
        """Of 64 rows, for each consumer."""
        return ceil_div(self.rows, _MOST_CONSUMERS * hopper.CONSUMER_ROWS)

    @property
    def consumers(self) -> int:
        return self.rows // (self.strips * hopper.CONSUMER_ROWS)

    def count(self, product: Product) -> int:
        """In the whole batch."""
        return product.matrices * ceil_div(product.m, self.rows) * ceil_div(product.n, self.columns)


class Schedule(NamedTuple):
    """Groups take the whole tiles in waves. The rest are too few for a wave, so `parts` groups share each."""

    tile: Tile
    whole_tiles: int
    shared_tiles: int = 0
    parts: int = 1

    def groups(self, device: DeviceTraits) -> int:
        return min(self.whole_tiles + self.shared_tiles * self.parts, device.compute_units)

    @property
    def partial_bytes(self) -> int:
        return 4 * self.tile.rows * self.tile.columns * self.shared_tiles * self.parts


def turns(product: Product) -> int:
    """A turn sums one line's worth of K."""
    return ceil_div(product.k * product.a.dtype.itemsize, hopper.LINE_BYTES)


def schedules(tiles: Iterable[Tile], product: Product, device: DeviceTraits) -> Iterator[Schedule]:
    for tile in tiles:
        most = most_parts(tile, product, device)
        for parts in sorted({1, most, most // 2} - {0}):
            yield schedule_of(tile, parts, product, device)


def most_parts(tile: Tile, product: Product, device: DeviceTraits) -> int:
    rest = tile.count(product) % device.compute_units
    # Each warp of a shared tile takes its tickets from a counter of its own.
    if not rest or rest * tile.consumers * hopper.WARPS_A_CONSUMER > TICKET_COUNTERS:
        return 1
    return max(min(device.compute_units // rest, turns(product) // _FEWEST_TURNS, MOST_PARTS), 1)


def schedule_of(tile: Tile, parts: int, product: Product, device: DeviceTraits) -> Schedule:
    count = tile.count(product)
    rest = count % device.compute_units if parts > 1 else 0
    return Schedule(tile, count - rest, rest, parts)
