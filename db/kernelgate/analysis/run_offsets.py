"""Estimates how far each run lies from the others in all series at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.steps import calmed, noise_of

Indices = NDArray[np.intp]

FEWEST_SERIES = 6
"""With fewer, one series' own noise would be taken for common-mode noise."""

_RECENT_RUNS = 9
_BLOCK_RUNS = 21  # Whole weeks of nights.


class LogSeries(NamedTuple):
    """The logarithms of one case's values."""

    runs: Indices
    """Rising: which of the history's runs measured it."""
    logs: Values


def run_offsets(series: Sequence[LogSeries], run_count: int) -> tuple[Values, Indices]:
    """The offsets, and the runs that have enough series for one."""
    guess = _first_guess(series, run_count)
    counts = np.bincount(np.concatenate([each.runs for each in series]), minlength=run_count)
    return guess + _shared_drift(series, guess), np.flatnonzero(counts >= FEWEST_SERIES)


def _shared_drift(series: Sequence[LogSeries], guess: Values) -> Values:
    """The first guess adds up its small errors from run to run, and so lends every series the same drift.

    That drift is what most series' means do from one block of runs to the next.
    """
    blocks = -(-len(guess) // _BLOCK_RUNS)
    means = np.full((len(series), blocks), np.nan)
    for own, each in zip(means, series, strict=True):
        rest, block = each.logs - guess[each.runs], each.runs * blocks // len(guess)
        counts = np.bincount(block, minlength=blocks)
        np.divide(np.bincount(block, calmed(rest, noise_of(rest)), blocks), counts, own, where=counts > 0)
    known = (each[np.isfinite(each)] for each in np.diff(means).T)
    moves = [_middle_of_most(each) if len(each) >= FEWEST_SERIES else 0 for each in known]
    middles = (np.arange(blocks) + 0.5) * len(guess) / blocks
    return np.asarray(np.interp(np.arange(len(guess)) + 0.5, middles, np.cumsum([0, *moves])))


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
        if is_old.sum() >= FEWEST_SERIES:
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
