"""What a project's asv.conf.json leaves out of its regressions: small changes, and early ones."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

from kernelgate.analysis.events import ChangePoint, Event, Span
from kernelgate.store.commits import in_order
from kernelgate.store.records import Commit, Run

Setting = TypeVar("Setting")
ByPattern = tuple[tuple[re.Pattern[str], Setting], ...]


@dataclass(frozen=True)
class Exclusions:
    """asv's `regressions_thresholds` and `regressions_first_commits`."""

    project: str = ""
    branch: str = ""
    thresholds: ByPattern[float] = ()
    first_commits: ByPattern[Commit | None] = ()
    """None leaves the case out altogether. A commit that git could not find has the name that was given."""

    def for_project(self, project: str, stored: Collection[str]) -> "Exclusions":
        """A database may hold several projects, or this one under another name."""
        return self if project == self.project or self.project not in stored else Exclusions()

    def matching(self, settings: ByPattern[Setting], case: str) -> Iterator[Setting]:
        """As in asv, a pattern matches from the start of the name, which may be followed by @BRANCH."""
        names = case, f"{case}@{self.branch}"
        return (setting for pattern, setting in settings if any(map(pattern.match, names)))


class Sieve:
    """Exclusions, placed in one project's commits."""

    def __init__(
        self, exclusions: Exclusions, commits: Sequence[Commit], runs: Sequence[Run], least: float
    ) -> None:
        """`least` is the threshold of a case that no pattern matches."""
        self._exclusions, self._least = exclusions, least
        known = {commit.hash: commit for commit in commits}
        self._places = {
            first: _place(first, known, runs) for _, first in exclusions.first_commits if first is not None
        }

    @property
    def least_size(self) -> float:
        """Of any case, as a logarithm."""
        return math.log1p(min([self._least, *(max(each, 1e-4) for _, each in self._exclusions.thresholds)]))

    @property
    def unknown_commits(self) -> list[str]:
        return [commit.hash for commit, place in self._places.items() if place is None]

    def admits(self, case: str, span: Span, size: float) -> bool:
        """Of a change by that logarithm."""
        return abs(size) >= self._threshold(case) and span.at > self._first(case)

    def sifted(self, events: Sequence[Event]) -> list[Event]:
        """With only the change points to report."""
        late = [
            replace(event, points=list(filter(None, map(self._late_part, event.points)))) for event in events
        ]
        series = defaultdict(list)
        for point in sorted(
            (point for event in late for point in event.points), key=lambda point: point.span.at
        ):
            series[point.testbed, point.case.name].append(point)
        kept = {id(point) for own in series.values() for point in self._large_enough(own)}
        left = (
            replace(event, points=[point for point in event.points if id(point) in kept]) for event in late
        )
        return [_within_its_points(event) for event in left if event.points]

    def _large_enough(self, points: Sequence[ChangePoint]) -> Iterator[ChangePoint]:
        """Of one series. As in asv, small changes count once they add up to its threshold."""
        threshold = self._threshold(points[0].case.name)
        for _, run in groupby(points, lambda point: (point.size > 0, abs(point.size) < threshold)):
            own = list(run)
            if abs(sum(point.size for point in own)) >= threshold:
                yield from own

    def _late_part(self, point: ChangePoint) -> ChangePoint | None:
        (after, at), first = point.span, self._first(point.case.name)
        if point.cause == "drift" and after < first < at:
            span = Span(int(first), at)
            return replace(point, span=span, window=span, size=point.size * (at - first) / (at - after))
        return point if at > first else None

    def _threshold(self, case: str) -> float:
        return math.log1p(
            max(self._exclusions.matching(self._exclusions.thresholds, case), default=self._least)
        )

    def _first(self, case: str) -> float:
        firsts = self._exclusions.matching(self._exclusions.first_commits, case)
        places = (math.inf if first is None else self._places[first] for first in firsts)
        return max((place for place in places if place is not None), default=-1)


def _within_its_points(event: Event) -> Event:
    """A drift's points may have lost their early parts."""
    first = min(point.span.after for point in event.points)
    if event.cause != "drift" or not event.span.after < first < event.span.at:
        return event
    return replace(event, span=event.span._replace(after=first), window=event.window._replace(after=first))


def _place(first: Commit, known: Mapping[str, Commit], runs: Sequence[Run]) -> int | None:
    """The index of that commit, or of the last one before it if it was never measured."""
    if len(named := [at for at, each in enumerate(known) if each.startswith(first.hash.lower())]) == 1:
        return named[0]
    if first.authored_at is None:
        return None
    return in_order({**known, first.hash: first}, runs).index(first) - 1
