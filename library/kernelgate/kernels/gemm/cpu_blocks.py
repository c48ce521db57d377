"""Chooses a CPU product's form, the block of C that one work-item makes, and its use of the caches."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

from kernelgate.kernels.elements import DType, sum_dtype
from kernelgate.kernels.gemm.problem import Product
from kernelgate.planning import DeviceTraits
from kernelgate.planning.cpu_times import CACHED_BYTES, STRIDED_BYTES, one_core_microseconds
from kernelgate.planning.integers import ceil_div, round_up

TILE_VECTORS = 3
"""Registers across a tile. With 4 rows of 16 registers, or 8 of 32, the rest hold B and one A."""

BLOCK_DEPTH = 192
"""Rows of one panel that stay in the first-level cache while every row tile uses them."""

BLOCK_ROWS = 128
BLOCK_PANELS = 8
"""With BLOCK_ROWS, the most of C that a work-item holds: it and a block of A fit the second level."""

# Roughly what it costs a block to fetch its share of B, and of A, counted in arithmetic on rows and panels.
_FETCH_B_ROWS = 8
_FETCH_A_PANELS = 0.4
# Rows of B any further apart than this fall in too few of the cache's sets.
_IN_PLACE_ROW_BYTES = 256
# So do a tile's rows of A, at any multiple of this.
_CROWDING_ROW_BYTES = 2048
# Up to this many rows of A, B is read where it lies, so few rows at a time that the prefetcher follows each.
_THIN_ROWS, _THIN_DEPTH = 8, 32
LINE_BYTES = 64
# A matrix takes about as long to start as these bytes take to move, and a row of C as these single elements.
_TASK_BYTES, _ROW_ELEMENTS = 8192, 3

THIN_WIDENING = 16
"""Scaled rows take two rows of a block each, and are few, so their block is this many times as wide."""

# The most lines on the short side for which each thin form beats tiles, and the least depth for dots.
_MOST_DOT_ROWS, _MOST_DOT_COLUMNS, _LEAST_DOT_DEPTH = 4, 8, 64
_MOST_SCALED_ROWS = 3
_SCALED_PANELS = 48


class Form(enum.IntEnum):
    TILES = 0
    DOTS = 1
    SCALED_ROWS = 2


class Fetched(enum.IntEnum):
    """What a block's tiles bring into the cache for a later one."""

    NEXT_MATRICES = 0
    NEXT_PANEL = 1
    NEXT_ROWS_OF_A = 2
    NEXT_ROWS_OF_C = 3
    NEXT_ROWS = 4


class Block(NamedTuple):
    rows: int
    panels: int


def tile_rows(device: DeviceTraits) -> int:
    return device.vector_floats // 2


def panel_width(dtype: DType, device: DeviceTraits) -> int:
    return TILE_VECTORS * 4 * device.vector_floats // sum_dtype(dtype).itemsize


def has_thin_forms(dtype: DType) -> bool:
    return dtype.kind not in "ciu"


def choose_form(product: Product) -> Form:
    a, b = product.a, product.b
    if not has_thin_forms(a.dtype) or b.panel is not None or b.interleave > 1:
        return Form.TILES
    is_short = product.m <= _MOST_DOT_ROWS or product.n <= _MOST_DOT_COLUMNS
    if is_short and a.along == b.along == 1 and product.k >= _LEAST_DOT_DEPTH:
        return Form.DOTS
    return Form.SCALED_ROWS if product.m <= _MOST_SCALED_ROWS and b.across == 1 else Form.TILES


def choose_block(product: Product, device: DeviceTraits, form: Form, heights: tuple[int, ...]) -> Block:
    """The block that gives the busiest core the least to do. PoCL deals blocks out evenly by count."""
    m, panels = product.m, ceil_div(product.n, panel_width(product.b.dtype, device))
    widest = min(panels, _SCALED_PANELS if form is Form.SCALED_ROWS else BLOCK_PANELS)

    def busiest_core(block: Block) -> float:
        tasks = product.matrices * ceil_div(m, block.rows) * ceil_div(panels, block.panels)
        turns = ceil_div(tasks, device.compute_units)
        return turns * (block.rows + _FETCH_B_ROWS) * (block.panels + _FETCH_A_PANELS)

    def blocks() -> Iterator[Block]:
        for height in heights:
            rows = round_up(ceil_div(m, ceil_div(m, height)), tile_rows(device))
            yield from (Block(rows, width) for width in range(1, widest + 1))

    return min(blocks(), key=busiest_core)


