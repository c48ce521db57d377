"""Evidence from runs that never met. Whatever moved between other runs may have moved between these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.cases import CasePair
from kernelgate.analysis.evidence import Estimate, Weights, log_ratio
from kernelgate.analysis.scatter import run_to_run

Table = NDArray[np.float64]


@dataclass(frozen=True)
class History:
    """The runs of one machine, device and environment, oldest first."""

    values: Table
    """A row for each compared case, and a column for each run; NaN where there is none."""
    own: frozenset[int]
    """Which of them are the side that is compared."""
    others: frozenset[int] = frozenset()
    """Which of them are the other side."""


class Unpaired:
    looks = 1

    def __init__(self, compared: Sequence[CasePair], base: History, head: History) -> None:
        self._rows = {case.name: at for at, case in enumerate(compared)}
        directions = np.array([case.direction for case in compared])[:, None]
        references = np.array([case.base and case.base.value for case in compared], float)[:, None]
        self._sides = [(each, directions * log_ratio(each.values, references)) for each in (base, head)]
        # Thousands of cases would take seconds one by one.
        self._alone = _estimates(*(_side_of_cases(history, logs) for history, logs in self._sides))

    def estimate(self, weights: Weights) -> Estimate:
        rows = [self._rows[name] for name in weights]
        if len(rows) == 1:
            return self._alone[rows[0]]
        shares = np.array([list(weights.values())])
        return _estimates(*(_side_of_mean(history, logs[rows], shares) for history, logs in self._sides))[0]


def _estimates(base: Table, head: Table) -> list[Estimate]:
    """Each side has three rows: levels, their variances, and the degrees of freedom of those."""
    columns = head[0] - base[0], np.sqrt(base[1] + head[1]), np.minimum(base[2], head[2])
    return [
        Estimate(centre, error, freedom) if freedom else Estimate(centre)
        for centre, error, freedom in np.transpose(columns).tolist()
    ]


def _side_of_cases(history: History, logs: Table) -> Table:
    own, noise = logs[:, sorted(history.own)], np.zeros((2, len(logs)))
    alike: dict[bytes, list[int]] = {}
    for row, is_measured in enumerate(np.isfinite(logs)):
        alike.setdefault(is_measured.tobytes(), []).append(row)
    for rows in alike.values():
        noise[:, rows] = _noise(history, logs[rows])
    return np.array([np.nanmean(own, axis=1), noise[0] / np.isfinite(own).sum(axis=1), noise[1]])


def _side_of_mean(history: History, logs: Table, shares: Table) -> Table:
    own = logs[:, sorted(history.own)]
    variance, freedom = _noise(history, shares @ logs)
    return np.array(
        [shares @ np.nanmean(own, axis=1), variance / np.isfinite(own).sum(axis=1).min(), freedom]
    )


def _noise(history: History, logs: Table) -> tuple[Table, Table]:
    """Of rows that have values in the same runs."""
    runs = np.flatnonzero(np.isfinite(logs[0]))
    is_own, is_other = (np.isin(runs, list(side)) for side in (history.own, history.others))
    return run_to_run(logs[:, runs], (is_own[1:] | is_own[:-1]) & (is_other[1:] | is_other[:-1]))
