"""How long a case's turns may go on in one round, past the least that its schedule asks for."""

import statistics
from collections import Counter, deque
from collections.abc import Sequence

from kernelgate.harness.measure.group import Group
from kernelgate.harness.measure.protocol import Effort

_LONGEST_SECONDS = 0.5
_LEAST_WEIGHT, _MOST_WEIGHT = 0.5, 4


class Allowance:
    """A run's rule for that time. Where loading is dear, more turns cost less than more rounds."""

    def __init__(self, groups: Sequence[Group], effort: Effort) -> None:
        self._least = effort.round_seconds
        self._suite_sizes = Counter(group.case.suite for group in groups)
        self._loads: deque[float] = deque(maxlen=effort.groups_a_round * 2)
        self._own, self._sharing = 0.0, 1

    def start_workers(self, groups: int) -> None:
        """The next load starts the workers too, for this many groups."""
        self._sharing = groups

    def add_load(self, seconds: float) -> None:
        self._own, self._sharing = seconds / self._sharing, 1
        self._loads.append(seconds)

    def seconds(self, suite: str, cases: int) -> float:
        """For each of the cases that were loaded last. Together they take about as long as loading did."""
        loading = min(max(self._own, statistics.fmean(self._loads) / 2), _LONGEST_SECONDS)
        return max(self._least, loading / cases) * self._weight(suite)

    def _weight(self, suite: str) -> float:
        """Suites count alike in a geomean, so the noise of a case in a small suite counts for more."""
        weight = statistics.fmean(self._suite_sizes.values() or [1]) / max(self._suite_sizes[suite], 1)
        return min(max(weight, _LEAST_WEIGHT), _MOST_WEIGHT)
