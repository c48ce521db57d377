"""Finds large steps that follow each other too closely for a level to form between them."""

import math

import numpy as np
from scipy.ndimage import median_filter

from kernelgate.analysis.fitting import LASTING, SHORTEST_RAMP
from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.steps import Step, noise_of

# Of the series' noise, and of that in this many values on either side.
_SIGMAS, _NEAR = 7, 14


def find_close_steps(values: Values, least: float) -> list[Step]:
    """They all go one way, so a running median keeps them where it would remove an outlier."""
    if len(values) < 2 * LASTING:
        return []
    noise, moves = noise_of(values), np.diff(values)
    if len(large := np.flatnonzero(np.abs(moves) >= max(_SIGMAS * noise, least))) < 2:
        return []
    kept = np.diff(median_filter(values, 2 * LASTING - 1, mode="nearest"))
    places = large[kept[large] / moves[large] > 0.5]
    are_apart = (np.diff(places) >= LASTING) | (np.diff(np.sign(moves[places])) != 0)
    return [
        Step(at + 1, at + 1, at + 1, float(moves[at]), math.sqrt(2) * noise)
        for cluster in np.split(places, 1 + np.flatnonzero(are_apart))
        if 1 < len(cluster) < SHORTEST_RAMP  # More are a drift.
        and np.abs(moves[cluster]).min()
        >= _SIGMAS * noise_of(values[max(cluster[0] - _NEAR, 0) : cluster[-1] + _NEAR])
        for at in cluster.tolist()
    ]
