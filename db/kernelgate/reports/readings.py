"""What was recorded beside a benchmark's times, for each of the values that a ranking compares."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from kernelgate.analysis import phrases
from kernelgate.analysis.ranking import Ranking, by_case
from kernelgate.store.records import Measurement

TITLE = "mean over the cases"


class Reading(NamedTuple):
    unit: str
    means: dict[str, float | None]
    """In the ranking's order. None unless every case has a value."""

    @property
    def row(self) -> list[str]:
        return [self.unit, *("-" if mean is None else phrases.number(mean) for mean in self.means.values())]


def mean_readings(recorded: Sequence[Measurement], ranking: Ranking) -> list[Reading]:
    """Over the ranking's cases."""
    found = []
    for benchmark, unit in sorted({(each.benchmark, each.unit) for each in recorded}):
        own = (each for each in recorded if each.benchmark == benchmark and ranking.axis in each.params)
        table = by_case(own, ranking.axis)
        means: dict[str, float | None] = {}
        for name in (standing.variant for standing in ranking.standings):
            results = [table.get(case.case, {}).get(name) for case in ranking.cases]
            values = [
                each.value
                for each in results
                if each and each.value is not None and math.isfinite(each.value)
            ]
            means[name] = statistics.fmean(values) if len(values) == len(results) else None
        if any(mean is not None for mean in means.values()):
            found.append(Reading(unit, means))
    return found
