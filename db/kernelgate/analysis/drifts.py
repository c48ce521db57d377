"""Turns the ramps and the wander of a fit into the drifts to report."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kernelgate.analysis.fitting import LASTING, Ramp
from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.steps import Step

UNDONE_SHARE = 2 / 3
"""A change counts as undone once a later one takes this much of it back."""


@dataclass(frozen=True)
class Drift:
    """A gradual change of level within a series, by the indices of its values."""

    first: int
    """The last value at the old level. `last` is the first at the new one."""
    last: int
    size: float
    error: float


def drifts_of(ramps: dict[Ramp, tuple[float, float]]) -> Iterator[Drift]:
    """Ramps may overlap, to follow a curve. A drift lasts for as long as their sum keeps its direction."""
    going = None
    for first, last in pairwise(sorted({end for ramp in ramps for end in ramp})):
        shares = [
            np.multiply(both, (last - first) / (ramp.last - ramp.first))
            for ramp, both in ramps.items()
            if ramp.first <= first and last <= ramp.last
        ]
        size, error = np.sum(shares, axis=0).tolist() if shares else (0.0, 0.0)
        is_moving = abs(size) > 2 * error
        if going and is_moving and going.size * size > 0 and first - going.last <= LASTING:
            going = Drift(going.first, last, going.size + size, math.hypot(going.error, error))
        elif is_moving:
            yield from filter(None, [going])
            going = Drift(first, last, size, error)
    yield from filter(None, [going])


def cut_where_undone(drift: Drift, steps: Sequence[Step]) -> Iterator[Drift]:
    """A level that creeps up and is reset, again and again, never goes as far as all its creeping would."""
    first, slope = drift.first, drift.size / (drift.last - drift.first)
    for step in steps:
        if (
            first + LASTING < step.at <= drift.last
            and -step.size / (slope * (step.at - first)) >= UNDONE_SHARE
        ):
            yield replace(drift, first=first, last=step.at - 1, size=slope * (step.at - 1 - first))
            first = step.at
    if first == drift.first or drift.last - first >= LASTING:
        yield replace(drift, first=first, size=slope * (drift.last - first))


def net_drift(level: Values, noise: float) -> Drift:
    """From where the level last was at its first height, to where it first was at its last."""
    shares = level / level[-1]
    first = int(np.flatnonzero(shares <= 0)[-1])
    return Drift(first, first + int(np.argmax(shares[first:] >= 1)), float(level[-1]), noise)
