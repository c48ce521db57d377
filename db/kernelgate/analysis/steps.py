"""Finds the lasting steps in a series whose level otherwise stays. Each must stand out of the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from kernelgate.analysis.estimates import Estimate, error_rate_at
from kernelgate.analysis.fitting import LASTING, Fit, Jump
from kernelgate.analysis.noise_models import NoiseModel, Values

_OUTLIER_SIGMAS, _FAR_SIGMAS = 2.5, 5
# On seeded noise, this raises a false step in a few series of a thousand at most, at any length.
_SIGNIFICANT_SIGMAS, _SHORTNESS = 5.5, 4
# A position is plausible while it fits within this many squared sigmas of the best: about 50 to 1.
PLAUSIBLE = 8.0
_MOST_CORRELATION = 0.8
_LEAST_NOISE = 1e-4


@dataclass(frozen=True)
class Step:
    """A change of level within a series, by the indices of its values."""

    at: int
    """The first value at the new level, which could also be any from `earliest` to `latest`."""
    earliest: int
    latest: int
    size: float
    error: float


def noise_of(values: Values) -> float:
    """The standard deviation, from differences of neighbours, which steps and outliers barely move."""
    jumps = np.sort(np.abs(np.diff(values)))
    # For normal noise, the smallest 70% of these average 0.672 sigma.
    kept = jumps[: math.ceil(0.7 * len(jumps))]
    return max(float(kept.sum()) / max(len(kept), 1) / 0.672, _LEAST_NOISE)


def detrended_noise_of(values: Values) -> float:
    """The noise without the median slope, since a steep drift swells the estimate."""
    return noise_of(values - np.median(np.diff(values)) * np.arange(len(values)))


def is_significant(size: float, standard_error: float, sigmas: float) -> bool:
    """Whether a difference of levels stands out of normal noise."""
    interval = Estimate(size, standard_error, math.inf).interval(error_rate_at(sigmas))
    return interval.excludes_one


def significant_sigmas(count: int) -> float:
    """A short series tells little of its own noise."""
    return _SIGNIFICANT_SIGMAS * (1 + _SHORTNESS / count)


def calmed(values: Values, noise: float) -> Values:
    """With its outliers clipped."""
    smooth = median_filter(values, 2 * LASTING - 1, mode="mirror")
    clip = _OUTLIER_SIGMAS * noise
    return np.asarray(smooth + np.clip(values - smooth, -clip, clip))


def fit_jumps(calm: Values, noise: float) -> Fit:
    """Its jumps are proposals, on terms more lenient than a step's."""
    return Fit(np.diff(calm), noise, NoiseModel()).improve(only_jumps=True)


def confirm(values: Values, calm: Values, proposals: Fit, least: float) -> list[Step]:
    noise, cuts = noise_of(values), sorted(term.at + 1 for term in proposals.terms if isinstance(term, Jump))
    if not (cuts := cuts and _pruned(calm, cuts, noise, least)):
        return []
    steps = locate(values, cuts)
    while (kept := _pruned(calm, cuts := [step.at for step in steps], noise, least)) != cuts:
        steps = locate(values, kept)
    return steps


def locate(values: Values, cuts: Sequence[int]) -> list[Step]:
    """Moves each cut to where the levels on either side fit best, and measures it."""
    noise, bounds, steps = noise_of(values), [0, *cuts, len(values)], []
    for at in range(1, len(bounds) - 1):
        start, end = bounds[at - 1], bounds[at + 1]
        old, new = _level(values[start : bounds[at]], noise), _level(values[bounds[at] : end], noise)
        misfits = [misfit(values[start : end - 1] - level, noise) for level in (old, new)]
        costs = np.cumsum(misfits[0] - misfits[1])
        bounds[at] = cut = start + 1 + int(costs.argmin())
        plausible = start + 1 + np.flatnonzero(costs <= costs.min() + PLAUSIBLE)
        size = _level(values[cut:end], noise) - _level(values[start:cut], noise)
        error = noise * math.sqrt(1 / (cut - start) + 1 / (end - cut))
        steps.append(Step(cut, int(plausible[0]), int(plausible[-1]), size, error))
    return steps


def levels(values: Values, cuts: Sequence[int]) -> Values:
    """Each value's level."""
    noise, bounds = noise_of(values), [0, *cuts, len(values)]
    return np.repeat([_level(values[start:end], noise) for start, end in pairwise(bounds)], np.diff(bounds))


def _pruned(calm: Values, cuts: Sequence[int], noise: float, least: float) -> list[int]:
    """Drops the weakest cut until all that remain are lasting, large and significant."""
    sums, bounds = np.concatenate([[0], np.cumsum(calm)]), np.array([0, *cuts, len(calm)])
    sigmas = significant_sigmas(len(calm))
    while len(bounds) > 2:
        counts = np.diff(bounds)
        means = np.diff(sums[bounds]) / counts
        sizes, shares = np.abs(np.diff(means)), 1 / counts[1:] + 1 / counts[:-1]
        # A value or two between the levels of a large step are no measure of the noise.
        residuals = np.clip(calm - np.repeat(means, counts), -_FAR_SIGMAS * noise, _FAR_SIGMAS * noise)
        errors = np.sqrt(shares * _long_run_variance(residuals, noise))
        are_significant = [is_significant(*step, sigmas) for step in zip(sizes, errors, strict=True)]
        is_weak = ~np.array(are_significant) | (sizes < least)
        for at in np.flatnonzero(np.minimum(counts[1:], counts[:-1]) < 3 * LASTING):
            is_weak[at] |= not are_both_held(calm[bounds[at] : bounds[at + 2]], counts[at])
        if not is_weak.any():
            break
        bounds = np.delete(bounds, 1 + np.where(is_weak, sizes / errors, np.inf).argmin())
    return [int(cut) for cut in bounds[1:-1]]


def are_both_held(values: Values, cut: int) -> bool:
    """Whether enough values lie at each level. Two outliers among three values would pass for one."""
    old, new = (np.sort(part)[len(part) // 2] for part in (values[:cut], values[cut:]))
    is_nearer_new = np.abs(values - new) < np.abs(values - old)
    return bool(min(cut - is_nearer_new[:cut].sum(), is_nearer_new[cut:].sum()) >= LASTING)


def _long_run_variance(residuals: Values, noise: float) -> float:
    """A mean of values that wander together is less precise than their spread suggests."""
    variance = max(float(residuals @ residuals) / len(residuals), noise**2)
    correlation = float(residuals[1:] @ residuals[:-1]) / len(residuals) / variance
    correlation = min(max(correlation, 0), _MOST_CORRELATION)
    return variance * (1 + correlation) / (1 - correlation)


def _level(values: Values, noise: float) -> float:
    middle, clip = np.sort(values)[len(values) // 2], _OUTLIER_SIGMAS * noise
    return float(middle + np.minimum(np.maximum(values - middle, -clip), clip).sum() / len(values))


def misfit(residuals: Values, noise: float) -> Values:
    """Squared sigmas near the level. Far from it, they grow as slowly as Student's, to allow for outliers."""
    return 6 * np.log1p((residuals / noise) ** 2 / 5)
