"""Evidence from runs that never met. Whatever moved between other runs may have moved between these."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.cases import Case, Reading, name_of
from kernelgate.analysis.evidence import Estimate, Weights, log_ratio

MIN_CHANGES = 3
"""The run-to-run changes that a history must show before its noise is taken as known."""

_STEP_SIGMAS = 6
_STEP_WINDOW = 3
_MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class History:
    """The runs of one machine, device and environment, oldest first."""

    runs: Sequence[Iterable[Reading]]
    own: frozenset[int]
    """Which of them are the side that is compared."""
    others: frozenset[int] = frozenset()
    """Which of them are the other side."""


class Unpaired:
    looks = 1

    def __init__(self, cases: Iterable[Case], base: History, head: History) -> None:
        compared = {case.name: case for case in cases if case.status == "compared"}
        self._sides = [(history, _log_table(compared, history)) for history in (base, head)]

    def estimate(self, weights: Weights) -> Estimate:
        levels, variance, freedom = [], 0.0, math.inf
        shares = np.array(list(weights.values()))
        for history, table in self._sides:
            logs = np.array([table[name] for name in weights])
            own = logs[:, sorted(history.own)]
            levels.append(float(shares @ np.nanmean(own, axis=1)))
            changes = _noise(shares, logs, history)
            if len(changes) < MIN_CHANGES:
                freedom = 0
                continue
            repeats = int(np.isfinite(own).sum(axis=1).min())
            variance += float(np.mean(changes**2)) / 2 / repeats
            # Neighbouring changes share a run, so three of them are worth two that do not.
            freedom = min(freedom, 2 * len(changes) / 3)
        centre = levels[1] - levels[0]
        return Estimate(centre, math.sqrt(variance), freedom) if freedom else Estimate(centre)


def _log_table(cases: Mapping[str, Case], history: History) -> dict[str, NDArray[np.float64]]:
    """Each case's value in each run, as a log ratio to the base's; NaN where there is none to compare."""
    table = {name: np.full(len(history.runs), np.nan) for name in cases}
    for at, readings in enumerate(history.runs):
        for each in readings:
            case = cases.get(name_of(each))
            base = case and case.base
            if case and base and base.version == each.version and None not in (each.value, base.value):
                table[case.name][at] = case.direction * log_ratio(each.value or 0, base.value or 0)
    return table


def _noise(shares: NDArray[np.float64], logs: NDArray[np.float64], history: History) -> NDArray[np.float64]:
    """The changes from each run to the next, less the one under test, and less the steps that lasted."""
    is_complete = np.isfinite(logs).all(axis=0)
    places = np.flatnonzero(is_complete)
    values = shares @ logs[:, is_complete]
    changes = np.diff(values)
    if not len(changes):
        return changes
    large = _STEP_SIGMAS * _MAD_TO_SIGMA * np.median(np.abs(changes))

    def is_noise(at: int) -> bool:
        ends = {int(places[at]), int(places[at + 1])}
        if ends & history.own and ends & history.others:
            return False
        before, after = values[: at + 1][-_STEP_WINDOW:], values[at + 1 :][:_STEP_WINDOW]
        is_seen = min(len(before), len(after)) == _STEP_WINDOW
        gap = max(after.min() - before.max(), before.min() - after.max())
        return not (is_seen and gap > large)

    return changes[[at for at in range(len(changes)) if is_noise(at)]]
