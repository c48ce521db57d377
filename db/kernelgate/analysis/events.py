"""Groups the change points of many cases into events, and finds those that were later undone."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.drifts import UNDONE_SHARE
from kernelgate.store.records import Conditions, Measurement, Procedure, Testbed

Cause = Literal["commit", "drift", "benchmark", "driver", "machine", "environment"]

# Among hundreds of noisy cases, a few small steps are seen late or never.
_FEW, _SMALL = 0.1, math.log(1.1)
# Of the slowdowns that count as recovered, in all.
_MOST_LEFT = math.log(1.1)
# An outlier beside a step moves it by one run. At most this share of an event's cases are taken to be so.
_STRAY_SHARE = 0.1
# A change point that could lie in either of two events stays at its likeliest position, unless the event
# there is much smaller.
_RIVAL_SHARE = 0.25


class Span(NamedTuple):
    """Commits by their indices in the branch's order: the last at the old level, and the first at the new."""

    after: int
    at: int

    @property
    def start(self) -> int:
        """Two runs of one commit may differ, which counts as a change at that commit."""
        return min(self.after, self.at - 1)

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.at and other.start < self.at

    def holds(self, other: "Span") -> bool:
        return self.after <= other.after and other.at <= self.at


@dataclass(frozen=True, kw_only=True)
class ChangePoint:
    """A lasting change of one case on one testbed: a step, or a drift over its whole span."""

    case: Measurement
    """The case's record, without values."""
    direction: int
    """As `Rules.direction` gives it."""
    testbed: Testbed
    span: Span
    """The likeliest range of commits."""
    window: Span
    """The widest that the span could be."""
    size: float
    """The log of the new level over the old."""
    value: float
    """The new level."""
    cause: Cause = "commit"
    detail: str | None = None
    was_suite_edited: bool | None = None
    """Between the runs on either side. None if they do not say."""
    is_paired: bool = False
    procedure: Procedure | None = None
    """That of the runs that show it, unless pairs did."""
    recovered_at: int | None = None

    @property
    def harm(self) -> float:
        """Above 0 when it is worse. A metric with no direction counts as lower is better."""
        return self.size * (self.direction or 1)

    def shows_under(self, conditions: Conditions) -> bool:
        return self.testbed == conditions.testbed and self.procedure in (None, conditions.procedure)

    @property
    def is_worse(self) -> bool:
        return self.size * self.direction > 0


@dataclass(frozen=True)
class Event:
    """The change points that have one cause and one range of commits."""

    cause: Cause
    span: Span
    window: Span
    points: Sequence[ChangePoint]
    """Worst first."""

    @cached_property
    def ratio(self) -> float:
        """The geomean over its cases; above 1 is worse."""
        return math.exp(statistics.fmean(point.harm for point in self.points))

    @cached_property
    def worse(self) -> list[ChangePoint]:
        return [point for point in self.points if point.is_worse]

    @cached_property
    def recovered_at(self) -> int | None:
        ends = [point.recovered_at for point in self.worse if point.recovered_at is not None]
        return max(ends) if ends and self.is_mostly(lambda point: point.recovered_at is not None) else None

    def is_mostly(self, holds: Callable[[ChangePoint], bool]) -> bool:
        """Whether it holds for the cases that got worse, but for a few small ones."""
        rest = [point.harm for point in self.worse if not holds(point)]
        return len(rest) <= _FEW * len(self.worse) and max(rest, default=0) < _SMALL


def group_into_events(points: Sequence[ChangePoint]) -> list[Event]:
    """Newest first."""
    by_cause: dict[Cause, list[ChangePoint]] = defaultdict(list)
    for point in points:
        by_cause[point.cause].append(point)
    drifts = _drift_events(by_cause.pop("drift", []))
    steps = (event for cause, own in by_cause.items() for event in _events(cause, own))
    events = _with_recoveries([*steps, *drifts])
    return sorted(events, key=lambda event: (-event.span.at, event.cause != "commit", event.cause))


def _with_recoveries(events: Sequence[Event]) -> Iterator[Event]:
    series: dict[object, list[tuple[int, ChangePoint]]] = defaultdict(list)
    for event in sorted(events, key=lambda event: event.span.at):
        for point in event.points:
            series[_series_of(point)].append((event.span.at, point))
    ends = {id(point): at for own in series.values() for point, at in _recoveries(own)}
    for event in events:
        points = [
            replace(point, recovered_at=ends[id(point)]) if id(point) in ends else point
            for point in event.points
        ]
        yield replace(event, points=points)


def _series_of(point: ChangePoint) -> object:
    """A faster machine does not mend a commit."""
    return point.testbed, point.case.name, point.cause in ("commit", "drift")


