"""Finds the shapes of series that were measured together, apart from their common-mode noise.

Common-mode noise is what all of a run's values share, as when the whole machine is slow for a night.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kernelgate.analysis.fitting import LASTING
from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.run_offsets import FEWEST_SERIES, Indices, LogSeries, run_offsets
from kernelgate.analysis.shapes import Shape, find_shape, fit_shape
from kernelgate.analysis.steps import (
    Step,
    is_significant,
    levels,
    locate,
    noise_of,
)

_RUNS_A_BLOCK = 10
_SIGMAS = 3
# Differences over these many runs, unlike the values themselves, hardly feel a series' own steps and drift.
_LAGS = (1, 3, 9, 18)
_NIGHTS_APART_SECONDS, _LONGEST_NIGHT_SECONDS = 3 * 3600, 12 * 3600
# A night is never much faster than the rest, but it may be much slower.
_NIGHT_SIGMAS, _SLOWEST_NIGHT = 8, math.log(2)


def nights_of(started: Sequence[float]) -> Indices:
    """A number for each run, from when it started in seconds. Runs close in time share common-mode noise."""
    nights, night, dusk, previous = np.empty(len(started), np.intp), 0, -math.inf, -math.inf
    for run in np.argsort(started):
        if started[run] - previous > _NIGHTS_APART_SECONDS or started[run] - dusk >= _LONGEST_NIGHT_SECONDS:
            night, dusk = night + 1, started[run]
        nights[run], previous = night, started[run]
    return nights


def find_shapes(series: Sequence[LogSeries], nights: Indices, least: float) -> list[Shape]:
    """For each series, with indices into its own values."""
    common, known = (
        run_offsets(series, len(nights)) if len(series) >= FEWEST_SERIES else (np.empty(0), nights[:0])
    )
    if len(known) < 2 * LASTING:
        return [_outlasting_nights(each.logs, nights[each.runs], least) for each in series]
    shared = _outlasting_nights(common[known], nights[known], least)
    stairs = levels(common[known] - shared.background, [step.at for step in shared.steps])
    lasting = stairs + shared.lasting_background(len(known))
    passing = np.zeros(len(nights))
    passing[known] = common[known] - lasting - np.median(common[known] - lasting)
    found = []
    for each in series:
        own = passing[each.runs]
        shape = find_shape(each.logs - own * _sensitivity(each.logs, own), least)
        found.append(replace(shape, steps=_beside_shared(shape.steps, each.runs, shared.steps, known)))
    return found


def _sensitivity(logs: Values, common: Values) -> float:
    """How much of the common-mode noise a series feels: 1, unless its values clearly say otherwise."""
    noise = math.sqrt(2) * noise_of(logs - common)
    moves, excess = (
        np.concatenate([each[lag:] - each[:-lag] for lag in _LAGS]) for each in (common, logs - common)
    )
    clipped = np.clip(excess, -_SIGMAS * noise, _SIGMAS * noise)
    return 1 + float(clipped @ moves / (moves @ moves + 4 * len(_LAGS) * noise**2))


def _beside_shared(
    steps: Sequence[Step], runs: Indices, shared: Sequence[Step], known: Indices
) -> list[Step]:
    """A step that all series share is only as precise as the common-mode noise allows."""
    kept = []
    for step in steps:
        for other in shared:
            earliest, at, latest = np.searchsorted(runs, known[[other.earliest, other.at, other.latest]])
            if not step.earliest <= at <= step.latest:
                continue
            if not is_significant(step.size, other.error, _SIGMAS):
                break
            if not is_significant(step.size - other.size, step.error, _SIGMAS):
                earliest, latest = (
                    max(min(earliest, step.earliest), 1),
                    min(max(latest, step.latest), len(runs) - 1),
                )
                step = replace(step, earliest=int(earliest), latest=int(latest))
        else:
            kept.append(step)
    return kept


def _outlasting_nights(values: Values, nights: Indices, least: float) -> Shape:
    """For values that hold common-mode noise. Many commits measured on one slow night make no level."""
    return find_shape(values, least, functools.partial(_fit_over_nights, nights))


def _fit_over_nights(nights: Indices, values: Values, least: float) -> Shape:
    edges = [0, *(1 + np.flatnonzero(np.diff(nights))), len(values)]
    starts = [at for start, end in pairwise(edges) for at in range(start, end, _RUNS_A_BLOCK)]
    if len(edges) > 2 * LASTING and len(starts) < len(values):
        shape = _shape_of_blocks(values, starts, least)
    else:
        shape = fit_shape(values, least)
    flat, steps = values - shape.background, shape.steps
    while doubtful := list(_unconfirmed(flat, nights, steps, least)):
        weakest = min(doubtful, key=lambda step: abs(step.size))
        steps = locate(flat, [step.at for step in steps if step is not weakest])
    return replace(shape, steps=steps)


def _shape_of_blocks(values: Values, starts: Sequence[int], least: float) -> Shape:
    coarse = fit_shape(np.array([np.median(block) for block in np.split(values, starts[1:])]), least)
    middles = [(start + end - 1) // 2 for start, end in pairwise([*starts, len(values)])]
    background = np.interp(range(len(values)), middles, np.broadcast_to(coarse.background, len(starts)))
    fine = locate(values - background, [starts[step.at] for step in coarse.steps])
    steps = [
        replace(
            step,
            error=block.error,
            earliest=min(step.earliest, starts[block.earliest]),
            latest=max(step.latest, starts[block.latest]),
        )
        for step, block in zip(fine, coarse.steps, strict=True)
    ]
    drifts = [replace(each, first=middles[each.first], last=middles[each.last]) for each in coarse.drifts]
    return Shape(steps, drifts, background)


def _unconfirmed(values: Values, nights: Indices, steps: Sequence[Step], least: float) -> Iterator[Step]:
    """The steps between two nights that too few nights bear out."""
    bounds = [0, *(step.at for step in steps), len(values)]
    nightly = [_by_night(values[start:end], nights[start:end]) for start, end in pairwise(bounds)]
    for step, (old, new) in zip(steps, pairwise(nightly), strict=True):
        if abs(step.size) < least:
            yield step
        elif nights[step.at - 1] != nights[step.at]:
            # A history often starts with many commits on one night, and that level never gets another.
            stands_out = step.size > _NIGHT_SIGMAS * noise_of(new) or step.size < -_SLOWEST_NIGHT
            has_nights = len(new) >= LASTING and (len(old) >= LASTING or (step is steps[0] and stands_out))
            if not has_nights or (np.median(new) - np.median(old)) / step.size < 0.5:
                yield step


def _by_night(values: Values, nights: Indices) -> Values:
    order = np.argsort(nights, kind="stable")
    parts = np.split(values[order], 1 + np.flatnonzero(np.diff(nights[order])))
    return values if len(parts) == len(values) else np.array([np.median(part) for part in parts])