def microseconds(product: Product, device: DeviceTraits, form: Form) -> float:
    """Of one core, for one pair of blocks."""
    (m, n, k), dtype = product[:3], product.a.dtype
    floats = sum_dtype(dtype).itemsize // 4
    rows, columns = m, n * floats
    if form is Form.TILES:
        rows, columns = round_up(m, tile_rows(device)), round_up(columns, device.vector_floats)
    flops = {"c": 8, "i": 4, "u": 4}.get(dtype.kind, 2) * rows * columns * k
    moved = m * (4 * floats * n + (n % 8 + _ROW_ELEMENTS) * STRIDED_BYTES) + _TASK_BYTES
    for operand, size in ((product.a, m), (product.b, n)):
        has_lines = (operand.along == 1 and k >= 8) or (
            operand.across == 1 and min(size, k) >= 8 and dtype.kind != "c"
        )
        moved += size * k * (4 * floats if has_lines and operand.interleave == 1 else STRIDED_BYTES)
    return product.matrices * one_core_microseconds(device, moved, flops)


def _is_thin(product: Product) -> bool:
    """Whether B's rows are whole vectors, and used too few times to repay a copy."""
    is_plain = product.b.dtype.kind == "f" and product.b.dtype == sum_dtype(product.b.dtype)
    return product.m <= _THIN_ROWS and product.b.panel is None and product.b.across == 1 and is_plain


def _is_near(product: Product) -> bool:
    return abs(product.b.along) * product.b.dtype.itemsize <= _IN_PLACE_ROW_BYTES


def block_depth(product: Product) -> int:
    """The steps along K that are summed at once."""
    if _is_thin(product) and not _is_near(product):
        return _THIN_DEPTH
    return deepest_block(product)


def deepest_block(product: Product) -> int:
    return BLOCK_DEPTH // 2 if product.a.dtype.kind == "c" else BLOCK_DEPTH


def columns_in_place(product: Product, device: DeviceTraits) -> int:
    """Those of B that lie in whole vectors, if a copy would not pay."""
    b, lanes = product.b, panel_width(product.b.dtype, device) // TILE_VECTORS
    if b.panel is not None:
        return product.n
    is_whole_and_near = b.across == 1 and product.n % lanes == 0 and _is_near(product)
    return product.n - product.n % lanes if is_whole_and_near or _is_thin(product) else 0


def reads_a_in_place(product: Product, block: Block) -> bool:
    """A copy pays only for rows that would crowd a few of the cache's sets, and are read many times."""
    is_crowded = product.a.across * product.a.dtype.itemsize % _CROWDING_ROW_BYTES == 0
    return product.a.along == 1 and (block.panels == 1 or not is_crowded)


def bypasses_cache(product: Product) -> bool:
    """Whether C is too large to stay in the caches anyway."""
    return product.matrices * product.m * product.n * product.c_dtype.itemsize > CACHED_BYTES


def prefetching(product: Product, block: Block, device: DeviceTraits) -> tuple[Fetched, int]:
    """With the bytes a step that bring each of cpu.cl's three stretches in just as it is needed."""
    (m, n, k), dtype = product[:3], product.a.dtype
    width, tiles = panel_width(dtype, device), ceil_div(block.rows, tile_rows(device))
    if product.b.panel is not None:
        return Fetched.NEXT_PANEL, min(ceil_div(width * dtype.itemsize, 3 * max(tiles // 3, 1)), LINE_BYTES)
    if block.panels * width < n or not k:
        return Fetched.NEXT_MATRICES, 0
    if block.rows >= m:
        fetched, numbers = Fetched.NEXT_MATRICES, 3 * max(m * k, k * n, m * n) * (product.matrices > 1)
    else:
        of_a = block.rows * product.a.across * (product.a.along == 1 and 0 < product.a.across <= 2 * k)
        of_c = block.rows * product.c_ld * (product.c_ld <= 2 * n and not bypasses_cache(product))
        if of_a > 2 * of_c:
            fetched, numbers = Fetched.NEXT_ROWS_OF_A, of_a
        elif of_c > 2 * of_a:
            fetched, numbers = Fetched.NEXT_ROWS_OF_C, of_c
        else:
            fetched, numbers = Fetched.NEXT_ROWS, 3 * max(of_a, of_c)
    return fetched, min(ceil_div(numbers * dtype.itemsize, tiles * block.panels * k), LINE_BYTES)
