"""The report of events and trends, for `changes`, `nightly` and the history pages."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernelgate.analysis.events import ChangePoint, Event, Span
from kernelgate.analysis.fitting import LASTING
from kernelgate.history.causes import EDITED
from kernelgate.history.changes import Changes
from kernelgate.history.pairs import Trend
from kernelgate.reports import numbers
from kernelgate.reports.document import (
    Block,
    Name,
    Paragraph,
    Reference,
    Table,
    Text,
    Verbatim,
    columns,
    joined,
)
from kernelgate.reports.json_forms import ratio_json
from kernelgate.reports.references import CaseTarget, EventTarget, commit_reference
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Conditions
from kernelgate.wording import count

_EVENT_ROWS = 30
_EVENTS_IN_FULL = 3
_CASE_ROWS, _CASE_ROWS_ALONE = 8, 200
_CASES_A_COMMAND = 4
_SUBJECT_LENGTH = 60


@dataclass(frozen=True)
class EventReport:
    """Some of a project's events, and the words for them."""

    changes: Changes
    events: Sequence[Event]
    bisect_options: Sequence[str] = ()

    def hash(self, at: int) -> str:
        return self.changes.commits[at].hash

    def range(self, span: Span) -> list[str]:
        return joined((commit_reference(self.changes.commits[at]) for at in dict.fromkeys(span)), "..")

    def is_one_commit(self, span: Span) -> bool:
        """Whether git says that no commit lies between the span's ends."""
        after, at = (self.changes.commits[each] for each in span)
        return after.generation is not None and at.generation == after.generation + 1

    def reference(self, event: Event) -> Reference:
        return Reference(name := self.changes.id_of(event), EventTarget(name))

    def state(self, event: Event) -> Text:
        if event.recovered_at is not None:
            return ["recovered at ", Name(short_hash(self.hash(event.recovered_at)))]
        return self.changes.state_of(event)

    def cause(self, event: Event) -> list[str]:
        if event.cause == "drift":
            return [f"gradual drift over {count(event.span.at - event.span.after, 'measured commit')}"]
        if event.points[0].detail == EDITED:
            return ["an edited benchmark"]
        if event.cause != "commit":
            return [f"{event.cause}: ", Name(event.points[0].detail or "")]
        subject = self.changes.commits[event.span.at].subject or ""
        shortened = subject if len(subject) <= _SUBJECT_LENGTH else f"{subject[:_SUBJECT_LENGTH]}..."
        quoted = ['"', Name(shortened), '"'] if subject else []
        # Only a pair runs one suite on both sides.
        is_unsure = all(point.was_suite_edited and not point.is_paired for point in event.points)
        otherwise = [", or an edit to the suite there"] if is_unsure else []
        if self.is_one_commit(event.span):
            return [
                "the commit " if event.window == event.span else "likely the commit ",
                *quoted,
                *otherwise,
            ]
        return [
            *(["one of the commits up to ", *quoted] if quoted else ["a commit in that range"]),
            *otherwise,
        ]

    def bisect_command(self, event: Event) -> str | None:
        """It names revisions and cases, so it also runs where the database is not."""
        if event.window.after == event.window.at or event.cause == "drift":
            return None
        cases = list(dict.fromkeys(point.case.name for point in event.points))[:_CASES_A_COMMAND]
        ends = (short_hash(self.hash(at), 12) for at in event.window)
        patterns = (re.sub(r"[][\\^$*+?{}|()]", r"\\\g<0>", case).replace("'", ".") for case in cases)
        chosen = [part for pattern in patterns for part in ("--bench", f"^{pattern}$")]
        options, worst = list(self.bisect_options), event.points[0]
        if len(self.changes.environments) > 1 and "--environment" not in options:
            options += ["--environment", worst.testbed.environment]
        # The store knows which cases came from a user's file, but not where that file lies.
        if worst.case.facts.use and "--cases" not in options:
            options += ["--cases", "FILE"]
        return shlex.join(["kernelgate", "bisect", *ends, *chosen, *options])

    def overview(self) -> Text:
        changes = self.changes
        states = Counter(map(changes.state_of, changes.events))
        events = count(len(changes.events), "event")
        if states:
            events += f" ({', '.join(f'{number} {state}' for state, number in states.most_common())})"
        said = f" has {events} in {changes.series:,} series over {count(len(changes.commits), 'commit')}."
        early = f" Without pairs, a step needs {LASTING} runs at each level, and often as many nights."
        return [Name(changes.project), said, " Above 1x is worse." if states else early, *self._exclusions()]

    def _exclusions(self) -> Iterator[str]:
        if self.changes.excluded:
            left_out = count(self.changes.excluded, "change point")
            yield f" The regressions_ settings in asv.conf.json leave out {left_out}."
        for name in self.changes.unknown_commits:
            yield from (
                " regressions_first_commits names ",
                Name(name),
                ", which was not found and so has no effect.",
            )

    def table(self, title: str = "Events, newest first") -> Table[Event]:
        def row(event: Event) -> list[Text]:
            return [
                self.reference(event),
                self.state(event),
                numbers.fine_factor(event.ratio),
                case_counts(event),
                self.range(event.span),
                self.cause(event),
            ]

        headers = columns("event", "state", "geomean", "cases", "commits", "cause")
        return Table("events", title, headers, self.events, row, _EVENT_ROWS)

    def description(self, event: Event) -> Iterator[Text]:
        yield [
            "Event ",
            Name(self.changes.id_of(event)),
            f" moved {count(len(event.points), 'case')} ({case_counts(event)}) by ",
            numbers.fine_factor(event.ratio),
            " in geomean, in ",
            *self.range(event.span),
            ". Its cause: ",
            *self.cause(event),
        ]
        if given := self.changes.acknowledgement(event):
            yield [f"Acknowledged on {given.given_at:%Y-%m-%d}: ", Name(given.note or "")]
        if len({point.testbed for point in event.points}) == 1:
            yield ["It was seen on ", Name(event.points[0].testbed), "."]

    def case_table(self, event: Event, limit: int = _CASE_ROWS) -> Table[ChangePoint]:
        is_spread = len({point.testbed for point in event.points}) > 1

        def row(point: ChangePoint) -> list[Text]:
            where = Conditions(point.testbed, point.procedure) if point.procedure else point.testbed
            name = Reference(point.case.name, CaseTarget(point.case, where))
            return [
                [name, " (higher is better)" if point.direction < 0 else ""],
                Name(point.testbed) if is_spread else "",
                numbers.amount(point.value, point.case.unit),
                [
                    numbers.fine_factor(math.exp(point.size)),
                    "" if point.recovered_at is None else ", recovered",
                ],
                "pairs" if point.is_paired else "series",
            ]

        headers = columns("case", "testbed", "new_level", "ratio", "seen_in")
        return Table("cases", "Its cases, worst first", headers, event.points, row, limit)

    def event_blocks(self) -> Iterator[Block]:
        yield self.table()
        is_alone = len(self.events) == 1
        pressing = [event for event in self.events if is_alone or self.changes.state_of(event) == "open"]
        for event in sorted(pressing, key=lambda event: event.cause != "commit")[:_EVENTS_IN_FULL]:
            yield from map(Paragraph, self.description(event))
            if url := self.changes.commits[event.span.at].url:
                yield Paragraph(Name(url))
            yield self.case_table(event, _CASE_ROWS_ALONE if is_alone else _CASE_ROWS)
            if event.cause == "commit" and (command := self.bisect_command(event)):
                yield Verbatim(command, is_command=True)

    def trend_blocks(self) -> Iterator[Block]:
        for trend in self.changes.trends:
            end, level = trend.points[-1]
            yield Paragraph(
                [
                    f"Trend over {count(len(trend.points), 'paired night')}, ",
                    *self.range(Span(trend.start, end)),
                    ", on ",
                    Name(trend.testbed),
                    ": the geomean of time is ",
                    numbers.fine_ratio(level),
                    ".",
                ]
            )


