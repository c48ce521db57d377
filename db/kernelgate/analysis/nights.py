"""Finds the steps of series that were measured together, apart from the machine's mood on each night."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.steps import LASTING, Step, Values, find_steps, levels, locate, noise_of

Places = NDArray[np.intp]

# With fewer, one series' own noise would be taken for the mood.
_FEWEST_SERIES = 6
_RUNS_A_BLOCK = 10
_RECENT_RUNS = 9
_SURE_ERRORS = 3
_NIGHTS_APART_SECONDS = 3 * 3600


class Series(NamedTuple):
    runs: Places
    """Rising: which of the history's runs measured it."""
    logs: Values


def nights_of(started: Sequence[float]) -> Places:
    """A number for each run, from when it started in seconds. Runs close in time share the machine's mood."""
    order = np.argsort(started)
    nights = np.empty(len(order), np.intp)
    nights[order] = np.cumsum(np.diff(np.take(started, order), prepend=0) > _NIGHTS_APART_SECONDS)
    return nights


def find_all_steps(series: Sequence[Series], nights: Places, least: float) -> list[list[Step]]:
    """For each series, with places counted among its own values."""
    if len(series) < _FEWEST_SERIES:
        return [_outlasting_nights(each.logs, nights[each.runs], least) for each in series]
    mood = _first_mood(series, len(nights))
    fitted = [_levels(each.logs - mood[each.runs], least) for each in series]
    mood, is_known = _median_by_run(
        series, [each.logs - fit for each, fit in zip(series, fitted, strict=True)], len(nights)
    )
    known = np.flatnonzero(is_known)
    if len(known) < 2 * LASTING:
        return [_outlasting_nights(each.logs, nights[each.runs], least) for each in series]
    shared = _outlasting_nights(mood[known], nights[known], least)
    lasting = np.interp(np.arange(len(nights)), known, levels(mood[known], [step.at for step in shared]))
    passing = np.where(is_known, mood - lasting, 0)
    found = []
    for each, fit in zip(series, fitted, strict=True):
        own = passing[each.runs]
        calmed = each.logs - own * _sensitivity(each.logs - fit - lasting[each.runs], own)
        found.append(_beside_shared(find_steps(calmed, least), each.runs, shared, known))
    return found


def _levels(values: Values, least: float) -> Values:
    return levels(values, [step.at for step in find_steps(values, least)])


def _first_mood(series: Sequence[Series], run_count: int) -> Values:
    """Run by run: how far the median series lies from its own recent values, which follow its steps."""
    runs, logs = (np.concatenate(parts) for parts in zip(*series, strict=True))
    owners = np.repeat(np.arange(len(series)), [len(each.runs) for each in series])
    order = np.argsort(runs, kind="stable")
    recent, seen = np.zeros((len(series), _RECENT_RUNS)), np.zeros(len(series), np.intp)
    mood = np.zeros(run_count)
    for run, rows in enumerate(np.split(order, np.searchsorted(runs[order], np.arange(1, run_count)))):
        present, values = owners[rows], logs[rows]
        is_old = seen[present] > 0
        if is_old.sum() >= _FEWEST_SERIES:
            usual = np.sort(recent[present[is_old]], axis=1)[:, _RECENT_RUNS // 2]
            mood[run] = np.median(values[is_old] - usual)
        recent[present[~is_old]] = (values[~is_old] - mood[run])[:, None]
        recent[present, seen[present] % _RECENT_RUNS] = values - mood[run]
        seen[present] += 1
    return mood


def _median_by_run(
    series: Sequence[Series], residuals: Sequence[Values], run_count: int
) -> tuple[Values, NDArray[np.bool_]]:
    """And whether each run has enough series for one."""
    runs, values = np.concatenate([each.runs for each in series]), np.concatenate(residuals)
    counts = np.bincount(runs, minlength=run_count)
    ordered, starts = values[np.lexsort((values, runs))], np.cumsum(counts) - counts
    middles = (np.take(ordered, starts + half, mode="clip") for half in ((counts - 1) // 2, counts // 2))
    return np.add(*middles) / 2, counts >= _FEWEST_SERIES


def _sensitivity(residuals: Values, mood: Values) -> float:
    """How much of the mood a series feels: 1, unless its values clearly say otherwise."""
    excess = residuals - mood
    noise = noise_of(excess)
    clipped = np.clip(excess, -_SURE_ERRORS * noise, _SURE_ERRORS * noise)
    return 1 + float(clipped @ mood / (mood @ mood + 4 * noise**2))


def _beside_shared(steps: Sequence[Step], runs: Places, shared: Sequence[Step], known: Places) -> list[Step]:
    """Where all series stepped together, size and place are no surer than the mood lets them be."""
    kept = []
    for step in steps:
        for other in shared:
            earliest, at, latest = np.searchsorted(runs, known[[other.earliest, other.at, other.latest]])
            if not step.earliest <= at <= step.latest:
                continue
            if abs(step.size) < _SURE_ERRORS * other.error:
                break
            if abs(step.size - other.size) < _SURE_ERRORS * step.error:
                earliest, latest = (
                    max(min(earliest, step.earliest), 1),
                    min(max(latest, step.latest), len(runs) - 1),
                )
                step = replace(step, earliest=int(earliest), latest=int(latest))
        else:
            kept.append(step)
    return kept


def _outlasting_nights(values: Values, nights: Places, least: float) -> list[Step]:
    """Steps in values that hold the mood. Many commits measured on one slow night make no level."""
    edges = [0, *(1 + np.flatnonzero(np.diff(nights))), len(values)]
    starts = [at for start, end in pairwise(edges) for at in range(start, end, _RUNS_A_BLOCK)]
    if len(edges) > 2 * LASTING and len(starts) < len(values):
        coarse = find_steps(np.array([np.median(block) for block in np.split(values, starts[1:])]), least)
        fine = locate(values, [starts[step.at] for step in coarse])
        steps = [
            replace(
                step, error=block.error, earliest=min(step.earliest, starts[block.earliest]),
                latest=max(step.latest, starts[block.latest]),
            )
            for step, block in zip(fine, coarse, strict=True)
        ]  # fmt: skip
    else:
        steps = find_steps(values, least)
    bounds = [0, *(step.at for step in steps), len(values)]
    spanned = [len(set(nights[start:end])) for start, end in pairwise(bounds)]
    kept = [
        step
        for step, counts in zip(steps, pairwise(spanned), strict=True)
        if nights[step.at - 1] == nights[step.at] or min(counts) >= LASTING
    ]
    return (
        steps
        if len(kept) == len(steps)
        else [s for s in locate(values, [step.at for step in kept]) if abs(s.size) >= least]
    )
