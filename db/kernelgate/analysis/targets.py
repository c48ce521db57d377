"""Holds times to their targets, and readings such as accuracy or memory to their limits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from kernelgate.analysis.ceilings import Ceilings
from kernelgate.analysis.estimates import Finding, Ratio
from kernelgate.analysis.naming import CaseTable, by_case
from kernelgate.analysis.peers import ERROR_RATE
from kernelgate.analysis.samples import ratio_of, samples_of
from kernelgate.store.records import Measurement

COPY_CEILING = "copy"


class Attainment(Enum):
    """Whether a goal is reached."""

    MET = auto()
    MISSED = auto()
    UNRESOLVED = auto()
    UNMEASURED = auto()


def attainment(speedup: Ratio | None, goal: float) -> Attainment:
    """Met or missed only when the whole interval lies on that side of the goal."""
    if speedup is None:
        return Attainment.UNMEASURED
    finding = speedup.over(goal).finding(margin=1)
    if finding is Finding.UNRESOLVED:
        return Attainment.UNRESOLVED
    # A speed-up is the other's cost over ours, so the finding is of the other.
    return Attainment.MISSED if finding is Finding.FASTER else Attainment.MET


@dataclass(frozen=True)
class Target:
    """A goal for the best of some peers' time over a variant's."""

    device_kind: str
    suite: str
    cases: Sequence[str]
    variant: str
    peers: Sequence[str]
    clock: str
    goal: float
    each_case: bool = False
    """Whether the worst case must reach the goal, and not the geomean."""


@dataclass(frozen=True)
class TargetResult:
    """A target, and what was measured."""

    target: Target
    measured: Ratio | None
    """None unless every case and peer of the target has a time."""

    @property
    def attainment(self) -> Attainment:
        return attainment(self.measured, self.target.goal)


def check_target(target: Target, table: CaseTable, ceilings: Ceilings) -> TargetResult:
    pairs = []
    for case in target.cases:
        row = table.get(case, {})
        samples = samples_of(row)
        if target.variant in samples and (copy := ceilings.copy_time(row[target.variant].facts.bytes or 0)):
            samples[COPY_CEILING] = copy
        if not {target.variant, *target.peers} <= samples.keys():
            return TargetResult(target, None)
        best = min((samples[peer] for peer in target.peers), key=lambda each: each.cost)
        pairs.append((best, samples[target.variant]))
    if not target.each_case:
        return TargetResult(target, ratio_of(pairs, ERROR_RATE))
    # A case that misses the goal, or else the one whose interval reaches lowest.
    ratios = (ratio_of([pair], ERROR_RATE) for pair in pairs)
    return TargetResult(target, min(ratios, key=lambda each: (each.high >= target.goal, each.low)))


@dataclass(frozen=True)
class Limit:
    """A bound on a reading that is recorded beside a time."""

    suite: str
    reading: str
    """The benchmark's name within the suite."""
    most: float
    peer: str | None = None
    """If set, the limit is on the distance from this peer's reading."""
    variant: str = "auto"


@dataclass(frozen=True)
class LimitResult:
    """A limit, and what was measured on one case."""

    limit: Limit
    case: str
    unit: str
    value: float | None
    peer_value: float | None
    rounds: Sequence[float]
    """What the limit applies to, round by round."""

    @property
    def attainment(self) -> Attainment:
        """A limit bounds each round, so nothing is estimated."""
        if not self.rounds:
            return Attainment.UNMEASURED
        if max(self.rounds) <= self.limit.most:
            return Attainment.MET
        return Attainment.MISSED if min(self.rounds) > self.limit.most else Attainment.UNRESOLVED


def check_limit(limit: Limit, readings: Iterable[Measurement]) -> Iterator[LimitResult]:
    own = [each for each in readings if each.benchmark == f"{limit.suite}.{limit.reading}"]
    for case, row in by_case(own).items():
        if ours := row.get(limit.variant):
            theirs, rounds = row.get(limit.peer or ""), ours.round_values
            if limit.peer:
                pairs = zip(rounds, theirs.round_values if theirs else (), strict=False)
                rounds = [abs(mine - other) for mine, other in pairs]
            yield LimitResult(limit, case, ours.unit, ours.value, theirs.value if theirs else None, rounds)
