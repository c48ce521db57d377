"""A project's events and trends, with who has seen which."""

import math
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from kernelgate.analysis.events import Event, Shift, Span, group_shifts
from kernelgate.analysis.rules import Rules
from kernelgate.history.pairs import Trend, link_shifts, read_links, trends
from kernelgate.history.reconciling import narrowed, reconcile
from kernelgate.history.unpaired import course_shifts, courses
from kernelgate.store.commits import in_order, read_commits
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.history import HistoryReader
from kernelgate.store.notices import read_notices
from kernelgate.store.records import Commit, Notice, Run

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

    def id_of(self, event: Event) -> str:
        return short(self.commits[event.span.at].hash) + f"-{event.cause}" * (event.cause != "commit")

    def matching(self, text: str) -> list[Event]:
        """By an id, or by any longer or shorter start of the hash in one."""
        wanted = text.strip().lower()

        def is_named(event: Event) -> bool:
            suffix = f"-{event.cause}" * (event.cause != "commit")
            start = wanted.removesuffix(suffix)
            is_start = len(start) >= _SHORTEST_ID and self.commits[event.span.at].hash.lower().startswith(
                start
            )
            return is_start and wanted.endswith(suffix)

        exact = [event for event in self.events if self.id_of(event).lower() == wanted]
        return exact or list(filter(is_named, self.events))

    def acknowledgement(self, event: Event) -> Notice | None:
        return next((each for each in reversed(self._notices_of(event)) if not each.reported_by), None)

    def was_reported(self, event: Event, by: str) -> bool:
        return any(each.reported_by in (by, None) for each in self._notices_of(event))

    def state_of(self, event: Event) -> State:
        if event.recovered_at is not None:
            return "recovered"
        if self.acknowledgement(event):
            return "acknowledged"
        if event.worse:
            return "open"
        return "improvement" if any(shift.direction for shift in event.shifts) else "changed"

    def notice(self, event: Event, *, reported_by: str | None = None, note: str | None = None) -> Notice:
        return Notice(
            uid=uuid.uuid4().hex, cause=event.cause, after_commit=self.commits[event.window.after].hash,
            at_commit=self.commits[event.window.at].hash, reported_by=reported_by, note=note,
            given_at=datetime.now(UTC).replace(tzinfo=None),
        )  # fmt: skip

    def _notices_of(self, event: Event) -> list[Notice]:
        """A notice holds for a range, since more results may move an event within it."""
        return [
            each for each, span in self._noticed if each.cause == event.cause and span.overlaps(event.span)
        ]

    @cached_property
    def _noticed(self) -> list[tuple[Notice, Span]]:
        order = {commit.hash: at for at, commit in enumerate(self.commits)}
        return [(each, Span(order[each.after_commit], order[each.at_commit])) for each in self.notices]


def short(commit: str) -> str:
    return commit[:8] if re.fullmatch("[0-9a-fA-F]{12,}", commit) else commit


def find_changes(
    database: Database,
    runs: Sequence[Run],
    search: Search,
    on_course: Callable[[int], None] = lambda runs: None,
) -> Changes:
    """`runs` are one project's, newest first."""
    project, least = runs[0].project, math.log1p(search.least)
    notices = read_notices(database, project)  # Before the commits, so that all of theirs are among those.
    commits = in_order(read_commits(database, project), runs)
    order = {commit.hash: at for at, commit in enumerate(commits)}
    links = read_links(database, runs, order)
    paired = [shift for link in links for shift in link_shifts(link, least)]
    unpaired: list[Shift] = []
    series = {(link.place, name) for link in links for name in link.cases}
    for course in courses(HistoryReader(database, project), runs, order):
        unpaired += course_shifts(course, search.rules, least)
        series.update((course.place, name) for name in course.tracks)
        for at, shift in enumerate(paired):
            if shift.place == course.place and shift.case in course.tracks:
                paired[at] = narrowed(shift, course.tracks[shift.case])
        on_course(len(course.runs))
    events = group_shifts(list(filter(search.admits, reconcile(unpaired, paired, links, least))))
    return Changes(project, commits, events, list(trends(links)), notices, len(series))


def one_event(found: Sequence[Changes], text: str) -> tuple[Changes, Event]:
    matching = [(changes, event) for changes in found for event in changes.matching(text)]
    if not matching:
        raise StoreError(f"there is no event {text!r}: `kernelgate changes` lists their ids")
    if len(matching) > 1:
        named = ", ".join(f"{changes.id_of(event)} of {changes.project}" for changes, event in matching[:5])
        raise StoreError(f"{text!r} could be {named}: give more of it, or --project")
    return matching[0]