def _recoveries(series: Sequence[tuple[int, ChangePoint]]) -> Iterator[tuple[ChangePoint, int]]:
    """The slowdowns that were undone, each with the commit that did it.

    `series` has each change point with the commit of its event. What a recovery leaves counts against the
    next one, so that partial fixes cannot add up to a large slowdown.
    """
    carried = 0.0
    for since, point in (each for each in series if each[1].is_worse):
        left = point.harm
        for at, later in (each for each in series if each[0] > since):
            # Of a drift, only the part after the change counts.
            after, end = later.span
            left += later.harm * (
                np.clip((end - since) / (end - after), 0, 1) if later.cause == "drift" else 1
            )
            if left <= (1 - UNDONE_SHARE) * point.harm and carried + left < _MOST_LEFT:
                carried = max(carried + left, 0)
                yield point, at
                break


def _events(cause: Cause, points: Sequence[ChangePoint]) -> list[Event]:
    """Takes the gap between commits that holds most change points, with all that could lie there; repeats."""
    starts, ends, first, last = (
        np.array([(each.span.start, each.span.at, each.window.start, each.window.at) for each in points]).T
        + 1
    )
    weights, is_left = 1 / (ends - starts) / (last - first), np.ones(len(points), bool)
    is_rise, is_paired = np.array([(each.size > 0, each.is_paired) for each in points]).T

    def votes(voters: NDArray[np.bool_]) -> NDArray[np.float64]:
        rises, falls = (np.bincount(at[voters], weights[voters], ends.max() + 1) for at in (starts, ends))
        return np.cumsum(rises - falls, dtype=np.float64)

    events: dict[int, Event] = {}
    while is_left.any():
        gap = int((support := votes(is_left)).argmax())
        taken = is_left & (first <= gap) & (gap < last)
        has_rival = votes(is_left & ~taken)[ends - 1] >= _RIVAL_SHARE * support[gap]
        is_here = taken & (starts <= gap) & (gap < ends)
        taken &= is_here | ~(has_rival | is_paired)
        is_sharpest = is_here & (ends - starts == (ends - starts)[is_here].min())
        for sign in (is_rise, ~is_rise):
            # A pair spans a night, and a speed-up within it is no reason to put a slowdown there.
            taken &= ~(sign & is_paired) | (is_sharpest & sign).any()
            strays = is_left & sign & ~is_paired & ((last == gap) | (first == gap + 1))
            taken |= strays & (strays.sum() <= _STRAY_SHARE * (taken & sign).sum())
        is_left &= ~taken
        event = _event(cause, [points[at] for at in np.flatnonzero(taken).tolist()], Span(gap - 1, gap))
        if twin := events.get(event.span.at):
            window = _covering(twin.window, event.window)
            event = Event(
                cause, min(twin.span, event.span), window, _worst_first([*twin.points, *event.points])
            )
        events[event.span.at] = event
    return list(events.values())


def _drift_events(points: Sequence[ChangePoint]) -> list[Event]:
    """The largest drift takes those that share most of their commits with it; and so on."""
    left, groups = _worst_first(points), defaultdict[int, list[ChangePoint]](list)
    while left:
        ends = [point.span for point in left if _mostly_coincide(point.span, left[0].span)]
        spans = set(ends)
        # An event's id is its last commit, so two groups that end together are one.
        group = groups[statistics.median_low(span.at for span in ends)]
        group += [point for point in left if point.span in spans]
        left = [point for point in left if point.span not in spans]
    events = []
    for at, group in groups.items():
        after = min(statistics.median_low(point.span.after for point in group), at - 1)
        window = reduce(_covering, (point.span for point in group))
        events.append(Event("drift", Span(after, at), window, _worst_first(group)))
    return events


def _mostly_coincide(one: Span, other: Span) -> bool:
    shared, whole = _common([one, other]), _covering(one, other)
    return 2 * (shared.at - shared.after) >= whole.at - whole.after


def _event(cause: Cause, points: Sequence[ChangePoint], gap: Span) -> Event:
    span = _common([point.span for point in points if point.span.overlaps(gap)])
    window = _common([point.window for point in points if point.window.overlaps(gap)])
    placed = [
        point if point.span.overlaps(gap) else replace(point, span=span, window=_covering(point.window, span))
        for point in points
    ]
    return Event(cause, span, window, _worst_first(placed))


def _covering(one: Span, other: Span) -> Span:
    return Span(min(one.after, other.after), max(one.at, other.at))


def _common(spans: Sequence[Span]) -> Span:
    return Span(max(span.after for span in spans), min(span.at for span in spans))


def _worst_first(points: Sequence[ChangePoint]) -> list[ChangePoint]:
    return sorted(
        points, key=lambda point: (not point.is_worse, -abs(point.size), point.case.name, str(point.testbed))
    )
