"""The slowdowns that a history neither shows nor rules out."""

import math
import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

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
                    is_open = each.high > limit and not ratio.excludes_one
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
    """The rises that no pair measured, too near an end of their series to be found as steps.

    Only rises to the runs whose uids are in `recent` count.
    """
    testbed, least = together.conditions.testbed, math.log1p(rules.threshold_of("case"))
    own_pairs = [pair for pair in pairs if pair.testbed == testbed]
    for name, series in together.series.items():
        direction = rules.direction(series.case)
        for at, last, size in _rises(series, direction, least):
            span = Span(int(series.commits[at - 1]), int(series.commits[last]))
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


def _rises(series: Series, direction: int, least: float) -> Iterator[tuple[int, int, float]]:
    """The first and last run of each rise that no step could be found for, and its logarithm."""
    if series.values.min() <= 0:
        return
    logs, length = direction * np.log(series.values), len(series.values)
    near_ends = sorted({*range(1, LASTING), *range(length - LASTING + 1, length)} & set(range(1, length)))
    for at in (each for each in near_ends if logs[each] - logs[each - 1] > least):
        old, new = logs[_few_before(at)], logs[at : at + LASTING]
        if logs[at:].min() - old.max() > _bar(np.delete(logs, at), least) and _is_same_benchmark(series, at):
            # Each side's level leaves out the runs beyond another jump.
            size = np.median(new[new <= logs[at] + least]) - np.median(old[old >= logs[at - 1] - least])
            yield at, at, float(size)
    # The last few runs may also climb by steps that are each too small for a jump.
    for at in range(max(length - LASTING - 1, 1), length - 1):
        old = logs[_few_before(at)]
        may_climb = logs[-1] - old.max() > least and logs[at:].min() > old.max()
        if (
            may_climb
            and logs[-1] - old.max() > _bar(logs[:at], least)
            and all(_is_same_benchmark(series, each) for each in range(at, length))
        ):
            yield at, length - 1, float(logs[-1] - np.median(old))
            return


def _few_before(at: int) -> slice:
    return slice(max(at - LASTING, 0), at)


def _bar(other_logs: NDArray[np.float64], least: float) -> float:
    """What a rise must pass. A few runs do not show the noise."""
    return max(least, _JUMP_SIGMAS * noise_of(other_logs)) if len(other_logs) > LASTING else least


def _is_same_benchmark(series: Series, at: int) -> bool:
    """In that run as in the one before."""
    sides = ((series.numbers[part], series.values[part]) for part in (_few_before(at), slice(at, None)))
    return series.versions[at - 1] == series.versions[at] and not changed_number(*sides)
