"""Ranks the values of one parameter, usually the variants, over a benchmark's cases."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from kernelgate.analysis.naming import params_label
from kernelgate.analysis.ratios import Ratio, Rounds, geomean, geomean_ratio, is_surely_slower, paired_ratio


class Result(Protocol):
    """What the analysis reads of a stored measurement."""

    @property
    def params(self) -> Mapping[str, Any]: ...
    @property
    def facts(self) -> Mapping[str, Any]: ...
    @property
    def suite(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def reason(self) -> str | None: ...
    @property
    def value(self) -> float | None: ...
    @property
    def round_values(self) -> Rounds: ...


@dataclass(frozen=True)
class CaseRanking:
    case: str
    results: Mapping[str, Result]
    speedups: Mapping[str, Ratio]
    """Over the baseline, for those that have a time. Empty when the baseline has none."""
    winners: tuple[str, ...]
    """The fastest, then all that cannot be told from it."""
    runner_up: str | None
    """The fastest that is surely slower."""
    lead: Ratio | None
    """The runner-up's time over the fastest's."""

    def outcome(self, variant: str) -> str:
        """One of "win", "tie", "loss", "alone", "skipped", "failed", and "unranked", as a zero is."""
        if self.results[variant].status != "ok":
            return self.results[variant].status
        if not _is_timed(self.results[variant]):
            return "unranked"
        if variant not in self.winners:
            return "loss"
        return "tie" if len(self.winners) > 1 else "win" if self.runner_up else "alone"


@dataclass(frozen=True)
class Standing:
    variant: str
    cases: int
    """How many cases it and the baseline both have a time for: those in `speedup`."""
    speedup: Ratio | None
    wins: int
    ties: int
    losses: int
    regret: float | None
    worst_regret: float | None
    worst_case: str | None


@dataclass(frozen=True)
class Ranking:
    axis: str
    baseline: str
    variants: tuple[str, ...]
    cases: tuple[CaseRanking, ...]
    standings: tuple[Standing, ...]
    """Best first; one that lacks cases comes after those that have them all."""
    leaders: tuple[str, ...]
    """The first of the standings, then all that cannot be told from it in geomean."""

    def outcome(self, variant: str) -> str:
        """In geomean: "win", "tie", "loss" or "alone"."""
        if variant not in self.leaders:
            return "loss"
        return "tie" if len(self.leaders) > 1 else "win" if len(self.standings) > 1 else "alone"

    def lead_over(self, variant: str) -> Ratio | None:
        """Its time over that of the first of the standings, on the cases where both have one."""
        pairs = _pairs(variant, self.standings[0].variant, self.cases)
        return geomean_ratio(pairs) if pairs else None


def axis_values(results: Iterable[Result], axis: str) -> list[str]:
    return list(dict.fromkeys(str(result.params[axis]) for result in results))


def by_case(results: Iterable[Result], axis: str) -> dict[str, dict[str, Result]]:
    """A case is named by the values of all the other parameters."""
    table: dict[str, dict[str, Result]] = {}
    for result in results:
        case = params_label({name: value for name, value in result.params.items() if name != axis})
        table.setdefault(case, {})[str(result.params[axis])] = result
    return table


def rank(results: Sequence[Result], axis: str = "variant", baseline: str | None = None) -> Ranking:
    """Ranks one benchmark's results from one run. Lower is better.

    The baseline defaults to the suite's own if that was measured, and else to the first value.
    """
    variants = axis_values(results, axis)
    if baseline is None:
        declared = results[0].facts.get("baseline")
        baseline = declared if declared in variants else variants[0]
    cases = tuple(_rank_case(case, row, baseline) for case, row in by_case(results, axis).items())
    places = {variant: _place(variant, cases) for variant in variants}
    order = sorted(variants, key=places.__getitem__)
    rivals = [variant for variant in order if places[variant][0] == places[order[0]][0] < 0]
    leaders = (
        variant
        for variant in rivals
        if (pairs := _pairs(variant, order[0], cases)) and not is_surely_slower(pairs)
    )
    standings = tuple(_standing(variant, baseline, cases) for variant in order)
    return Ranking(axis, baseline, tuple(variants), cases, standings, tuple(leaders))


def head_to_head(ranking: Ranking, first: str, second: str) -> Ranking:
    """Those two alone, with `second` as the baseline, on the cases where both have a time."""
    rows = (case.results for case in ranking.cases if {first, second} <= timed(case.results).keys())
    results = [row[name] for row in rows for name in (first, second)]
    return rank(results, ranking.axis, second) if results else Ranking(ranking.axis, second, (), (), (), ())


def timed(row: Mapping[str, Result]) -> dict[str, Rounds]:
    """The rounds of those that can stand in a ratio."""
    return {name: result.round_values for name, result in row.items() if _is_timed(result)}


def _is_timed(result: Result) -> bool:
    values = result.round_values
    return bool(values) and min(values) > 0 and max(values) < math.inf


def _rank_case(case: str, row: Mapping[str, Result], baseline: str) -> CaseRanking:
    times = timed(row)
    order = sorted(times, key=lambda name: geomean(times[name]))
    beaten = [name for name in order if is_surely_slower([(times[name], times[order[0]])])]
    return CaseRanking(
        case=case,
        results=row,
        speedups={name: paired_ratio(times[baseline], times[name]) for name in times if baseline in times},
        winners=tuple(name for name in order if name not in beaten),
        runner_up=beaten[0] if beaten else None,
        lead=paired_ratio(times[beaten[0]], times[order[0]]) if beaten else None,
    )


def _pairs(first: str, second: str, cases: Sequence[CaseRanking]) -> list[tuple[Rounds, Rounds]]:
    rows = (timed(case.results) for case in cases)
    return [(row[first], row[second]) for row in rows if first in row and second in row]


def _standing(variant: str, baseline: str, cases: Sequence[CaseRanking]) -> Standing:
    pairs = _pairs(baseline, variant, cases)
    outcomes = [case.outcome(variant) for case in cases if variant in case.results]
    regrets = {
        case.case: _regret(variant, times) for case in cases if variant in (times := timed(case.results))
    }
    worst_case = max(regrets, key=regrets.__getitem__, default=None)
    return Standing(
        variant=variant,
        cases=len(pairs),
        speedup=geomean_ratio(pairs) if pairs else None,
        wins=outcomes.count("win"),
        ties=outcomes.count("tie"),
        losses=outcomes.count("loss"),
        regret=geomean(list(regrets.values())) if regrets else None,
        worst_regret=max(regrets.values(), default=None),
        worst_case=worst_case,
    )


def _regret(variant: str, times: Mapping[str, Rounds]) -> float:
    """Its time over the best's. Each half of the rounds picks the best for the other half to score,
    since the luckiest of several equals would otherwise look like regret for the rest."""
    rounds = min(map(len, times.values()))  # An interrupted run's cases may differ.
    halves = [slice(0, rounds, 2), slice(1, rounds, 2)] if rounds > 1 else [slice(1)] * 2
    scores: list[float] = []
    for picking, scoring in (halves, halves[::-1]):
        picked = {name: geomean(values[picking]) for name, values in times.items()}
        best = min(picked, key=picked.__getitem__)
        scores += [
            own / other for own, other in zip(times[variant][scoring], times[best][scoring], strict=True)
        ]
    return geomean(scores)


def _place(variant: str, cases: Sequence[CaseRanking]) -> tuple[int, float]:
    """A sort key that needs no baseline: most cases with a time, then least time against each case's best."""
    behind = [
        geomean(times[variant]) / geomean(times[case.winners[0]])
        for case in cases
        if variant in (times := timed(case.results))
    ]
    return -len(behind), geomean(behind) if behind else 0