def case_counts(event: Event) -> str:
    counts = {
        "worse": len(event.worse),
        "better": sum(point.size * point.direction < 0 for point in event.points),
        "changed": sum(not point.direction for point in event.points),
    }
    return ", ".join(f"{number} {word}" for word, number in counts.items() if number)


def changes_json(reports: Sequence[EventReport]) -> dict[str, Any]:
    events = [(report, event) for report in reports for event in report.events]
    return {
        "events": [_event_json(report, event) for report, event in events],
        "changes": [_point_json(report, event, point) for report, event in events for point in event.points],
        "trends": [_trend_json(report, trend) for report in reports for trend in report.changes.trends],
    }


def _event_json(report: EventReport, event: Event) -> dict[str, Any]:
    changes = report.changes
    commit, given = changes.commits[event.span.at], changes.acknowledgement(event)
    return {
        "id": changes.id_of(event),
        "project": changes.project,
        "cause": event.cause,
        "detail": event.points[0].detail,
        "state": changes.state_of(event),
        "ratio": event.ratio,
        "cases": len(event.points),
        "previous": report.hash(event.span.after),
        "commit": commit.hash,
        "subject": commit.subject,
        "url": commit.url,
        "good": report.hash(event.window.after),
        "bad": report.hash(event.window.at),
        "recovered_at": None if event.recovered_at is None else report.hash(event.recovered_at),
        "note": given and given.note,
        "bisect": report.bisect_command(event),
    }


def _point_json(report: EventReport, event: Event, point: ChangePoint) -> dict[str, Any]:
    return {
        "event": report.changes.id_of(event),
        "project": report.changes.project,
        "name": point.case.name,
        "benchmark": point.case.benchmark,
        "params": point.case.params,
        **point.testbed._asdict(),
        "previous": report.hash(point.span.after),
        "commit": report.hash(point.span.at),
        "ratio": math.exp(point.size),
        "value": point.value,
        "unit": point.case.unit,
        "worse": point.is_worse if point.direction else None,
        "cause": point.cause,
        "detail": point.detail,
        "paired": point.is_paired,
        "recovered_at": None if point.recovered_at is None else report.hash(point.recovered_at),
    }


def _trend_json(report: EventReport, trend: Trend) -> dict[str, Any]:
    return {
        "project": report.changes.project,
        **trend.testbed._asdict(),
        "start": report.hash(trend.start),
        "points": [{"commit": report.hash(at), **(ratio_json(level) or {})} for at, level in trend.points],
        "cases": [{"name": name, **(ratio_json(level) or {})} for name, level in trend.cases.items()],
    }
