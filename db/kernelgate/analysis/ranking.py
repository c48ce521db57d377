"""Ranks the values of an axis, usually the variants, or of several combined, over a benchmark's cases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from kernelgate.analysis.axes import VARIANT, Axes, axes_label, candidate_name, case_label
from kernelgate.analysis.estimates import Finding, Ratio, geomean
from kernelgate.analysis.samples import Sample, ratio_of, sample_of
from kernelgate.store.records import Measurement

ERROR_RATE = 0.01
"""Of each interval in a ranking. At 5%, a table of twenty cases would name a false winner in one."""
TIE = 1.05
"""Two variants tie when neither is significantly faster, and their interval lies within this factor."""


class Placing(StrEnum):
    """How a variant fared against the fastest, on one case or in geomean."""

    WIN = "win"
    TIE = "tie"
    UNRESOLVED = "unresolved"
    """It may be the fastest, but the noise is too great, or unknown."""
    LOSS = "loss"
    ALONE = "alone"
    """There is nothing to hold it against."""
    INCOMPLETE = "incomplete"
    """In geomean: it has a value on fewer cases than the fastest."""
    UNRANKED = "unranked"
    """Its value is zero, negative or infinite, and so stands in no ratio."""
    SKIPPED = "skipped"
    FAILED = "failed"


_BY_FINDING = {Finding.SLOWER: Placing.LOSS, Finding.EQUAL: Placing.TIE}


class Entry(NamedTuple):
    """One variant's measurement of one case, ready to rank."""

    case: str
    variant: str
    measurement: Measurement
    sample: Sample | None


@dataclass(frozen=True)
class Leaderboard:
    """The fastest of some variants, and how far each other one lies behind it."""

    fastest: str | None
    behind: Mapping[str, Ratio]
    """Each other's cost over the fastest's, best first."""

    @property
    def placing(self) -> Placing:
        """The fastest's own."""
        others = set(map(self.placing_of, self.behind))
        if not others:
            return Placing.ALONE if self.fastest is not None else Placing.UNRANKED
        return next((each for each in (Placing.UNRESOLVED, Placing.TIE) if each in others), Placing.WIN)

    def placing_of(self, variant: str) -> Placing:
        if variant == self.fastest:
            return self.placing
        return _BY_FINDING.get(self.behind[variant].finding(equal_within=TIE), Placing.UNRESOLVED)

    def placed(self, placing: Placing) -> list[str]:
        """Those behind the fastest that have that placing."""
        return [variant for variant in self.behind if self.placing_of(variant) is placing]

    @property
    def unbeaten(self) -> list[str]:
        """The fastest, then all that are not significantly slower."""
        beaten = self.placed(Placing.LOSS)
        return [name for name in (self.fastest, *self.behind) if name is not None and name not in beaten]


@dataclass(frozen=True)
class CaseRanking:
    """The variants on one case."""

    case: str
    results: Mapping[str, Measurement]
    samples: Mapping[str, Sample]
    """Of those that can stand in a ratio."""
    speedups: Mapping[str, Ratio]
    """The baseline's cost over each one's. Empty when the baseline has none."""
    board: Leaderboard

    def placing_of(self, variant: str) -> Placing:
        if (status := self.results[variant].status) != "ok":
            return Placing(status)
        return self.board.placing_of(variant) if variant in self.samples else Placing.UNRANKED


@dataclass(frozen=True)
class Standing:
    """One variant over all the cases."""

    variant: str
    placing: Placing
    speedup: Ratio | None
    cases: int
    """How many cases `speedup` covers: those on which the baseline has a value too."""
    case_placings: Sequence[Placing]
    regrets: Mapping[str, float]
    """By case: its cost over the best variant's."""

    @property
    def regret(self) -> float | None:
        return geomean(list(self.regrets.values())) if self.regrets else None

    @property
    def worst_case(self) -> str | None:
        return max(self.regrets, key=self.regrets.__getitem__, default=None)


@dataclass(frozen=True)
class Ranking:
    """The values of an axis, on each case and in geomean."""

    axes: Axes
    baseline: str
    cases: Sequence[CaseRanking]
    standings: Sequence[Standing]
    """Best first. One that lacks cases comes after those that have them all."""
    board: Leaderboard
    """In geomean. Variants that lack cases are on it only if they all lose on the cases that they have."""

    @property
    def axis(self) -> str:
        """The axes as one name, such as `block x unroll`."""
        return axes_label(self.axes)

    @property
    def order(self) -> list[str]:
        return [standing.variant for standing in self.standings]

    @property
    def incomplete_rivals(self) -> list[str]:
        """Those that lack some of the fastest's cases, and are not significantly slower on the others."""
        best = self.board.fastest
        lacking = [each.variant for each in self.standings if each.placing is Placing.INCOMPLETE]
        speedups = {name: self.speedup(name, over=best) for name in lacking} if best is not None else {}
        return [name for name, ratio in speedups.items() if ratio and ratio.finding() is not Finding.FASTER]

    def shared_cases(self, *variants: str) -> list[CaseRanking]:
        return _having(self.cases, *variants)

    def speedup(self, variant: str, over: str) -> Ratio | None:
        """In geomean, on the cases where both have a value."""
        return _cost_ratio(self.cases, over, variant)


