"""Groups the shifts of many cases into events, and finds those that were later undone."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

Cause = Literal["commit", "benchmark", "driver", "machine", "environment"]

_UNDONE_SHARE = 2 / 3
# Among hundreds of noisy cases, a few recoveries go unseen.
_RECOVERED_SHARE = 0.9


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

    @property
    def ratio(self) -> float:
        """The geomean over its cases; above 1 is worse."""
        return math.exp(statistics.fmean(shift.harm for shift in self.shifts))

    @property
    def worse(self) -> list[Shift]:
        return [shift for shift in self.shifts if shift.is_worse]

    @property
    def recovered_at(self) -> int | None:
        ends = [shift.recovered_at for shift in self.worse if shift.recovered_at is not None]
        return max(ends) if ends and len(ends) >= _RECOVERED_SHARE * len(self.worse) else None


def group_shifts(shifts: Sequence[Shift]) -> list[Event]:
    """Newest first."""
    by_cause: dict[Cause, list[Shift]] = defaultdict(list)
    for shift in _with_recoveries(shifts):
        by_cause[shift.cause].append(shift)
    events = [event for cause, own in by_cause.items() for event in _events(cause, own)]
    return sorted(events, key=lambda event: (-event.span.at, event.cause != "commit", event.cause))


def _with_recoveries(shifts: Sequence[Shift]) -> Iterator[Shift]:
    series: dict[object, list[Shift]] = defaultdict(list)
    for shift in sorted(shifts, key=lambda shift: shift.span.at):
        # A faster machine does not mend a commit.
        series[shift.place, shift.case, shift.cause == "commit"].append(shift)
    for own in series.values():
        for at, shift in enumerate(own):
            undone = -np.cumsum([later.harm for later in own[at + 1 :]]) >= _UNDONE_SHARE * shift.harm
            is_recovered = shift.is_worse and undone.any()
            yield (
                replace(shift, recovered_at=own[at + 1 + int(undone.argmax())].span.at)
                if is_recovered
                else shift
            )


def _events(cause: Cause, shifts: Sequence[Shift]) -> list[Event]:
    """Takes the gap between commits that most shifts point to, with all that could lie there; and so on."""
    starts, ends, first, last = (
        np.array([(each.span.start, each.span.at, each.window.start, each.window.at) for each in shifts]).T
        + 1
    )
    weights, is_left = 1 / (ends - starts) / (last - first), np.ones(len(shifts), bool)
    events: dict[int, Event] = {}
    while is_left.any():
        rises, falls = (np.bincount(at[is_left], weights[is_left], ends.max() + 1) for at in (starts, ends))
        gap = int(np.cumsum(rises - falls).argmax())
        taken = is_left & (first <= gap) & (gap < last)
        is_left &= ~taken
        event = _event(cause, [shifts[at] for at in np.flatnonzero(taken).tolist()], Span(gap - 1, gap))
        if twin := events.get(event.span.at):
            window = Span(min(twin.window.after, event.window.after), max(twin.window.at, event.window.at))
            event = Event(
                cause, min(twin.span, event.span), window, _worst_first([*twin.shifts, *event.shifts])
            )
        events[event.span.at] = event
    return list(events.values())


def _event(cause: Cause, shifts: Sequence[Shift], gap: Span) -> Event:
    span = _common([shift.span for shift in shifts if shift.span.overlaps(gap)])
    placed = [shift if shift.span.overlaps(gap) else replace(shift, span=span) for shift in shifts]
    return Event(cause, span, _common([shift.window for shift in shifts]), _worst_first(placed))


def _common(spans: Sequence[Span]) -> Span:
    return Span(max(span.after for span in spans), min(span.at for span in spans))


def _worst_first(shifts: Sequence[Shift]) -> list[Shift]:
    return sorted(
        shifts, key=lambda shift: (not shift.is_worse, -abs(shift.size), shift.case, str(shift.place))
    )
