"""What the kernels can run, and the checks of it that calls, graphs and forests share."""

import numbers

import numpy as np

LARGEST_COUNT = 2**31 - 2**16
"""Of what a kernel counts in 32 bits, with room to step past its end."""

FLOATS = ("float32", "float64", "float16", "bfloat16")
SINGLES = ("float32", "bfloat16", "float16")
"""Those that are computed in float32."""

MOST_AXES = 8

PLANS_KEPT = 4096
"""By each call, for the shapes that it saw last."""

LARGEST_SIZE = 2**31 - 1
"""Of a split, a tile or a grid. Finding a split's divisors takes time that grows with the size."""

REDUCTIONS = ("max", "min", "sum", "prod", "mean")

ACTIVATIONS = ("none", "relu", "sigmoid")
"""Of a product, in the order of their numbers in gemm/common.cl."""

WIDEST_ATTENTION = 256
"""Of q, k and v. A task keeps its rows of the result in registers, or on a CPU in its cache."""

SCALES = (1e-30, 1e30)
"""Attention's least and greatest. Its kernels scale in float32, and may find the largest score first."""


def is_integer(value: object) -> bool:
    """Python's or numpy's, and no bool."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def checked_size(value: int, name: str) -> int:
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not 1 <= (size := int(value)) <= LARGEST_SIZE:
        raise ValueError(f"{name} must be from 1 to {LARGEST_SIZE:,}, not {size}")
    return size


def checked_scale(scale: float) -> float:
    if isinstance(scale, bool) or not isinstance(scale, numbers.Real):
        raise TypeError(f"scale must be a number, not {scale!r}")
    if not SCALES[0] <= scale <= SCALES[1]:
        raise ValueError(f"scale must be from {SCALES[0]:g} to {SCALES[1]:g}, not {scale}")
    return float(scale)


def checked_flag(value: bool, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def heads_nest(q: int, k: int, v: int) -> bool:
    """Whether attention takes these counts of heads: each divides the next larger, and q has the most."""
    fewer, more = sorted((k, v))
    return {k, v} <= {1, q} or (fewer > 0 and more <= q and not (q % more or more % fewer))
