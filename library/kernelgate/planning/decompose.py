"""When and how a reduction to a scalar is cut into steps: the rule of OpenVINO's pull request 24073."""

import math
from collections.abc import Sequence

_DECOMPOSED_OPS = ("max", "min", "sum", "prod")
_MIN_STATIC_ELEMENTS = 64
_MIN_STEP_LENGTH = 4


def preliminary_axes(op: str, shape: Sequence[int | None], axes: Sequence[int]) -> tuple[int, ...]:
    """The axes to reduce first, one step each, before the original reduction runs on what is left.

    `None` in `shape` is a dynamic dimension. An empty result leaves the reduction as it is.
    """
    if op not in _DECOMPOSED_OPS or len(axes) < 2 or len(axes) != len(shape):
        return ()
    static = [size for size in shape if size is not None]
    if len(static) < len(shape):
        return tuple(
            axis
            for axis in range(len(shape) - 1, 0, -1)
            if (size := shape[axis]) is None or size >= _MIN_STEP_LENGTH
        )
    elements = math.prod(static)
    if elements < _MIN_STATIC_ELEMENTS or max(static) == elements:
        return ()
    return (static.index(max(static)),)
