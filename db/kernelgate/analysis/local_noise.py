"""A series may be far noisier in one stretch than on the whole. A change there must stand out of that."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kernelgate.analysis.drifts import Drift
from kernelgate.analysis.fitting import LASTING
from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.steps import Step, detrended_noise_of, is_significant, noise_of

# A stretch of this many values is noisier than its series if it seems so by this factor.
_STRETCH, _NOISIER, _STRETCH_SIGMAS = 14, 2.5, 5.5


def clear_steps(values: Values, noise: float, steps: Sequence[Step]) -> Iterator[Step]:
    bounds = [0, *(step.at for step in steps), len(values)]
    for step, start, end in zip(steps, bounds, bounds[2:], strict=False):
        sides = values[max(step.at - _STRETCH, 0) : step.at], values[step.at : step.at + _STRETCH]
        noises = np.array([noise_of(side) if len(side) > 2 * LASTING else noise for side in sides])
        counts = np.minimum([step.at - start, end - step.at], _STRETCH)
        if counts.min() < 2 * LASTING:  # A brief level tells little of its own noise.
            noises[:] = max(*noises, noise_of(np.concatenate(sides)))
        error = math.hypot(*(np.maximum(noises, noise) / np.sqrt(counts)))
        if noises.max() < _NOISIER * noise or is_significant(step.size, error, _STRETCH_SIGMAS):
            yield step


def is_clear_drift(values: Values, noise: float, drift: Drift) -> bool:
    own = values[max(drift.first - LASTING, 0) : drift.last + LASTING + 1]
    local = detrended_noise_of(own)
    error = local * math.sqrt(12 / (drift.last - drift.first + 1))  # That of a straight line's rise.
    return local < _NOISIER * noise or is_significant(drift.size, error, _STRETCH_SIGMAS)
