"""A batch of matrix products, as the cores see it: C is row-major, and strides count elements."""

import math
from typing import NamedTuple

from kernelgate.kernels.elements import DType


class Operand(NamedTuple):
    dtype: DType
    across: int
    """From one row of A, or one column of B, to the next."""
    along: int
    """One step along K."""
    conjugates: bool = False
    block: int = 0
    """To the next of the blocks that are summed into one C."""
    interleave: int = 1
    """How many steps along K are neighbours in memory, in a VNNI-packed B."""
    panel: int | None = None
    """From one panel of columns to the next, in a B that is packed for a CPU."""
    fixed_order: bool | None = None
    """Overrides `runs_along_k`, so that a size of 1 needs no other program. Either reads any strides."""

    @property
    def runs_along_k(self) -> bool:
        """Whether its lines in memory do."""
        if self.fixed_order is not None:
            return self.fixed_order
        return (
            self.interleave == 1
            and self.across != 1
            and 0 < abs(self.along) <= abs(self.across or self.along)
        )


class Axis(NamedTuple):
    """One dimension of the batch, with each operand's stride along it."""

    size: int
    a: int
    b: int
    c: int


class Product(NamedTuple):
    m: int
    n: int
    k: int
    a: Operand
    b: Operand
    c_dtype: DType
    c_ld: int
    axes: tuple[Axis, ...] = ()
    """Innermost first."""
    is_listed: bool = False
    """Whether the caller lists offsets and scalars. The one axis then gives only their count."""
    activation: str = "none"

    @property
    def matrices(self) -> int:
        return math.prod(axis.size for axis in self.axes)

    @property
    def operand_bytes(self) -> int:
        """Of A, B and C, with a shared matrix counted once."""
        a_count = math.prod(axis.size for axis in self.axes if axis.a)
        b_count = math.prod(axis.size for axis in self.axes if axis.b)
        inputs = self.k * (a_count * self.m + b_count * self.n) * self.a.dtype.itemsize
        return inputs + self.matrices * self.m * self.n * self.c_dtype.itemsize