def paired_entries(
    measurements: Iterable[Measurement], axes: Axes = VARIANT, direction: int = 1
) -> list[Entry]:
    """For measurements whose candidates were interleaved."""
    return [
        Entry(case_label(each, axes), candidate_name(each.params, axes), each, sample_of(each, direction))
        for each in measurements
    ]


def default_baseline(entries: Sequence[Entry], axes: Axes) -> str:
    """The suite's own, or the first combination that has it. If neither was measured, the first value."""
    if (declared := entries[0].measurement.facts.baseline) is not None:
        for each in entries:
            if declared in (each.variant, "variant" in axes and each.measurement.params["variant"]):
                return each.variant
    return entries[0].variant


def rank(entries: Sequence[Entry], axes: Axes = VARIANT, baseline: str | None = None) -> Ranking:
    variants = list(dict.fromkeys(each.variant for each in entries))
    if baseline is None:
        baseline = default_baseline(entries, axes)
    rows: dict[str, list[Entry]] = {}
    for each in entries:
        rows.setdefault(each.case, []).append(each)
    cases = [_rank_case(case, row, baseline) for case, row in rows.items()]
    keys = {variant: _sort_key(variant, cases) for variant in variants}
    first, *others = order = sorted(variants, key=keys.__getitem__)
    behind = {name: ratio for name in others if (ratio := _cost_ratio(cases, name, first))}
    incomplete = [name for name in behind if keys[name][0] != keys[first][0]]
    if any(behind[name].finding() is not Finding.SLOWER for name in incomplete):
        behind = {name: ratio for name, ratio in behind.items() if name not in incomplete}
    board = Leaderboard(first if _having(cases, first) else None, behind)
    return Ranking(axes, baseline, cases, [_standing(name, baseline, cases, board) for name in order], board)


def head_to_head(ranking: Ranking, first: str, second: str) -> Ranking | None:
    """Those two alone, with `second` as the baseline, on the cases where both have a value."""
    entries = [
        Entry(case.case, name, case.results[name], case.samples[name])
        for case in ranking.shared_cases(first, second)
        for name in (first, second)
    ]
    return rank(entries, ranking.axes, second) if entries else None


def _rank_case(case: str, row: Sequence[Entry], baseline: str) -> CaseRanking:
    samples = {each.variant: each.sample for each in row if each.sample}
    order = sorted(samples, key=lambda name: samples[name].cost)

    def ratio(over: str, under: str) -> Ratio:
        return Ratio(1, 1, 1) if over == under else ratio_of([(samples[over], samples[under])], ERROR_RATE)

    return CaseRanking(
        case=case,
        results={each.variant: each.measurement for each in row},
        samples=samples,
        speedups={name: ratio(baseline, name) for name in samples if baseline in samples},
        board=Leaderboard(order[0] if order else None, {name: ratio(name, order[0]) for name in order[1:]}),
    )


def _having(cases: Sequence[CaseRanking], *variants: str) -> list[CaseRanking]:
    return [case for case in cases if all(name in case.samples for name in variants)]


def _cost_ratio(cases: Sequence[CaseRanking], over: str, under: str) -> Ratio | None:
    pairs = [(case.samples[over], case.samples[under]) for case in _having(cases, over, under)]
    if not pairs:
        return None
    return Ratio(1, 1, 1) if over == under else ratio_of(pairs, ERROR_RATE)


def _standing(variant: str, baseline: str, cases: Sequence[CaseRanking], board: Leaderboard) -> Standing:
    is_on_board = variant == board.fastest or variant in board.behind
    return Standing(
        variant=variant,
        placing=board.placing_of(variant) if is_on_board else Placing.INCOMPLETE,
        speedup=_cost_ratio(cases, baseline, variant),
        cases=len(_having(cases, baseline, variant)),
        case_placings=[case.placing_of(variant) for case in cases if variant in case.results],
        regrets={case.case: _regret(variant, case.samples) for case in _having(cases, variant)},
    )


def _regret(variant: str, samples: Mapping[str, Sample]) -> float:
    """Each half of the rounds picks the best variant for the other half to score against.

    Otherwise the luckiest of several equal variants would look like regret for the rest.
    """
    rounds = min(len(each.repeats) for each in samples.values())  # An interrupted run's cases may differ.
    if rounds < 2 or not samples[variant].is_paired:
        return samples[variant].cost / min(each.cost for each in samples.values())
    halves = [slice(0, rounds, 2), slice(1, rounds, 2)]
    scores: list[float] = []
    for picking, scoring in (halves, halves[::-1]):
        costs = {name: geomean(each.repeats[picking]) for name, each in samples.items()}
        own, best = samples[variant], samples[min(costs, key=costs.__getitem__)]
        scores += [a / b for a, b in zip(own.repeats[scoring], best.repeats[scoring], strict=True)]
    return geomean(scores)


def _sort_key(variant: str, cases: Sequence[CaseRanking]) -> tuple[int, float]:
    """It needs no baseline: most cases with a value, then least cost against each case's best."""
    behind = [
        case.samples[variant].cost / min(each.cost for each in case.samples.values())
        for case in _having(cases, variant)
    ]
    return -len(behind), geomean(behind) if behind else 0
