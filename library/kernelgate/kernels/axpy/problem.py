"""A batch of vector updates."""

from typing import NamedTuple

from kernelgate.kernels.elements import DType


class Batch(NamedTuple):
    dtype: DType
    n: int
    vectors: int
    x_inc: int
    y_inc: int
    strides: tuple[int, int] | None
    """From one vector of x, and of y, to the next. None when the caller lists offsets and alphas."""
