"""Checks the arrays of the axpy calls, before anything is launched."""

from pyopencl.array import Array

from kernelgate.runtime import arrays
from kernelgate.runtime.launcher import Launcher


def operand_starts(launcher: Launcher, x: Array, y: Array) -> tuple[int, int]:
    """Where x and y start in their buffers."""
    if arrays.are_plain((x, y), launcher):
        return 0, 0
    starts = arrays.element_offset(x, "x", launcher), arrays.element_offset(y, "y", launcher)
    for array, name in ((x, "x"), (y, "y")):
        if array.size and not array.flags.forc:
            raise ValueError(f"{name} must be contiguous: pass the whole array, with offsets and {name}_inc")
    both_ordered = x.size and y.size and x.flags.c_contiguous != y.flags.c_contiguous
    if both_ordered and x.flags.f_contiguous != y.flags.f_contiguous:
        raise ValueError("one of x and y is C-ordered and the other Fortran-ordered: ravel them as you mean")
    return starts


def require_room(size: int, name: str, last_offset: int, n: int, inc: int) -> None:
    needed = last_offset + (n - 1) * inc + 1
    if needed > size:
        raise ValueError(
            f"{name} has {size} elements, but the vector at offset {last_offset} "
            f"with n={n} and {name}_inc={inc} needs {needed}"
        )
