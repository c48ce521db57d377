"""Holds what is recorded beside a time, such as accuracy or memory, to a limit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from kernelgate.analysis.ranking import Result, by_case


class Reading(Result, Protocol):
    @property
    def benchmark(self) -> str: ...
    @property
    def unit(self) -> str: ...


@dataclass(frozen=True)
class Limit:
    suite: str
    reading: str
    """The benchmark's name within the suite."""
    most: float
    peer: str | None = None
    """If set, the limit is on the distance from this peer's reading."""
    variant: str = "auto"


@dataclass(frozen=True)
class LimitResult:
    limit: Limit
    case: str
    unit: str
    value: float | None
    peer_value: float | None
    held: Sequence[float]
    """What the limit applies to, round by round."""

    @property
    def verdict(self) -> str:
        if not self.held:
            return "not measured"
        if max(self.held) <= self.limit.most:
            return "met"
        return "missed" if min(self.held) > self.limit.most else "too close to call"


def check_limit(limit: Limit, readings: Iterable[Reading]) -> Iterator[LimitResult]:
    own = [each for each in readings if each.benchmark == f"{limit.suite}.{limit.reading}"]
    for case, row in by_case(own, "variant").items():
        if ours := row.get(limit.variant):
            theirs, held = row.get(limit.peer or ""), ours.round_values
            if limit.peer:
                pairs = zip(held, theirs.round_values if theirs else (), strict=False)
                held = [abs(mine - other) for mine, other in pairs]
            yield LimitResult(limit, case, own[0].unit, ours.value, theirs.value if theirs else None, held)
