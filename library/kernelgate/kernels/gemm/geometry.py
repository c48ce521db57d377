"""The launch of a kernel that gives each block of C its own work-group, with common.cl's Geometry."""

import math
import struct
from collections.abc import Mapping
from typing import NamedTuple

from kernelgate.kernels.elements import ACTIVATING, ELEMENTS
from kernelgate.kernels.gemm.problem import Axis, Operand, Product
from kernelgate.kernels.gemm.programs import BATCH_AXES, options
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div
from kernelgate.planning.limits import ACTIVATIONS
from kernelgate.runtime.launcher import Launch, checked_groups
from kernelgate.runtime.programs import KernelSpec, Source


class Grid(NamedTuple):
    """The part of the geometry that the tiling decides."""

    block_rows: int
    block_columns: int
    parts: int = 1
    part_depth: int = 0
    form: int = 0
    block_depth: int = 0
    reads_a_in_place: bool = False
    columns_in_place: int = 0
    """B's panels that end within these are read where they lie."""
    fetched: int = 0
    prefetch_pace: int = 0
    bypasses_cache: bool = False


def product_kernel(
    product: Product, device: DeviceTraits, files: tuple[Source, ...], defines: Mapping[str, int]
) -> KernelSpec:
    return KernelSpec(
        (ELEMENTS, ACTIVATING, *files), options(product, device, defines), "product", "ppppppbbb"
    )


def grid_launch(kernel: KernelSpec, product: Product, grid: Grid, parts: int, group_size: int) -> Launch:
    m, n, k = product[:3]
    counts = ceil_div(m, grid.block_rows), ceil_div(n, grid.block_columns), parts
    groups = checked_groups(product.matrices * math.prod(counts), "the product")
    padding = [Axis(1, 0, 0, 0)] * (BATCH_AXES - len(product.axes))
    sizes, a_strides, b_strides, c_strides = zip(*product.axes, *padding, strict=True)
    fields = (
        m,
        n,
        k,
        product.c_ld,
        ACTIVATIONS.index(product.activation),
        product.matrices,
        *grid,
        *c_strides,
        *_operand(product.a),
        *a_strides,
        *_operand(product.b),
        *b_strides,
    )
    geometry = struct.pack(f"{len(fields)}q", *fields) + b"".join(map(_divisor, (*counts, *sizes)))
    return Launch(kernel, groups, group_size, geometry)


def _divisor(size: int) -> bytes:
    """Exact for dividends under 2^31 (Granlund and Montgomery, 1994)."""
    shift = 31 + (size - 1).bit_length()
    return struct.pack("IIq", size, ceil_div(1 << shift, size), shift)


def _operand(operand: Operand) -> tuple[int, ...]:
    sign_bit = 0x80 * (operand.dtype.kind == "i")
    strides = operand.across, operand.along, operand.block, operand.panel or 0
    return *strides, operand.interleave - 1, operand.conjugates, sign_bit
