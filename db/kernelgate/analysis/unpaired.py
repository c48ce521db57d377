"""Evidence from separate runs. Whatever moved between other runs may have moved between these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.cases import CasePair
from kernelgate.analysis.estimates import Estimate
from kernelgate.analysis.evidence import Weights, log_ratio
from kernelgate.analysis.scatter import run_to_run

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class NearbyRuns:
    """The runs of one testbed around a compared one, oldest first."""

    values: Matrix
    """A row for each compared case, and a column for each run; NaN where there is none."""
    own: frozenset[int]
    """Which of them are the side that is compared."""
    others: frozenset[int] = frozenset()
    """Which of them are the other side."""


class Unpaired:
    """Evidence on two sides that were not interleaved."""

    looks = 1

    def __init__(self, compared: Sequence[CasePair], base: NearbyRuns, head: NearbyRuns) -> None:
        self._rows = {case.name: at for at, case in enumerate(compared)}
        directions = np.array([case.direction for case in compared])[:, None]
        references = np.array([case.base and case.base.value for case in compared], float)[:, None]
        self._sides = [(each, directions * log_ratio(each.values, references)) for each in (base, head)]
        # Thousands of cases would take seconds one by one.
        self._alone = _estimates(*(_side_of_cases(nearby, logs) for nearby, logs in self._sides))

    def estimate(self, weights: Weights) -> Estimate:
        rows = [self._rows[name] for name in weights]
        if len(rows) == 1:
            return self._alone[rows[0]]
        shares = np.array([list(weights.values())])
        return _estimates(*(_side_of_mean(nearby, logs[rows], shares) for nearby, logs in self._sides))[0]


def _estimates(base: Matrix, head: Matrix) -> list[Estimate]:
    """Each side has three rows: levels, their variances, and the degrees of freedom of those."""
    columns = head[0] - base[0], np.sqrt(base[1] + head[1]), np.minimum(base[2], head[2])
    return [
        Estimate(mean, error, degrees) if degrees else Estimate(mean)
        for mean, error, degrees in np.transpose(columns).tolist()
    ]


def _side_of_cases(nearby: NearbyRuns, logs: Matrix) -> Matrix:
    own, noise = logs[:, sorted(nearby.own)], np.zeros((2, len(logs)))
    alike: dict[bytes, list[int]] = {}
    for row, is_measured in enumerate(np.isfinite(logs)):
        alike.setdefault(is_measured.tobytes(), []).append(row)
    for rows in alike.values():
        noise[:, rows] = _noise(nearby, logs[rows])
    return np.array([np.nanmean(own, axis=1), noise[0] / np.isfinite(own).sum(axis=1), noise[1]])


def _side_of_mean(nearby: NearbyRuns, logs: Matrix, shares: Matrix) -> Matrix:
    own = logs[:, sorted(nearby.own)]
    variance, degrees = _noise(nearby, shares @ logs)
    return np.array(
        [shares @ np.nanmean(own, axis=1), variance / np.isfinite(own).sum(axis=1).min(), degrees]
    )


def _noise(nearby: NearbyRuns, logs: Matrix) -> tuple[Matrix, Matrix]:
    """Of rows that have values in the same runs."""
    runs = np.flatnonzero(np.isfinite(logs[0]))
    is_own, is_other = (np.isin(runs, list(side)) for side in (nearby.own, nearby.others))
    is_under_test = (is_own[1:] | is_own[:-1]) & (is_other[1:] | is_other[:-1])
    is_between = np.zeros_like(is_under_test)
    if is_own.any() and is_other.any():
        compared = np.flatnonzero(is_own | is_other)
        is_between[compared[0] : compared[-1]] = True
    return run_to_run(logs[:, runs], is_under_test, is_between)
