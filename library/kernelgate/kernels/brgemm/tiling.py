"""Chooses the blocks of C that work-groups compute."""

from typing import NamedTuple

from kernelgate.kernels.brgemm.packing import panel_width
from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.integers import ceil_div, round_up

CPU_BLOCK_DEPTH = 192
"""Rows of one panel that stay in the first-level cache while every row tile uses them."""

CPU_BLOCK_ROWS = 128
CPU_BLOCK_PANELS = 8
"""With CPU_BLOCK_ROWS, the most of C that a work-item holds: it and a block of A fit the second level."""

# Roughly what it costs a block to fetch its share of B, and of A, counted in arithmetic on rows and panels.
_FETCH_B_ROWS = 8
_FETCH_A_PANELS = 0.2


class CpuBlock(NamedTuple):
    rows: int
    panels: int


class GpuTile(NamedTuple):
    """A group computes rows x columns of C. Each of its `slices` sums a share of K."""

    rows: int
    columns: int
    item_rows: int
    item_columns: int
    slices: int
    slice_depth: int

    @property
    def group_size(self) -> int:
        return self.rows // self.item_rows * self.columns // self.item_columns * self.slices

    @property
    def local_bytes(self) -> int:
        depth = self.slices * self.slice_depth
        return 2 * 4 * (self.rows * (depth + 4) + depth * self.columns)


GPU_TILES = (
    GpuTile(64, 64, 8, 8, 4, 8),
    GpuTile(32, 32, 8, 8, 16, 4),
    GpuTile(32, 16, 8, 4, 16, 4),
    GpuTile(16, 16, 4, 4, 16, 8),
    GpuTile(16, 16, 4, 4, 4, 8),
)
"""Largest first. Each was the fastest of its size on an H200; the last is for devices with small groups."""


def cpu_tile_rows(device: DeviceTraits) -> int:
    return device.vector_floats // 2


def cpu_block(m: int, n: int, device: DeviceTraits) -> CpuBlock:
    """The block that gives the busiest core the least to do. PoCL deals blocks out evenly by count."""
    panels, tile_rows = ceil_div(n, panel_width(device)), cpu_tile_rows(device)

    def busiest_core(block: CpuBlock) -> float:
        turns = ceil_div(ceil_div(m, block.rows) * ceil_div(panels, block.panels), device.compute_units)
        return turns * (block.rows + _FETCH_B_ROWS) * (block.panels + _FETCH_A_PANELS)

    fewest = ceil_div(m, CPU_BLOCK_ROWS)
    heights = [round_up(ceil_div(m, fewest + more), tile_rows) for more in range(device.compute_units)]
    widths = range(1, min(panels, CPU_BLOCK_PANELS) + 1)
    return min((CpuBlock(rows, width) for rows in heights for width in widths), key=busiest_core)


def gpu_tile(m: int, n: int, device: DeviceTraits) -> GpuTile:
    """The largest tile that is mostly filled and leaves few compute units idle."""
    fitting = [
        tile
        for tile in GPU_TILES
        if tile.group_size <= device.max_group_size and tile.local_bytes <= device.local_bytes
    ]
    if not fitting:
        raise UnsupportedError(f"the matrix product needs work-groups of {GPU_TILES[-1].group_size} items")
    for tile in fitting:
        groups = ceil_div(m, tile.rows) * ceil_div(n, tile.columns)
        if 2 * m > tile.rows and 4 * groups >= 3 * device.compute_units:
            return tile
    return next(tile for tile in fitting if tile[:2] == fitting[-1][:2])
