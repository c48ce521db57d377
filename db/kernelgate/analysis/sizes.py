"""Orders a ranking's cases by a size, and finds where one variant overtakes another."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from kernelgate.analysis.axes import Axes
from kernelgate.analysis.naming import params_label
from kernelgate.analysis.ranking import ERROR_RATE, CaseRanking, Ranking
from kernelgate.analysis.samples import ratio_of
from kernelgate.store.records import Measurement

WORK = ("bytes", "flops")
"""The facts that give a case's size where no parameter does."""

# Cases that agree on all their other facts do the same thing at different sizes.
_NOT_OF_ITS_KIND = {"shape", "name", "source", "cpu", "gpu", "suite"}

Sized = Sequence[tuple[float, CaseRanking]]
"""Smallest first."""


@dataclass(frozen=True)
class Crossover:
    """The size at which one variant overtakes another."""

    size: float
    """Where straight lines between the measured sizes meet, on log scales."""
    below: float
    above: float
    """The nearest sizes at which each is significantly ahead."""
    before: str
    after: str


def size_of(result: Measurement, measure: str) -> float | None:
    try:
        size = float(
            str(result.params[measure] if measure in result.params else getattr(result.facts, measure, None))
        )
    except ValueError:
        return None
    return size if 0 <= size < math.inf else None


def measures(ranking: Ranking) -> list[str]:
    """The parameters, and else the facts, that give the cases two sizes or more. The finest comes first."""
    results = [_any_result(case) for case in ranking.cases]

    def usable(names: Sequence[str]) -> list[str]:
        counts = {name: len({size_of(each, name) for each in results} - {None}) for name in names}
        return sorted((name for name in names if counts[name] > 1), key=lambda name: -counts[name])

    return usable([name for name in results[0].params if name not in ranking.axes]) or usable(WORK)


def families(ranking: Ranking, measure: str) -> dict[str, Sized]:
    """The cases that differ only in size, by what they share; the largest family first."""
    found: dict[str, list[tuple[float, CaseRanking]]] = {}
    for case in ranking.cases:
        result = _any_result(case)
        if (size := size_of(result, measure)) is not None:
            shared = _shared(result, measure, ranking.axes)
            found.setdefault(params_label(shared) if shared else "all cases", []).append((size, case))
    ordered = sorted(found.items(), key=lambda item: -len(item[1]))
    return {name: sorted(cases, key=lambda pair: pair[0]) for name, cases in ordered}


def crossovers(sized: Sized, first: str, second: str) -> Iterator[Crossover]:
    """Only between sizes at which each is significantly ahead, so two equals have none."""
    leads = []
    for size, case in sized:
        if first in case.samples and second in case.samples:
            ratio = ratio_of([(case.samples[first], case.samples[second])], ERROR_RATE)
            leads.append((size, math.log(ratio.ratio), ratio.finding().is_significant))
    for start, end in pairwise(at for at, (_, _, is_significant) in enumerate(leads) if is_significant):
        (below, lead, _), (above, later, _) = leads[start], leads[end]
        if lead * later > 0 or below == above:
            continue
        (low, a, _), (high, b, _) = next(pair for pair in pairwise(leads[start:]) if pair[1][1] * lead <= 0)
        share = a / (a - b)
        size = low * (high / low) ** share if low else high * share
        yield Crossover(size, below, above, *((second, first) if lead > 0 else (first, second)))


def _any_result(case: CaseRanking) -> Measurement:
    return next(iter(case.results.values()))


def _shared(result: Measurement, measure: str, axes: Axes) -> Mapping[str, Any]:
    if measure in result.params:
        return {name: value for name, value in result.params.items() if name not in (measure, *axes)}
    params = {name: value for name, value in result.params.items() if name not in ("case", *axes)}
    stated = {**result.facts.others, "dtype": result.facts.dtype}
    return params | {name: stated[name] for name in sorted(stated.keys() - _NOT_OF_ITS_KIND) if stated[name]}
