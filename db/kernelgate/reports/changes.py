"""The report of events and trends, for `changes` and `nightly`."""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernelgate.analysis.events import Event, Place, Shift, Span
from kernelgate.analysis.phrases import count, fine_ratio
from kernelgate.history.changes import Changes, short
from kernelgate.history.pairs import Trend
from kernelgate.reports.document import Block, Name, Paragraph, Table, Text, Verbatim, amount
from kernelgate.reports.json_forms import ratio_json
from kernelgate.store.commits import short_hash

_EVENT_ROWS = 30
_EVENTS_IN_FULL = 3
_CASE_ROWS, _CASE_ROWS_ALONE = 8, 200
_CASES_A_COMMAND = 4
_SUBJECT_LENGTH = 60


@dataclass(frozen=True)
class Listing:
    changes: Changes
    events: Sequence[Event]
    """Those to show."""
    bisect_options: Sequence[str] = ()

    def hash(self, at: int) -> str:
        return self.changes.commits[at].hash

    def range(self, span: Span) -> str:
        return "..".join(dict.fromkeys(short(self.hash(at)) for at in span))

    def bisect_command(self, event: Event) -> str | None:
        """It names revisions and cases, so it also runs where the database is not."""
        if event.window.after == event.window.at:
            return None
        cases = list(dict.fromkeys(shift.case for shift in event.shifts))[:_CASES_A_COMMAND]
        ends = (short_hash(self.hash(at), 12) for at in event.window)
        patterns = (re.sub(r"[][\\^$*+?{}|()]", r"\\\g<0>", case).replace("'", ".") for case in cases)
        chosen = [part for pattern in patterns for part in ("--bench", f"^{pattern}$")]
        # The store knows which cases came from a user's file, but not where that file lies.
        worst = self.changes.cases.get(cases[0])
        lacks_file = worst is not None and "use" in worst.facts and "--cases" not in self.bisect_options
        options = list(self.bisect_options)
        if len(self.changes.environments) > 1 and "--environment" not in options:
            options += ["--environment", event.shifts[0].place.environment]
        if lacks_file:
            options += ["--cases", "FILE"]
        return shlex.join(["kernelgate", "bisect", *ends, *chosen, *options])


def changes_json(listings: Sequence[Listing]) -> dict[str, Any]:
    events = [(listing, event) for listing in listings for event in listing.events]
    return {
        "events": [event_json(listing, event) for listing, event in events],
        "changes": [shift_json(listing, event, shift) for listing, event in events for shift in event.shifts],
        "trends": [_trend_json(listing, trend) for listing in listings for trend in listing.changes.trends],
    }


def event_blocks(listing: Listing) -> Iterator[Block]:
    changes, events = listing.changes, listing.events
    if not events:
        return
    rows: list[list[Text]] = [
        [
            Name(changes.id_of(event)), state_words(listing, event), f"{event.ratio:.3f}x",
            case_counts(event), Name(listing.range(event.span)), cause_words(listing, event),
        ]
        for event in events
    ]  # fmt: skip
    yield Table(
        "Events, newest first", ("id", "state", "geomean", "cases", "commits", "cause"), rows, _EVENT_ROWS
    )
    pressing = [event for event in events if changes.state_of(event) == "open" or len(events) == 1]
    for event in sorted(pressing, key=lambda event: event.cause != "commit")[:_EVENTS_IN_FULL]:
        yield from _in_full(listing, event, _CASE_ROWS if len(events) > 1 else _CASE_ROWS_ALONE)


def trend_blocks(listing: Listing) -> Iterator[Block]:
    for trend in listing.changes.trends:
        end, level = trend.points[-1]
        yield Paragraph(
            [
                f"Trend over {count(len(trend.points), 'paired night')}, ",
                Name(listing.range(Span(trend.start, end))), ", on ", _place(trend.place),
                f": the geomean of time is {fine_ratio(level)}.",
            ]
        )  # fmt: skip


