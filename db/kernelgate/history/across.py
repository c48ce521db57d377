"""Ranks one benchmark's variants on every testbed that measured it, on the cases that they share."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from kernelgate.analysis.axes import Axes, among_params
from kernelgate.analysis.estimates import Finding
from kernelgate.analysis.ranking import Placing, Ranking, rank
from kernelgate.analysis.rules import Rules
from kernelgate.history.candidates import Candidates, counterpart, gather, of_the_same_version
from kernelgate.history.results import ProjectResults
from kernelgate.store.records import Conditions, Measurement, Run, Testbed
from kernelgate.store.selection import BenchmarkResults


class Exclusion(Enum):
    """Why a testbed is not in the comparison."""

    NOT_MEASURED = auto()
    OTHER_VERSION = auto()
    NO_VALUE = auto()
    NO_SHARED_CASE = auto()


@dataclass(frozen=True)
class AcrossTestbeds:
    """One ranking for each testbed, all on the same cases."""

    benchmark: str
    rankings: Sequence[tuple[Run, Ranking]]
    excluded: Sequence[tuple[Run, Exclusion]]
    unshared: Mapping[str, Sequence[Run]]
    """Each case that only some testbeds have, with the runs that have it."""

    @property
    def cases(self) -> list[str]:
        return [case.case for case in self.rankings[0][1].cases]

    @property
    def is_time(self) -> bool:
        return all(each.unit == "seconds" for each in self.rankings[0][1].cases[0].results.values())

    @property
    def reversals(self) -> list[tuple[str, str]]:
        """The pairs of variants of which each is significantly faster than the other on some testbed."""
        found = []
        for first, second in itertools.combinations(self.rankings[0][1].order, 2):
            speedups = (ranking.speedup(first, over=second) for _, ranking in self.rankings)
            if {each.finding() for each in speedups if each} >= {Finding.FASTER, Finding.SLOWER}:
                found.append((first, second))
        return found

    @property
    def differing_cases(self) -> list[str]:
        """Those on which every variant loses on some testbed."""
        unbeaten: dict[str, list[set[str]]] = {}
        for _, ranking in self.rankings:
            for case in ranking.cases:
                if case.board.placing is not Placing.UNRANKED:
                    unbeaten.setdefault(case.case, []).append(set(case.board.unbeaten))
        return [case for case, own in unbeaten.items() if not set.intersection(*own)]


def rank_across(
    results: ProjectResults,
    own: Candidates,
    baseline: str,
    rules: Rules,
    is_wanted: Callable[[Measurement], bool] = lambda each: True,
) -> AcrossTestbeds:
    """`own` has one source, and its axes are parameters."""
    (found,) = own.sources
    kept, shared, excluded = [own], _cases(own), []
    measured = [(found.run, _cases(own))]
    for conditions in _others(results, found.run.conditions).values():
        there = _first_having(results, found, conditions, own.axes)
        wanted = list(filter(is_wanted, there.measurements)) if there else []
        if not (there and wanted):
            excluded.append((results.histories[conditions[0]][0], Exclusion.NOT_MEASURED))
        elif not (alike := of_the_same_version(found, wanted)):
            excluded.append((there.run, Exclusion.OTHER_VERSION))
        elif all(each.status != "ok" for each in alike):
            excluded.append((there.run, Exclusion.NO_VALUE))
        else:
            candidates = gather(results, replace(there, measurements=alike), own.axes, rules)
            measured.append((there.run, _cases(candidates)))
            if common := [case for case in shared if case in measured[-1][1]]:
                kept, shared = [*kept, candidates], common
            else:
                excluded.append((there.run, Exclusion.NO_SHARED_CASE))
    unshared: dict[str, list[Run]] = {}
    for run, cases in measured:
        for case in cases:
            if case not in shared or len(kept) == 1 < len(measured):
                unshared.setdefault(case, []).append(run)
    rankings = [
        (
            each.sources[0].run,
            rank([entry for entry in each.entries if entry.case in shared], own.axes, baseline),
        )
        for each in kept
    ]
    return AcrossTestbeds(found.benchmark, rankings, excluded, unshared)


def _cases(candidates: Candidates) -> list[str]:
    """Those on which something has a value."""
    with_values = [each.case for each in candidates.entries if each.sample]
    return list(dict.fromkeys(with_values or (each.case for each in candidates.entries)))


def _others(results: ProjectResults, own: Conditions) -> dict[Testbed, list[Conditions]]:
    """Each other testbed's conditions, those most like ours first."""

    def distance(other: Conditions) -> tuple[bool, ...]:
        return tuple(a != b for a, b in zip(own.procedure[::-1], other.procedure[::-1], strict=True))

    found: dict[Testbed, list[Conditions]] = {}
    for conditions in sorted(results.histories, key=distance):
        if conditions.testbed != own.testbed:
            found.setdefault(conditions.testbed, []).append(conditions)
    return found


def _first_having(
    results: ProjectResults, found: BenchmarkResults, choices: Sequence[Conditions], axes: Axes
) -> BenchmarkResults | None:
    """The first that shares a case with `found`, or else the first that has the benchmark at all."""
    names = {each.name for each in found.measurements}
    having = [
        there
        for conditions in choices
        if (there := counterpart(results, found, conditions))
        and among_params(there.measurements[0].params, axes) == axes
    ]
    return max(having, key=lambda there: any(each.name in names for each in there.measurements), default=None)
