"""The geomean of time of each suite, by commit. Cases that come, go or are edited make no jump in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kernelgate.analysis.nights import Places
from kernelgate.analysis.rules import Scope
from kernelgate.analysis.steps import Values
from kernelgate.history.ledger import Setting, setting_of
from kernelgate.history.unpaired import Course, Track

Stretch = tuple[Places, Values]
"""One version of one case: the commits that measured it, and the log of its time at each."""


@dataclass(frozen=True)
class SuiteTrend:
    suite: str
    cases: int
    commits: Places
    levels: Values
    """Over that at the first of the commits."""


class SuiteTrends:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._stretches: dict[Setting, dict[str, list[Stretch]]] = defaultdict(lambda: defaultdict(list))
        self._cases: dict[tuple[Setting, str], set[str]] = defaultdict(set)

    def add(self, course: Course) -> None:
        setting = setting_of(course.runs[0])
        for name, track in course.tracks.items():
            case = track.case
            is_timed = case.metric == "time" and track.values.min() > 0
            if is_timed and self._scope.holds(case):
                self._stretches[setting][case.suite] += _stretches(track)
                self._cases[setting, case.suite].add(name)

    def by_setting(self) -> dict[Setting, list[SuiteTrend]]:
        return {
            setting: [
                SuiteTrend(suite, len(self._cases[setting, suite]), *_chained(stretches))
                for suite, stretches in suites.items()
                if stretches
            ]
            for setting, suites in self._stretches.items()
        }


def _stretches(track: Track) -> Iterator[Stretch]:
    for version in np.unique(track.versions):
        is_own = track.versions == version
        commits, owners = np.unique(track.commits[is_own], return_inverse=True)
        if len(commits) > 1:
            yield commits, np.bincount(owners, np.log(track.values[is_own])) / np.bincount(owners)


def _chained(stretches: Sequence[Stretch]) -> tuple[Places, Values]:
    """At each commit, the mean change of the cases that span it. One that it left out has not moved."""
    size = max(commits[-1] for commits, _ in stretches) + 1
    changes, spanning, is_measured = np.zeros(size), np.zeros(size), np.zeros(size, bool)
    for commits, logs in stretches:
        changes[commits[1:]] += np.diff(logs)
        spanning[commits[0] + 1 : commits[-1] + 1] += 1
        is_measured[commits] = True
    return np.flatnonzero(is_measured), np.exp(np.cumsum(changes / np.maximum(spanning, 1)))[is_measured]
