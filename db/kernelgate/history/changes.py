"""A project's events and trends, with who has seen which."""

import math
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from kernelgate.analysis.cases import name_of
from kernelgate.analysis.events import Event, Shift, Span, group_shifts
from kernelgate.analysis.rules import Rules
from kernelgate.history.pairs import Trend, link_shifts, read_links, trends
from kernelgate.history.reconciling import narrowed, reconcile
from kernelgate.history.unpaired import Course, course_shifts, courses
from kernelgate.store.commits import in_order, read_commits, short_hash
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.history import HistoryReader
from kernelgate.store.notices import read_notices
from kernelgate.store.records import Commit, Measurement, Notice, Run

State = Literal["open", "acknowledged", "recovered", "improvement", "changed"]

LEAST_CHANGE = 0.01
"""Where code and data lie in memory moves times by this much."""

_SHORTEST_ID = 4


@dataclass(frozen=True)
class Search:
    least: float = LEAST_CHANGE
    rules: Rules = field(default_factory=Rules)
    """For the directions of tracked metrics."""
    admits: Callable[[Shift], bool] | None = None
    """Applied once the steps are found, since every series helps to tell the machine's mood."""


@dataclass(frozen=True)
class Changes:
    project: str
    commits: Sequence[Commit]
    """Oldest first. Spans count in these."""
    events: Sequence[Event]
    trends: Sequence[Trend]
    notices: Sequence[Notice]
    series: int
    """How many were searched."""
    cases: Mapping[str, Measurement]
    """All that the project has stored, by name, without their outcomes."""
    environments: Collection[str]
    """Those of the runs that were searched."""

    def id_of(self, event: Event) -> str:
        return short(self.commits[event.span.at].hash) + _id_suffix(event)

    def matching(self, text: str) -> list[Event]:
        """By an id, or by any longer or shorter start of the hash in one."""
        wanted = text.strip().lower()

        def is_named(event: Event) -> bool:
            suffix = _id_suffix(event)
            start = wanted.removesuffix(suffix)
            is_start = len(start) >= _SHORTEST_ID and self.commits[event.span.at].hash.lower().startswith(
                start
            )
            return is_start and wanted.endswith(suffix)

        exact = [event for event in self.events if self.id_of(event).lower() == wanted]
        return exact or list(filter(is_named, self.events))

    def acknowledgement(self, event: Event) -> Notice | None:
        given = self._covering(event, None)
        return given[-1] if given else None

    def was_reported(self, event: Event, by: str) -> bool:
        return bool(self._covering(event, by))

    def state_of(self, event: Event) -> State:
        if event.recovered_at is not None:
            return "recovered"
        if self.acknowledgement(event):
            return "acknowledged"
        if event.worse:
            return "open"
        return "improvement" if any(shift.direction for shift in event.shifts) else "changed"

    def open_events(self) -> list[Event]:
        return [event for event in self.events if self.state_of(event) == "open"]

    def notices_for(
        self, event: Event, *, reported_by: str | None = None, note: str | None = None
    ) -> list[Notice]:
        """The likeliest range has its own, since it may outlive the widest when the branch is rewritten."""
        return [
            Notice(
                uid=uuid.uuid4().hex, cause=event.cause, after_commit=self.commits[after].hash,
                at_commit=self.commits[at].hash, cases=frozenset(map(_signed, event.shifts)),
                reported_by=reported_by, note=note, given_at=datetime.now(UTC).replace(tzinfo=None),
            )
            for after, at in {event.span, event.window}
        ]  # fmt: skip

    def _covering(self, event: Event, by: str | None) -> list[Notice]:
        """A notice holds for a range, since more results may move an event; but not for new cases."""
        near = [
            each for each, span in self._noticed if each.cause == event.cause and span.overlaps(event.span)
        ]
        if not near:
            return []
        cases = set(map(_signed, event.shifts))
        given = [each for each in near if each.reported_by in (by, None) and each.cases & cases]
        seen = {name for each in given for name in each.cases}
        return given if event.is_mostly(lambda shift: _signed(shift) in seen) else []

    @cached_property
    def _noticed(self) -> list[tuple[Notice, Span]]:
        order = {commit.hash: at for at, commit in enumerate(self.commits)}
        kept = [each for each in self.notices if {each.after_commit, each.at_commit} <= order.keys()]
        return [(each, Span(order[each.after_commit], order[each.at_commit])) for each in kept]


def _id_suffix(event: Event) -> str:
    return f"-{event.cause}" * (event.cause != "commit")


def _signed(shift: Shift) -> str:
    return ("+" if shift.size > 0 else "-") + shift.case


def short(commit: str) -> str:
    return short_hash(commit, 8)


def find_changes(
    database: Database,
    runs: Sequence[Run],
    search: Search,
    on_course: Callable[[Course], None] = lambda course: None,
) -> Changes:
    """`runs` are one project's, newest first."""
    project, least = runs[0].project, math.log1p(search.least)
    notices = read_notices(database, project)
    commits = [each for each in in_order(read_commits(database, project), runs) if not each.is_dropped]
    order = {commit.hash: at for at, commit in enumerate(commits)}
    runs = [run for run in runs if run.commit in order]
    links = read_links(database, runs, order)
    paired = [shift for link in links for shift in link_shifts(link, least)]
    unpaired: list[Shift] = []
    series = {(link.place, name) for link in links for name in link.cases}
    reader = HistoryReader(database, project)
    for course in courses(reader, runs, order):
        unpaired += course_shifts(course, search.rules, least)
        series.update((course.place, name) for name in course.tracks)
        for at, shift in enumerate(paired):
            if shift.place == course.place and shift.case in course.tracks:
                paired[at] = narrowed(shift, course.tracks[shift.case])
        on_course(course)
    events = group_shifts(list(filter(search.admits, reconcile(unpaired, paired, links, least))))
    cases = {name_of(case): case for case in reader.cases.values()}
    environments = {run.environment.name for run in runs}
    return Changes(project, commits, events, list(trends(links)), notices, len(series), cases, environments)


def one_event(found: Sequence[Changes], text: str) -> tuple[Changes, Event]:
    matching = [(changes, event) for changes in found for event in changes.matching(text)]
    if not matching:
        raise StoreError(f"there is no event {text!r}: `kernelgate changes` lists their ids")
    if len(matching) > 1:
        named = ", ".join(f"{changes.id_of(event)} of {changes.project}" for changes, event in matching[:5])
        raise StoreError(f"{text!r} could be {named}: give more of it, or --project")
    return matching[0]
