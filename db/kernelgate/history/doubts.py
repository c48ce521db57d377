"""The slowdowns that a history neither shows nor rules out."""

import math
import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.events import Span
from kernelgate.analysis.fitting import LASTING
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.steps import noise_of
from kernelgate.history.causes import changed_number
from kernelgate.history.pairs import NightlyPair, cases_in, interval_of
from kernelgate.history.results import RECENT_RUNS
from kernelgate.history.series import Series, SeriesSet
from kernelgate.store.records import Level, Measurement, Testbed

_JUMP_SIGMAS = 6


@dataclass(frozen=True)
class Doubt:
    """A geomean, suite or case that may have slowed past the gate's threshold."""

    testbed: Testbed
    span: Span
    level: Level
    name: str
    ratio: Ratio | None = None
    """None if a pair's budget ended before the case's first turn."""
    directions: Mapping[str, int] = field(default_factory=dict)
    """Of the cases in `ratio`, by their names."""
    is_past_threshold: bool = False
    """Whether it measured past its threshold, and separate runs have not shown otherwise since."""
    is_latest: bool = True
    """Whether it is from its testbed's last pair. Any other doubt stands only while past its threshold."""

    @property
    def is_suspect(self) -> bool:
        return self.is_past_threshold and self.level == "case"


def doubts_of_pairs(
    pairs: Sequence[NightlyPair], cases: Mapping[str, Measurement], rules: Rules
) -> Iterator[Doubt]:
    """`pairs` are oldest first. A slowdown that one pair misses is in both sides of the next."""
    for testbed in dict.fromkeys(pair.testbed for pair in pairs):
        recent = [pair for pair in pairs if pair.testbed == testbed][-RECENT_RUNS:]
        for pair in reversed(recent):
            is_latest = pair is recent[-1]
            for gate in pair.gates:
                if is_latest:
                    yield from (Doubt(testbed, pair.span, "case", name) for name in gate.unmeasured_cases)
                for each in gate.ratios:
                    limit, ratio = 1 + rules.threshold_of(each.level), interval_of(each)
                    is_open = each.high > limit and not ratio.finding(margin=1).is_significant
                    if is_open and (is_latest or each.ratio > limit):
                        yield Doubt(
                            testbed,
                            pair.span,
                            each.level,
                            each.name,
                            ratio,
                            {case.name: case.direction for case in cases_in(gate, each, cases)},
                            is_past_threshold=each.ratio > limit,
                            is_latest=is_latest,
                        )


def doubts_of_runs(
    together: SeriesSet, pairs: Sequence[NightlyPair], recent: Collection[str], rules: Rules
) -> Iterator[Doubt]:
    """The jumps that no pair measured, too near an end of their series to be found as steps.

    Only jumps to the runs whose uids are in `recent` count.
    """
    testbed, least = together.conditions.testbed, math.log1p(rules.threshold_of("case"))
    own_pairs = [pair for pair in pairs if pair.testbed == testbed]
    for name, series in together.series.items():
        direction = rules.direction(series.case)
        for at, size in _jumps(series, direction, least):
            span = Span(int(series.commits[at - 1]), int(series.commits[at]))
            paired = {end for pair in own_pairs if name in pair.cases for end in _ends_in(pair.span)}
            if together.runs[series.runs[at]].uid in recent and not paired.issuperset(_ends_in(span)):
                yield Doubt(
                    testbed,
                    span,
                    "case",
                    name,
                    Ratio(math.exp(size)),
                    {name: direction},
                    is_past_threshold=True,
                    is_latest=False,
                )


def is_borne_out(doubt: Doubt, series: Mapping[str, Series]) -> bool:
    """False once the latest separate runs of its cases are back near their level before the pair."""
    moves = []
    for name, direction in doubt.directions.items():
        if (own := series.get(name)) and own.values.min() > 0:
            before = own.values[own.commits <= doubt.span.after]
            after = own.values[own.commits >= doubt.span.at]
            if len(before) and len(after):
                moves.append(direction * math.log(after[-1] / before[-1]))
    return not (moves and doubt.ratio) or statistics.fmean(moves) > math.log(doubt.ratio.ratio) / 2


def _ends_in(span: Span) -> range:
    return range(span.after + 1, span.at + 1)


def _jumps(series: Series, direction: int, least: float) -> Iterator[tuple[int, float]]:
    """Where every later run is far worse than the few before, and by what logarithm."""
    if series.values.min() <= 0:
        return
    logs, length = direction * np.log(series.values), len(series.values)
    near_ends = {*range(1, LASTING), *range(length - LASTING + 1, length)}
    for at in sorted(each for each in near_ends if 0 < each < length):
        start = max(at - LASTING, 0)
        if logs[at] - logs[at - 1] <= least or series.versions[at - 1] != series.versions[at]:
            continue
        if changed_number(*((series.numbers[part], series.values[part]) for part in np.s_[start:at, at:])):
            continue
        noise = noise_of(np.delete(logs, at)) if length > LASTING + 1 else 0
        if logs[at:].min() - logs[start:at].max() > max(least, _JUMP_SIGMAS * noise):
            yield at, float(np.median(logs[at : at + LASTING]) - np.median(logs[start:at]))
