"""A reduction, and the types it is computed in."""

import math
from dataclasses import dataclass

import numpy as np

from kernelgate.kernels.elements import FLOAT64, INTEGERS, DType, arithmetic_dtype


@dataclass(frozen=True)
class Reduction:
    op: str
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements."""
    axes: tuple[int, ...]

    @property
    def count(self) -> int:
        """Elements that make one output."""
        return math.prod(self.shape[axis] for axis in self.axes)

    @property
    def outputs(self) -> int:
        return math.prod(size for axis, size in enumerate(self.shape) if axis not in self.axes)

    @property
    def result_dtype(self) -> DType:
        if self.dtype.name not in INTEGERS or self.op in ("max", "min"):
            return self.dtype
        return FLOAT64 if self.op == "mean" else np.dtype(f"{self.dtype.kind}8")

    @property
    def wide_dtype(self) -> DType:
        if self.dtype.name in INTEGERS and self.op in ("sum", "prod"):
            return np.dtype(np.uint64)  # Wraps as numpy does; signed overflow is undefined in a kernel.
        return arithmetic_dtype(self.result_dtype)

    @property
    def identity(self) -> str:
        """The value that changes no result, as OpenCL source."""
        if self.op not in ("max", "min"):
            return "1" if self.op == "prod" else "0"
        if self.dtype.name not in INTEGERS:
            return "-INFINITY" if self.op == "max" else "INFINITY"
        limits = np.iinfo(self.dtype)
        return f"{(limits.min if self.op == 'max' else limits.max) % 2**64:#x}UL"
