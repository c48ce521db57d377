"""What the kernels can run, for the graphs and passes that lower to them."""

import numbers

FLOATS = ("float32", "float64", "float16", "bfloat16")
SINGLES = ("float32", "bfloat16", "float16")
"""Those that are computed in float32."""

MOST_AXES = 8

REDUCTIONS = ("max", "min", "sum", "prod", "mean")

ACTIVATIONS = ("none", "relu", "sigmoid")
"""Of a product, in the order of their numbers in gemm/common.cl."""

WIDEST_ATTENTION = 256
"""Of q, k and v. A task keeps its rows of the result in registers, or on a CPU in its cache."""

SCALES = (1e-30, 1e30)
"""Attention's least and greatest. Its kernels scale in float32, and may find the largest score first."""


def checked_scale(scale: float) -> float:
    if isinstance(scale, bool) or not isinstance(scale, numbers.Real):
        raise TypeError(f"scale must be a number, not {scale!r}")
    if not SCALES[0] <= scale <= SCALES[1]:
        raise ValueError(f"scale must be from {SCALES[0]:g} to {SCALES[1]:g}, not {scale}")
    return float(scale)
