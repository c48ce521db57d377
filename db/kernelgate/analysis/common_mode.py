"""Finds the steps of series that were measured together, apart from their common-mode noise.

Common-mode noise is what all of a run's values share, as when the whole machine is slow for a night.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.steps import (
    LASTING,
    Step,
    Values,
    find_steps,
    is_significant,
    levels,
    locate,
    noise_of,
)

Indices = NDArray[np.intp]

# With fewer, one series' own noise would be taken for common-mode noise.
_FEWEST_SERIES = 6
_RUNS_A_BLOCK = 10
_RECENT_RUNS = 9
_SIGMAS = 3
_NIGHTS_APART_SECONDS, _LONGEST_NIGHT_SECONDS = 3 * 3600, 12 * 3600
# A night is never much faster than the rest, but it may be much slower.
_NIGHT_SIGMAS, _SLOWEST_NIGHT = 8, math.log(2)


class LogSeries(NamedTuple):
    """The logarithms of one case's values."""

    runs: Indices
    """Rising: which of the history's runs measured it."""
    logs: Values


def nights_of(started: Sequence[float]) -> Indices:
    """A number for each run, from when it started in seconds. Runs close in time share common-mode noise."""
    nights, night, dusk, previous = np.empty(len(started), np.intp), 0, -math.inf, -math.inf
    for run in np.argsort(started):
        if started[run] - previous > _NIGHTS_APART_SECONDS or started[run] - dusk >= _LONGEST_NIGHT_SECONDS:
            night, dusk = night + 1, started[run]
        nights[run], previous = night, started[run]
    return nights


def find_all_steps(series: Sequence[LogSeries], nights: Indices, least: float) -> list[list[Step]]:
    """For each series, with indices into its own values."""
    if len(series) < _FEWEST_SERIES:
        return [_outlasting_nights(each.logs, nights[each.runs], least) for each in series]
    common = _first_guess(series, len(nights))
    fitted = [_levels(each.logs - common[each.runs], least) for each in series]
    common, is_known = _median_by_run(
        series, [each.logs - fit for each, fit in zip(series, fitted, strict=True)], len(nights)
    )
    known = np.flatnonzero(is_known)
    if len(known) < 2 * LASTING:
        return [_outlasting_nights(each.logs, nights[each.runs], least) for each in series]
    shared = _outlasting_nights(common[known], nights[known], least)
    lasting = np.interp(np.arange(len(nights)), known, levels(common[known], [step.at for step in shared]))
    passing = np.where(is_known, common - lasting, 0)
    found = []
    for each, fit in zip(series, fitted, strict=True):
        own = passing[each.runs]
        calmed = each.logs - own * _sensitivity(each.logs - fit - lasting[each.runs], own)
        found.append(_beside_shared(find_steps(calmed, least), each.runs, shared, known))
    return found


def _levels(values: Values, least: float) -> Values:
    return levels(values, [step.at for step in find_steps(values, least)])


def _first_guess(series: Sequence[LogSeries], run_count: int) -> Values:
    """Run by run: how far the median series lies from its own recent values, which follow its steps."""
    runs, logs = (np.concatenate(parts) for parts in zip(*series, strict=True))
    owners = np.repeat(np.arange(len(series)), [len(each.runs) for each in series])
    order = np.argsort(runs, kind="stable")
    recent, seen = np.zeros((len(series), _RECENT_RUNS)), np.zeros(len(series), np.intp)
    common = np.zeros(run_count)
    for run, rows in enumerate(np.split(order, np.searchsorted(runs[order], np.arange(1, run_count)))):
        present, values = owners[rows], logs[rows]
        is_old = seen[present] > 0
        if is_old.sum() >= _FEWEST_SERIES:
            usual = np.sort(recent[present[is_old]], axis=1)[:, _RECENT_RUNS // 2]
            common[run] = _middle_of_most(values[is_old] - usual)
        recent[present[~is_old]] = (values[~is_old] - common[run])[:, None]
        recent[present, seen[present] % _RECENT_RUNS] = values - common[run]
        seen[present] += 1
    return common


def _middle_of_most(values: Values) -> float:
    """The median of those near the densest half. Many series that step at once would pull a plain one."""
    ordered, half = np.sort(values), len(values) // 2
    widths = ordered[half:] - ordered[: len(values) - half]
    first = widths.argmin()
    half_width = 2 * widths[first]
    return float(
        np.median(
            ordered[
                (ordered >= ordered[first] - half_width) & (ordered <= ordered[first + half] + half_width)
            ]
        )
    )


def _median_by_run(
    series: Sequence[LogSeries], residuals: Sequence[Values], run_count: int
) -> tuple[Values, NDArray[np.bool_]]:
    """And whether each run has enough series for one."""
    runs, values = np.concatenate([each.runs for each in series]), np.concatenate(residuals)
    counts = np.bincount(runs, minlength=run_count)
    ordered, starts = values[np.lexsort((values, runs))], np.cumsum(counts) - counts
    middles = (np.take(ordered, starts + half, mode="clip") for half in ((counts - 1) // 2, counts // 2))
    return np.add(*middles) / 2, counts >= _FEWEST_SERIES


def _sensitivity(residuals: Values, common: Values) -> float:
    """How much of the common-mode noise a series feels: 1, unless its values clearly say otherwise."""
    excess = residuals - common
    noise = noise_of(excess)
    clipped = np.clip(excess, -_SIGMAS * noise, _SIGMAS * noise)
    return 1 + float(clipped @ common / (common @ common + 4 * noise**2))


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


def _outlasting_nights(values: Values, nights: Indices, least: float) -> list[Step]:
    """Steps in values that hold common-mode noise. Many commits measured on one slow night make no level."""
    edges = [0, *(1 + np.flatnonzero(np.diff(nights))), len(values)]
    starts = [at for start, end in pairwise(edges) for at in range(start, end, _RUNS_A_BLOCK)]
    if len(edges) > 2 * LASTING and len(starts) < len(values):
        coarse = find_steps(np.array([np.median(block) for block in np.split(values, starts[1:])]), least)
        fine = locate(values, [starts[step.at] for step in coarse])
        steps = [
            replace(
                step,
                error=block.error,
                earliest=min(step.earliest, starts[block.earliest]),
                latest=max(step.latest, starts[block.latest]),
            )
            for step, block in zip(fine, coarse, strict=True)
        ]
    else:
        steps = find_steps(values, least)
    while doubtful := list(_unconfirmed(values, nights, steps, least)):
        weakest = min(doubtful, key=lambda step: abs(step.size))
        steps = locate(values, [step.at for step in steps if step is not weakest])
    return steps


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
