"""A block of C that a user chooses, in place of the one that `auto` would."""

from typing import NamedTuple

from kernelgate.kernels.elements import uses_tensor_cores
from kernelgate.kernels.gemm import cpu_blocks
from kernelgate.kernels.gemm.gpu_tiles import Tile
from kernelgate.kernels.gemm.problem import Product
from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.integers import ceil_div

# The least, and the default, sums of a work-item along each side; on tensor cores, of a warp.
_ITEMS = {False: (4, 4), True: (16, 32)}
_DEPTH = 16


class CpuTiling(NamedTuple):
    """A CPU's block of C, and how it reads its operands."""

    rows: int
    panels: int
    depth: int
    """The most steps along K that are summed at once."""
    copies_a: bool
    """Even where its rows could be read in place."""


class Tiling(NamedTuple):
    rows: int
    columns: int
    item_rows: int | None
    item_columns: int | None
    depth: int | None
    slices: int
    stages: int
    parts: int

    def cpu_block(self, product: Product, device: DeviceTraits) -> cpu_blocks.Block:
        width = cpu_blocks.panel_width(product.b.dtype, device)
        most_rows, most_columns = cpu_blocks.BLOCK_ROWS, cpu_blocks.BLOCK_PANELS * width
        if self.rows > most_rows or self.columns > most_columns:
            raise UnsupportedError(
                f"on this CPU a block of {product.a.dtype} is at most "
                f"{most_rows} x {most_columns}, not {self.rows} x {self.columns}"
            )
        return cpu_blocks.Block(self.rows, ceil_div(self.columns, width))

    def gpu_tile(self, product: Product, device: DeviceTraits) -> Tile:
        on_tensor_cores = uses_tensor_cores(product.a.dtype, device)
        least, usual = _ITEMS[on_tensor_cores]
        items = self.item_rows or min(usual, self.rows), self.item_columns or min(usual, self.columns)
        tile = Tile(
            self.rows, self.columns, *items, self.slices, self.depth or _DEPTH, self.stages, on_tensor_cores
        )
        is_shaped = (
            least <= min(*items, tile.slice_depth) and items[0] <= self.rows and items[1] <= self.columns
        )
        if not is_shaped or any(size.bit_count() != 1 for size in tile[:6]) or self.stages < 2:
            raise UnsupportedError(
                f"on this GPU a tiling's sizes are powers of two, with 2 stages or more, "
                f"items and a depth of at least {least}, and items within the block"
            )
        if (
            not tile.fits(product, device)
            or tile.group_size < self.columns // 4
            or not tile.meeting_rows(product)
        ):
            raise UnsupportedError(
                f"a tiling with groups of {tile.group_size} and {tile.local_bytes(product)} local bytes "
                "does not fit this GPU, or has too few work-items for its block"
            )
        return tile
