"""The slowdowns that a nightly's pair neither showed nor ruled out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.events import Span
from kernelgate.analysis.rules import Rules
from kernelgate.history.pairs import NightlyPair, interval_of
from kernelgate.history.results import RECENT_RUNS
from kernelgate.history.series import Series
from kernelgate.store.records import Level, Testbed


@dataclass(frozen=True)
class Doubt:
    """A geomean, suite or case that a pair left unresolved at the gate's threshold."""

    testbed: Testbed
    span: Span
    level: Level
    name: str
    ratio: Ratio | None = None
    """None if the budget ended before the case's first turn."""
    direction: int = 1
    is_suspect: bool = False
    """Whether it is a case that measured past its threshold."""
    is_latest: bool = True
    """Whether the pair is its testbed's last. Of earlier pairs, only suspects are kept."""


def find_doubts(pairs: Sequence[NightlyPair], rules: Rules) -> Iterator[Doubt]:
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
                    is_suspect = each.level == "case" and each.ratio > limit
                    is_open = each.high > limit and not ratio.finding(margin=1).is_significant
                    if is_open and (is_latest or is_suspect):
                        yield Doubt(
                            testbed,
                            pair.span,
                            each.level,
                            each.name,
                            ratio,
                            each.direction,
                            is_suspect,
                            is_latest,
                        )


def is_borne_out(suspect: Doubt, series: Mapping[str, Series]) -> bool:
    """False once the case's latest separate run is back near its level before the pair."""
    own = series.get(suspect.name)
    if own is None or suspect.ratio is None or own.values.min() <= 0:
        return True
    before, after = own.values[own.commits <= suspect.span.after], own.values[own.commits >= suspect.span.at]
    if not (len(before) and len(after)):
        return True
    return suspect.direction * float(np.log(after[-1] / before[-1])) > math.log(suspect.ratio.ratio) / 2
