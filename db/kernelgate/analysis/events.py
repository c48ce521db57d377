"""Groups the shifts of many cases into events, and finds those that were later undone."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Cause = Literal["commit", "benchmark", "driver", "machine", "environment"]

_UNDONE_SHARE = 2 / 3
# Among hundreds of noisy cases, a few small steps are seen late or never.
_FEW, _SMALL = 0.1, math.log(1.1)
# An outlier beside a step moves it by one run. At most this share of an event's cases are taken to be so.
_STRAY_SHARE = 0.1
# A shift that could lie in either of two events stays at its best place, unless that event is much smaller.
_RIVAL_SHARE = 0.25


class Span(NamedTuple):
    """Commits by their places in order: the last at the old level, and the first at the new."""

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


class Place(NamedTuple):
    machine: str
    device: str | None
    environment: str


@dataclass(frozen=True, kw_only=True)
class Shift:
    """One case's step in one place."""

    case: str
    benchmark: str
    params: Mapping[str, Any]
    unit: str
    direction: int
    """As `Rules.direction` gives it."""
    place: Place
    span: Span
    window: Span
    """The widest that the span could be."""
    size: float
    """The log of the new level over the old."""
    value: float
    """The new level."""
    cause: Cause = "commit"
    detail: str | None = None
    is_paired: bool = False
    method: tuple[str, str, str] | None = None
    """The kind, tier and protocol of the runs that show it, unless pairs did."""
    recovered_at: int | None = None

    @property
    def harm(self) -> float:
        """Above 0 when it is worse. A metric with no direction counts as lower is better."""
        return self.size * (self.direction or 1)

    @property
    def is_worse(self) -> bool:
        return self.size * self.direction > 0


@dataclass(frozen=True)
class Event:
    cause: Cause
    span: Span
    window: Span
    shifts: Sequence[Shift]
    """Worst first."""

    @cached_property
    def ratio(self) -> float:
        """The geomean over its cases; above 1 is worse."""
        return math.exp(statistics.fmean(shift.harm for shift in self.shifts))

    @cached_property
    def worse(self) -> list[Shift]:
        return [shift for shift in self.shifts if shift.is_worse]

    @cached_property
    def recovered_at(self) -> int | None:
        ends = [shift.recovered_at for shift in self.worse if shift.recovered_at is not None]
        return max(ends) if ends and self.is_mostly(lambda shift: shift.recovered_at is not None) else None

    def is_mostly(self, holds: Callable[[Shift], bool]) -> bool:
        """Whether it holds for the cases that got worse, but for a few small ones."""
        rest = [shift.harm for shift in self.worse if not holds(shift)]
        return len(rest) <= _FEW * len(self.worse) and max(rest, default=0) < _SMALL


def group_shifts(shifts: Sequence[Shift]) -> list[Event]:
    """Newest first."""
    by_cause: dict[Cause, list[Shift]] = defaultdict(list)
    for shift in shifts:
        by_cause[shift.cause].append(shift)
    events = _with_recoveries([event for cause, own in by_cause.items() for event in _events(cause, own)])
    return sorted(events, key=lambda event: (-event.span.at, event.cause != "commit", event.cause))


def _with_recoveries(events: Sequence[Event]) -> Iterator[Event]:
    series: dict[object, list[tuple[int, Shift]]] = defaultdict(list)
    for event in sorted(events, key=lambda event: event.span.at):
        for shift in event.shifts:
            series[_series_of(shift)].append((event.span.at, shift))
    for event in events:
        shifts = [
            replace(shift, recovered_at=_undone_at(shift, event.span.at, series[_series_of(shift)]))
            if shift.is_worse
            else shift
            for shift in event.shifts
        ]
        yield replace(event, shifts=shifts)


def _series_of(shift: Shift) -> object:
    """A faster machine does not mend a commit."""
    return shift.place, shift.case, shift.cause == "commit"


def _undone_at(shift: Shift, since: int, series: Sequence[tuple[int, Shift]]) -> int | None:
    """`series` has each shift with the place of its event."""
    undone = 0.0
    for at, later in series:
        if at > since:
            undone -= later.harm
            if undone >= _UNDONE_SHARE * shift.harm:
                return at
    return None


def _events(cause: Cause, shifts: Sequence[Shift]) -> list[Event]:
    """Takes the gap between commits that most shifts point to, with all that could lie there; and so on."""
    starts, ends, first, last = (
        np.array([(each.span.start, each.span.at, each.window.start, each.window.at) for each in shifts]).T
        + 1
    )
    weights, is_left = 1 / (ends - starts) / (last - first), np.ones(len(shifts), bool)
    is_rise, is_paired = np.array([(each.size > 0, each.is_paired) for each in shifts]).T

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
        event = _event(cause, [shifts[at] for at in np.flatnonzero(taken).tolist()], Span(gap - 1, gap))
        if twin := events.get(event.span.at):
            window = _covering(twin.window, event.window)
            event = Event(
                cause, min(twin.span, event.span), window, _worst_first([*twin.shifts, *event.shifts])
            )
        events[event.span.at] = event
    return list(events.values())


def _event(cause: Cause, shifts: Sequence[Shift], gap: Span) -> Event:
    span = _common([shift.span for shift in shifts if shift.span.overlaps(gap)])
    window = _common([shift.window for shift in shifts if shift.window.overlaps(gap)])
    placed = [
        shift if shift.span.overlaps(gap) else replace(shift, span=span, window=_covering(shift.window, span))
        for shift in shifts
    ]
    return Event(cause, span, window, _worst_first(placed))


def _covering(one: Span, other: Span) -> Span:
    return Span(min(one.after, other.after), max(one.at, other.at))


def _common(spans: Sequence[Span]) -> Span:
    return Span(max(span.after for span in spans), min(span.at for span in spans))


def _worst_first(shifts: Sequence[Shift]) -> list[Shift]:
    return sorted(
        shifts, key=lambda shift: (not shift.is_worse, -abs(shift.size), shift.case, str(shift.place))
    )
