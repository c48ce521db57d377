"""A ranking with its sources, from which every form of its report is made."""

from dataclasses import dataclass, replace
from typing import Any, Self

from kernelgate.analysis.ranking import Ranking, head_to_head, rank
from kernelgate.history.candidates import Candidates
from kernelgate.reports.document import Name
from kernelgate.store.records import Measurement
from kernelgate.store.selection import BenchmarkResults


@dataclass(frozen=True)
class RankingReport:
    """One benchmark, ranked along some axes."""

    candidates: Candidates
    ranking: Ranking

    @classmethod
    def of(cls, candidates: Candidates, baseline: str | None = None) -> Self:
        return cls(candidates, rank(candidates.entries, candidates.axes, baseline))

    @property
    def results(self) -> BenchmarkResults:
        """The first source."""
        return self.candidates.sources[0]

    @property
    def is_time(self) -> bool:
        return self.results.unit == "seconds"

    def head_to_head(self, first: str, second: str) -> Self | None:
        ranking = head_to_head(self.ranking, first, second)
        if ranking is None:
            return None
        cases = {case.case for case in ranking.cases}
        kept = self.candidates.having(lambda each: each.variant in (first, second) and each.case in cases)
        return replace(self, candidates=kept, ranking=ranking)

    def name(self, value: str) -> Name:
        """For a sentence, in which a bare number or constant would not read as a name."""
        is_name = value[:1].isalpha() and value not in ("None", "True", "False")
        return Name(value if is_name or len(self.ranking.axes) > 1 else f"{self.ranking.axis}={value}")

    def params_of(self, value: str) -> dict[str, Any]:
        """What the candidate has on each axis."""
        entry = next(each for each in self.candidates.entries if each.variant == value)
        return {axis: entry.measurement.params.get(axis, value) for axis in self.ranking.axes}

    def device_time(self, variant: str, measurement: Measurement) -> Measurement | None:
        return self.candidates.source_of(variant).device_time(measurement.params)

    def readings(self, variant: str, measurement: Measurement) -> list[Measurement]:
        return [
            each for each in self.candidates.source_of(variant).readings if each.params == measurement.params
        ]
