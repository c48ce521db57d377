"""Finds vectors that share elements, which would race. Interleaved vectors do not, so spans cannot tell."""

import math

import numpy as np
from numpy.typing import NDArray

Offsets = NDArray[np.int64]


def evenly_spaced_overlap(n: int, vectors: int, stride: int, inc: int) -> bool:
    common = math.gcd(stride, inc)
    # The nearest vector on the same lattice is inc / common vectors on, and stride / common steps along.
    return inc // common < vectors and stride // common < n


def listed_overlap(n: int, offsets: Offsets, inc: int) -> bool:
    keys = offsets if inc == 1 or n == 1 else _lattice_keys(offsets, inc, int(offsets.max()) // inc + n)
    ordered = keys.copy()
    ordered.sort()
    return bool(np.count_nonzero(ordered[1:] - ordered[:-1] < n))


def reads_other_writes(n: int, x_offsets: Offsets, x_inc: int, y_offsets: Offsets, y_inc: int) -> bool:
    """Whether, in one buffer, an element of x is an element of y other than the one it updates."""
    if x_inc == y_inc:
        # An x that is its own y is safe, and no other y can touch it.
        x_offsets = x_offsets[x_offsets != y_offsets]
    step = math.lcm(x_inc, y_inc)
    span = (int(max(x_offsets.max(initial=0), y_offsets.max())) + n * max(x_inc, y_inc)) // step + 2
    x_first, x_end = _intervals(n, x_offsets, x_inc, step, span)
    y_first, y_end = _intervals(n, y_offsets, y_inc, step, span)
    return intervals_meet(x_first, x_end, y_first, y_end)


def intervals_meet(x_first: Offsets, x_end: Offsets, y_first: Offsets, y_end: Offsets) -> bool:
    begun = np.searchsorted(np.sort(y_first), x_end)
    return bool((begun > np.searchsorted(np.sort(y_end), x_first, side="right")).any())


def _lattice_keys(offsets: Offsets, step: int, span: int) -> Offsets:
    """Renumbers elements so that those `step` apart become neighbours."""
    return offsets % step * span + offsets // step


def _intervals(n: int, offsets: Offsets, inc: int, step: int, span: int) -> tuple[Offsets, Offsets]:
    phases = np.arange(min(step // inc, n))
    first = _lattice_keys(offsets[:, None] + phases * inc, step, span)
    return first.ravel(), (first - (phases - n) // (step // inc)).ravel()
