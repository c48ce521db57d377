"""The geomean of time of each suite, by commit. Cases that come, go or are edited make no jump in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.rules import Scope
from kernelgate.analysis.run_offsets import Indices
from kernelgate.history.series import Series, SeriesSet
from kernelgate.store.records import Conditions

Stretch = tuple[Indices, Values]
"""One version of one case: the commits that measured it, and the log of its time at each."""


@dataclass(frozen=True)
class SuiteTrend:
    """A suite's geomean of time at each commit that measured it."""

    suite: str
    cases: int
    commits: Indices
    levels: Values
    """Over that at the first of the commits."""


class SuiteTrends:
    """A collector of the suites' trends, fed as a search goes through the series."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._stretches: dict[Conditions, dict[str, list[Stretch]]] = defaultdict(lambda: defaultdict(list))
        self._cases: dict[tuple[Conditions, str], set[str]] = defaultdict(set)

    def add(self, together: SeriesSet) -> None:
        conditions = together.conditions
        for name, series in together.series.items():
            case = series.case
            if series.is_timed and self._scope.holds(case):
                self._stretches[conditions][case.suite] += _stretches(series)
                self._cases[conditions, case.suite].add(name)

    def by_conditions(self) -> dict[Conditions, list[SuiteTrend]]:
        return {
            conditions: [
                SuiteTrend(suite, len(self._cases[conditions, suite]), *_chained(stretches))
                for suite, stretches in suites.items()
                if stretches
            ]
            for conditions, suites in self._stretches.items()
        }


def _stretches(series: Series) -> Iterator[Stretch]:
    for version in np.unique(series.versions):
        is_own = series.versions == version
        commits, owners = np.unique(series.commits[is_own], return_inverse=True)
        if len(commits) > 1:
            yield commits, np.bincount(owners, np.log(series.values[is_own])) / np.bincount(owners)


def _chained(stretches: Sequence[Stretch]) -> tuple[Indices, Values]:
    """At each commit, the mean change of the cases that span it. One that it left out has not moved."""
    size = max(commits[-1] for commits, _ in stretches) + 1
    changes, spanning, is_measured = np.zeros(size), np.zeros(size), np.zeros(size, bool)
    for commits, logs in stretches:
        changes[commits[1:]] += np.diff(logs)
        spanning[commits[0] + 1 : commits[-1] + 1] += 1
        is_measured[commits] = True
    return np.flatnonzero(is_measured), np.exp(np.cumsum(changes / np.maximum(spanning, 1)))[is_measured]
