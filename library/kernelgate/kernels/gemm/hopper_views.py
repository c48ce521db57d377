"""An operand as the copy engine must see it: lines of neighbouring numbers, on two outer axes."""

import functools
import math
from typing import NamedTuple

from kernelgate.kernels.elements import PACKET_BYTES
from kernelgate.kernels.gemm.problem import Axis, Operand, Product
from kernelgate.kernels.hopper import LINE_BYTES, are_mappable
from kernelgate.planning.integers import round_up

OUTER_AXES = 2

# A copy's long lines start on a cache line.
_LONG_LINE = 512


class View(NamedTuple):
    """As in hopper_operands.cl."""

    pitch: int
    step: int
    inner: int
    outer: int
    interleave_mask: int = 0


class Placement(NamedTuple):
    """Where an operand lies, and where its copy would."""

    own: View
    copy: View
    copy_bytes: int
    """For each pair of blocks."""
    pitch_bytes: int
    needs_copy: bool
    """Wherever it starts."""

    @property
    def requests_a_line(self) -> float:
        """To the cache, on average. A panel's line that starts off a cache line spans two."""
        return 2 - math.gcd(self.pitch_bytes, LINE_BYTES) / LINE_BYTES


def outer_axes(product: Product) -> tuple[Axis, ...]:
    blocks = Axis(1, product.a.block, product.b.block, 0)
    return (*(product.axes or (blocks,)), Axis(1, 0, 0, 0))[:OUTER_AXES]


@functools.lru_cache(maxsize=8)  # Each of a product's schedules asks.
def placements(product: Product) -> tuple[Placement, Placement]:
    """Of A and B."""
    inner, outer = outer_axes(product)
    return (
        _place(product.a, product.m, product.k, (inner.size, inner.a), (outer.size, outer.a)),
        _place(product.b, product.n, product.k, (inner.size, inner.b), (outer.size, outer.b)),
    )


def stores_by_map(product: Product) -> bool:
    """Whether the copy engine can store C, if it starts on a packet and beta is 0."""
    strides = product.n, product.c_ld, *(axis.c for axis in product.axes)
    is_aligned = are_mappable(product.c_dtype, *strides)
    return is_aligned and product.c_dtype == product.a.dtype and product.activation != "sigmoid"


def _place(operand: Operand, extent: int, k: int, *axes: tuple[int, int]) -> Placement:
    """`axes` are the size and the stride of each outer one."""
    if operand.runs_along_k:
        lines, length, pitch, step = extent, k, operand.across, operand.along
    else:
        lines, length, pitch, step = k, extent, operand.along, operand.across
    (inner_size, inner), (outer_size, outer) = axes
    own = View(pitch if lines > 1 else 0, step, inner, outer, operand.interleave - 1)
    is_aligned = are_mappable(operand.dtype, own.pitch, inner, outer)
    has_lines = step == 1 and operand.interleave == 1 and (pitch != 0 or lines == 1)

    copy_pitch = round_up(
        length, (LINE_BYTES if length >= _LONG_LINE else PACKET_BYTES) // operand.dtype.itemsize
    )
    matrix = lines * copy_pitch
    layer = matrix * (inner_size if inner else 1)
    copy = View(copy_pitch, 1, matrix if inner else 0, layer if outer else 0)
    copy_bytes = layer * (outer_size if outer else 1) * operand.dtype.itemsize
    return Placement(
        own, copy, copy_bytes, own.pitch * operand.dtype.itemsize, needs_copy=not (is_aligned and has_lines)
    )
