"""Estimates how far each run lies from the others in all series at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.steps import calmed, noise_of

Indices = NDArray[np.intp]

FEWEST_SERIES = 6
"""With fewer, one series' own noise would be taken for common-mode noise."""

_RECENT_RUNS = 9
# A series has an edge where this many values on either side differ by this many of its standard deviations.
_EDGE_RUNS, _EDGE_SIGMAS = 8, 1.75
_PASSES = 4


class LogSeries(NamedTuple):
    """The logarithms of one case's values."""

    runs: Indices
    """Rising: which of the history's runs measured it."""
    logs: Values


def run_offsets(series: Sequence[LogSeries], run_count: int) -> tuple[Values, Indices]:
    """The offsets, and the runs that have enough series for one.

    A first guess adds up its small errors from run to run, and would lend every series the same slow drift.
    So it is mended by least squares, with each series level between its own edges.
    """
    offsets, runs = _first_guess(series, run_count), np.concatenate([each.runs for each in series])
    rests, stretches, floors = [], [], []
    for each in series:
        noise = noise_of(rest := each.logs - offsets[each.runs])
        rests.append(calm := calmed(rest, noise))
        stretches.append(_stretch_starts(calm, noise))
        floors.append(noise**2)
    rest, stretch = np.concatenate(rests), np.concatenate(stretches).cumsum() - 1
    owner = np.repeat(np.arange(len(series)), [len(each.runs) for each in series])
    for _ in range(_PASSES):
        residuals = rest - _means(stretch, rest)[stretch]
        # A series that drifts or wanders counts for little, and none counts for more than the median one.
        variances = np.maximum(_means(owner, residuals**2), floors)
        weights = 1 / np.maximum(variances, np.median(variances))[owner]
        mend = np.bincount(runs, weights * residuals, run_count) / np.maximum(
            np.bincount(runs, weights, run_count), 1e-300
        )
        offsets, rest = offsets + mend, rest - mend[runs]
    return offsets, np.flatnonzero(np.bincount(runs, minlength=run_count) >= FEWEST_SERIES)


def _means(groups: Indices, values: Values) -> Values:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))


def _stretch_starts(calm: Values, noise: float) -> NDArray[np.bool_]:
    """Edges are judged by nearby values alone, so that the first guess's drift makes none."""
    sums, at = np.append(0, calm.cumsum()), np.arange(1, len(calm))
    start, end = np.maximum(at - _EDGE_RUNS, 0), np.minimum(at + _EDGE_RUNS, len(calm))
    heights = np.abs((sums[end] - sums[at]) / (end - at) - (sums[at] - sums[start]) / (at - start))
    heights *= np.sqrt(2 / _EDGE_RUNS / (1 / (end - at) + 1 / (at - start)))
    return np.append(
        True, (heights > _EDGE_SIGMAS * noise) & (heights == maximum_filter1d(heights, _EDGE_RUNS - 1))
    )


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
