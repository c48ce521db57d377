"""What nightlies measured in pairs: each tip against the one before."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kernelgate.analysis import trend
from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.events import ChangePoint, Span
from kernelgate.history.results import ProjectResults
from kernelgate.store.gates import gate_links, read_gates
from kernelgate.store.records import Gate, GateRatio, Measurement, RunKind, Testbed


@dataclass(frozen=True)
class NightlyPair:
    """A night's paired comparison of two commits, on one testbed."""

    testbed: Testbed
    span: Span
    protocol: str
    gates: Sequence[Gate]
    """The latest of each shard."""

    @cached_property
    def cases(self) -> dict[str, Ratio]:
        return {each.name: interval_of(each) for gate in self.gates for each in _at_level(gate, "case")}

    @property
    def is_whole(self) -> bool:
        """Whether the budget gave every case a turn, and the geomean an interval."""
        is_cut_short = any(gate.unmeasured_cases for gate in self.gates)
        return not is_cut_short and self.geomean is not None and self.geomean.has_interval

    @cached_property
    def geomean(self) -> Ratio | None:
        """Of time. Each shard weighs as many cases as it had."""
        timed = [(gate, ratio) for gate in self.gates if (ratio := time_geomean(gate))]
        counts = [sum(each.metric == "time" for each in _at_level(gate, "case")) for gate, _ in timed]
        powers = [count / sum(counts) for count in counts]
        return trend.product([ratio for _, ratio in timed], powers) if timed else None


@dataclass(frozen=True)
class Trend:
    """A testbed's paired ratios, multiplied from night to night."""

    testbed: Testbed
    start: int
    points: Sequence[tuple[int, Ratio]]
    """Each night's tip, with the geomean of time over that at `start`."""
    cases: Mapping[str, Ratio]
    """Each case at the last of those, if every pair measured it."""


def interval_of(stored: GateRatio) -> Ratio:
    return Ratio(stored.ratio, stored.low, stored.high)


def time_geomean(gate: Gate) -> Ratio | None:
    return next((interval_of(each) for each in _at_level(gate, "geomean") if each.metric == "time"), None)


def read_pairs(results: ProjectResults, order: Mapping[str, int]) -> list[NightlyPair]:
    """Oldest first, between the commits of `order`."""
    runs = {run.uid: run for run in results.stored if run.kind is RunKind.PAIR and run.commit in order}
    heads = {head for head, base in gate_links(results.database).items() if head in runs and base in runs}
    gates = read_gates(results.database, heads)
    found: dict[tuple[Testbed, Span, str], dict[object, Gate]] = defaultdict(dict)
    for head in reversed(runs.values()):
        if gate := gates.get(head.uid):
            span = Span(order[runs[gate.base_uid].commit], order[head.commit])
            found[head.testbed, span, head.protocol][head.shard] = gate
    # A night over part of the suite leaves its commits to be paired again, by a pair that goes further.
    by_start = defaultdict(list)
    for (testbed, span, protocol), by_shard in found.items():
        by_start[testbed, span.after, protocol].append(
            NightlyPair(testbed, span, protocol, list(by_shard.values()))
        )
    pairs = (
        pair
        for own in by_start.values()
        for pair in own
        if not any(other.span.at > pair.span.at and pair.cases.keys() < other.cases.keys() for other in own)
    )
    return sorted(pairs, key=lambda pair: (pair.span.at, pair.span.after))


def trends(pairs: Sequence[NightlyPair]) -> Iterator[Trend]:
    """For each testbed, the unbroken chain of whole pairs of one protocol that ends latest."""
    by_end: dict[Testbed, dict[int, NightlyPair]] = defaultdict(dict)
    for pair in pairs:
        if pair.is_whole:
            by_end[pair.testbed][pair.span.at] = pair
    for testbed, ends in by_end.items():
        chain = [ends.pop(max(ends))]
        while (earlier := ends.pop(chain[0].span.after, None)) and earlier.protocol == chain[0].protocol:
            chain.insert(0, earlier)
        levels = trend.chain(filter(None, (pair.geomean for pair in chain)))
        cases = {
            name: trend.product([pair.cases[name] for pair in chain])
            for name in chain[-1].cases
            if all(name in pair.cases for pair in chain)
        }
        points = [(pair.span.at, level) for pair, level in zip(chain, levels, strict=True)]
        yield Trend(testbed, chain[0].span.after, points, cases)


def paired_points(pair: NightlyPair, cases: Mapping[str, Measurement], least: float) -> Iterator[ChangePoint]:
    """The cases that changed significantly, alone or with most of their suite. `cases` are by name."""
    for gate in pair.gates:
        ratios = [each for each in _at_level(gate, "case") if each.name in cases and each.ratio]
        carried = {
            each.name
            for whole in gate.ratios
            if (whole.level == "suite" or (whole.level, whole.metric) == ("geomean", "time"))
            and _is_significant(whole)
            for each in _moved_with(whole, cases_in(gate, whole, cases))
        }
        for each in ratios:
            if abs(math.log(each.ratio)) >= least and (each.name in carried or _is_significant(each)):
                yield ChangePoint(
                    case=cases[each.name],
                    direction=each.direction,
                    testbed=pair.testbed,
                    span=pair.span,
                    window=pair.span,
                    size=each.direction * math.log(each.ratio),
                    value=each.value or 0,
                    is_paired=True,
                )


def cases_in(gate: Gate, whole: GateRatio, cases: Mapping[str, Measurement]) -> list[GateRatio]:
    """The ratios of the cases that make up a geomean or a suite. A case makes up itself."""
    if whole.level == "case":
        return [whole]
    return [
        each
        for each in _at_level(gate, "case")
        if each.name in cases and each.ratio and each.metric == whole.metric
        if whole.level == "geomean" or cases[each.name].suite == whole.name
    ]


def _at_level(gate: Gate, level: str) -> list[GateRatio]:
    return [each for each in gate.ratios if each.level == level]


def _is_significant(stored: GateRatio) -> bool:
    return interval_of(stored).excludes_one


def _moved_with(whole: GateRatio, members: Sequence[GateRatio]) -> list[GateRatio]:
    """None of them, if the whole moved only because a few did."""
    shares = [math.log(each.ratio) / math.log(whole.ratio) for each in members]
    if not shares or statistics.median_low(shares) < 0.5:
        return []
    return [each for each, share in zip(members, shares, strict=True) if share >= 0.5]
