"""Puts a series on the scale on which its noise is the same at every level."""

from typing import NamedTuple

import numpy as np

from kernelgate.analysis.noise_models import Values

# Of twice the log likelihood of each value. Logarithms are the rule, so a linear scale must beat them.
_CLEARLY = 0.2
_LARGEST_SHARE = 0.05


class Scaled(NamedTuple):
    """A series on such a scale."""

    values: Values
    is_logarithmic: bool
    """Whether differences on it are the logarithms of ratios."""


def evenly_noisy(values: Values) -> Scaled:
    """Noise may grow with the level, as a time's does, or stay, as that of an error around zero does."""
    unit = float(np.abs(values).mean()) or 1.0
    if values.min() > 0:
        curved, slopes = np.log(values), 1 / values
    else:  # Like logarithms far from zero.
        curved, slopes = np.arcsinh(100 * values / unit), 1 / np.hypot(values, unit / 100)
    has_noise = len(values) > 1 and np.median(np.abs(np.diff(values))) > 0
    if has_noise and _log_spread(values) + _CLEARLY / 2 < _log_spread(curved) - np.log(slopes).mean():
        return Scaled(values / unit, is_logarithmic=False)
    return Scaled(curved, is_logarithmic=bool(values.min() > 0))


def _log_spread(values: Values) -> float:
    """Of neighbours' differences, less the largest, which are steps and outliers."""
    jumps = np.abs(np.diff(values))
    clipped = np.minimum(jumps, np.quantile(jumps, 1 - _LARGEST_SHARE, method="lower"))
    return float(np.log(clipped.mean() + 1e-300))