def _in_full(listing: Listing, event: Event, limit: int) -> Iterator[Block]:
    commit = listing.changes.commits[event.span.at]
    link = [" ", Name(commit.url)] if commit.url else []
    yield Paragraph(
        [
            "Event ",
            Name(listing.changes.id_of(event)),
            f" moved {count(len(event.shifts), 'case')} ({case_counts(event)}),",
            f" by {event.ratio:.3f}x in geomean.",
            " Its cause: ",
            *cause_words(listing, event),
            *link,
        ]
    )
    if notice := listing.changes.acknowledgement(event):
        yield Paragraph([f"Acknowledged on {notice.given_at:%Y-%m-%d}: ", Name(notice.note or "")])
    is_spread = len({shift.place for shift in event.shifts}) > 1
    if not is_spread:
        yield Paragraph(["It was seen on ", _place(event.shifts[0].place), "."])
    rows: list[list[Text]] = [
        [
            [Name(shift.case), " (higher is better)" * (shift.direction < 0)],
            *[_place(shift.place)] * is_spread,
            *shift_cells(shift),
        ]
        for shift in event.shifts
    ]  # fmt: skip
    yield Table(
        "Its cases, worst first", ("case", *["where"] * is_spread, "now", "ratio", "seen in"), rows, limit
    )
    if event.cause == "commit" and (command := listing.bisect_command(event)):
        yield Verbatim(command, is_command=True)


def state_words(listing: Listing, event: Event) -> Text:
    if event.recovered_at is not None:
        return ["recovered at ", Name(short(listing.hash(event.recovered_at)))]
    return listing.changes.state_of(event)


def case_counts(event: Event) -> str:
    counts = {
        "worse": len(event.worse),
        "better": sum(shift.size * shift.direction < 0 for shift in event.shifts),
        "changed": sum(not shift.direction for shift in event.shifts),
    }
    return ", ".join(f"{number} {word}" for word, number in counts.items() if number)


def cause_words(listing: Listing, event: Event) -> list[str]:
    if event.cause == "benchmark":
        return ["an edited benchmark"]
    if event.cause != "commit":
        return [f"{event.cause}: ", Name(event.shifts[0].detail or "")]
    after, at = (listing.changes.commits[each] for each in event.span)
    subject = at.subject or ""
    shortened = subject if len(subject) <= _SUBJECT_LENGTH else f"{subject[:_SUBJECT_LENGTH]}..."
    shown = ['"', Name(shortened), '"'] if subject else []
    if after.generation and at.generation == after.generation + 1:
        return ["likely " * (event.window != event.span) + "the commit ", *shown]
    return ["a commit", *([" up to ", *shown] if shown else [])]


def _place(place: Place) -> Name:
    return Name(", ".join(filter(None, place)))


def level_words(shift: Shift) -> Text:
    return amount(shift.value, shift.unit)


def shift_cells(shift: Shift) -> list[Text]:
    """Its level now, its ratio, and what showed it."""
    ratio = f"{math.exp(shift.size):.3f}x" + ", recovered" * (shift.recovered_at is not None)
    return [level_words(shift), ratio, "pairs" if shift.is_paired else "series"]


def event_json(listing: Listing, event: Event) -> dict[str, Any]:
    changes = listing.changes
    commit, notice = changes.commits[event.span.at], changes.acknowledgement(event)
    return {
        "id": changes.id_of(event),
        "project": changes.project,
        "cause": event.cause,
        "detail": event.shifts[0].detail,
        "state": changes.state_of(event),
        "ratio": event.ratio,
        "cases": len(event.shifts),
        "previous": listing.hash(event.span.after),
        "commit": commit.hash,
        "subject": commit.subject,
        "url": commit.url,
        "good": listing.hash(event.window.after),
        "bad": listing.hash(event.window.at),
        "recovered_at": None if event.recovered_at is None else listing.hash(event.recovered_at),
        "note": notice and notice.note,
        "bisect": listing.bisect_command(event),
    }


def shift_json(listing: Listing, event: Event, shift: Shift) -> dict[str, Any]:
    return {
        "event": listing.changes.id_of(event),
        "project": listing.changes.project,
        "name": shift.case,
        "benchmark": shift.benchmark,
        "params": shift.params,
        **shift.place._asdict(),
        "previous": listing.hash(shift.span.after),
        "commit": listing.hash(shift.span.at),
        "ratio": math.exp(shift.size),
        "value": shift.value,
        "unit": shift.unit,
        "worse": shift.is_worse if shift.direction else None,
        "cause": shift.cause,
        "detail": shift.detail,
        "paired": shift.is_paired,
        "recovered_at": None if shift.recovered_at is None else listing.hash(shift.recovered_at),
    }


def _trend_json(listing: Listing, trend: Trend) -> dict[str, Any]:
    return {
        "project": listing.changes.project,
        **trend.place._asdict(),
        "start": listing.hash(trend.start),
        "points": [{"commit": listing.hash(at), **(ratio_json(level) or {})} for at, level in trend.points],
        "cases": [{"name": name, **(ratio_json(level) or {})} for name, level in trend.cases.items()],
    }
