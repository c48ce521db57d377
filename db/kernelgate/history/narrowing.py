"""A pair spans a night's commits. The runs of those commits can tell which of them made its change."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kernelgate.analysis.events import ChangePoint, Span
from kernelgate.analysis.fitting import LASTING
from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.steps import noise_of
from kernelgate.history.series import Series

# How far a run may lie from its level, as a share of the step. Noise seldom passes for so clean a pattern.
TOLERANCE = 0.2
# Between two steps there may be a single run, so each must be far more than one slow run would explain.
_LEAST_OF_SEVERAL, _SIGMAS_OF_SEVERAL = math.log(1.25), 6


def narrowed(point: ChangePoint, series: Series) -> list[ChangePoint]:
    """The steps that make up a pair's change point, or itself where the runs show no clean pattern."""
    inside = (series.commits >= point.window.after) & (series.commits <= point.window.at)
    commits, values = series.commits[inside].tolist(), series.values[inside]
    if len(commits) < 3 or Span(commits[0], commits[-1]) != point.window or values.min() <= 0:
        return [point]
    # From 0 at the old level to 1 at the new one.
    heights = 1 + np.log(values / values[-1]) / point.size
    least = _least_of_several(series.values[~inside]) / abs(point.size)
    several = (1 + np.flatnonzero(np.diff(heights) >= least)).tolist()
    single = [int(np.argmax(heights > 0.5))]
    for cuts in ([several] if len(several) > 1 else []) + [single]:
        levels = _levels(heights, cuts)
        if levels and all(commits[at - 1] < commits[at] for at in cuts):
            return _parts(point, [Span(commits[at - 1], commits[at]) for at in cuts], levels)
    return [point]


def _least_of_several(others: Values) -> float:
    if len(others) <= LASTING or others.min() <= 0:
        return _LEAST_OF_SEVERAL
    return max(_LEAST_OF_SEVERAL, _SIGMAS_OF_SEVERAL * noise_of(np.log(others)))


def _levels(heights: Values, cuts: list[int]) -> list[float] | None:
    """The height between each two cuts. None unless every run lies near its own."""
    if not cuts[0]:
        return None
    parts = np.split(heights, cuts)
    levels = [0.0, *(float(part.mean()) for part in parts[1:-1]), 1.0]
    steps = np.diff(levels)
    # The first level is the previous night's, so it is held only to the whole change.
    allowed = [1, *np.minimum(steps, np.append(steps[1:], 1))]
    misfits = [np.abs(part - level).max() for part, level in zip(parts, levels, strict=True)]
    is_clean = steps.min() > 0 and all(a <= TOLERANCE * b for a, b in zip(misfits, allowed, strict=True))
    return levels if is_clean else None


def _parts(point: ChangePoint, spans: list[Span], levels: list[float]) -> list[ChangePoint]:
    """Their windows do not overlap, so that a note or a bisection of one leaves the others alone."""
    edges = [point.window.after, *(span.at for span in spans[:-1]), point.window.at]
    return [
        replace(
            point,
            span=span,
            window=Span(*window),
            size=(new - old) * point.size,
            value=point.value * math.exp((new - 1) * point.size),
        )
        for span, window, (old, new) in zip(spans, pairwise(edges), pairwise(levels), strict=True)
    ]
