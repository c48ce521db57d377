"""A project's events and trends, with who has seen which."""

import hashlib
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from kernelgate.analysis.estimates import LEAST_CHANGE
from kernelgate.analysis.events import ChangePoint, Event, Span, group_into_events
from kernelgate.analysis.rules import Rules
from kernelgate.history.doubts import Doubt, doubts_of_pairs, doubts_of_runs, is_borne_out
from kernelgate.history.exclusions import Exclusions, Sieve
from kernelgate.history.failures import active_testbeds
from kernelgate.history.narrowing import narrowed
from kernelgate.history.pairs import Trend, paired_points, read_pairs, trends
from kernelgate.history.reconciling import reconcile
from kernelgate.history.results import ProjectResults
from kernelgate.history.series import SeriesSet, change_points, series_sets
from kernelgate.store.acknowledgements import read_acknowledgements
from kernelgate.store.commits import short_hash
from kernelgate.store.errors import StoreError
from kernelgate.store.records import Acknowledgement, Commit, Measurement, RunKind

State = Literal["open", "acknowledged", "recovered", "improvement", "changed"]

_SHORTEST_ID = 4
_SEEN_SHARE = 2 / 3


@dataclass(frozen=True)
class Search:
    """What to look for in a history."""

    least: float = LEAST_CHANGE
    rules: Rules = field(default_factory=Rules)
    admits: Callable[[Measurement], bool] = lambda case: True
    """Applied once the steps are found, since every series helps to tell the common-mode noise."""
    exclusions: Exclusions = Exclusions()  # noqa: RUF009 - it is frozen


@dataclass(frozen=True)
class Changes:
    """What a search of one project's history found."""

    project: str
    commits: Sequence[Commit]
    """Oldest first, less those that have left the branch. Spans count in these."""
    events: Sequence[Event]
    trends: Sequence[Trend]
    doubts: Sequence[Doubt]
    acknowledgements: Sequence[Acknowledgement]
    series: int
    """How many were searched."""
    environments: Collection[str]
    """Those of the runs that were searched."""
    excluded: int = 0
    """How many change points the search's exclusions left out."""
    unknown_commits: Sequence[str] = ()
    """Those that the exclusions name, and that could not be found."""

    def id_of(self, event: Event) -> str:
        return short_hash(self.commits[event.span.at].hash) + _id_suffix(event)

    def matching(self, text: str) -> list[Event]:
        """By an id, or any start of its hash. The id that an event had before it was narrowed will do."""
        wanted = text.strip().lower()
        if exact := [event for event in self.events if self.id_of(event).lower() == wanted]:
            return exact

        def names(event: Event, commits: Sequence[Commit]) -> bool:
            start = wanted.removesuffix(suffix := _id_suffix(event))
            is_id = len(start) >= _SHORTEST_ID and wanted.endswith(suffix)
            return is_id and any(commit.hash.lower().startswith(start) for commit in commits)

        def former_ends(event: Event) -> list[Commit]:
            seen = [self.commits[span.at] for _, span in self._near(event)]
            return [*self.commits[event.window.start + 1 : event.window.at + 1], *seen]

        current = [event for event in self.events if names(event, [self.commits[event.span.at]])]
        return current or [event for event in self.events if names(event, former_ends(event))]

    def acknowledgement(self, event: Event) -> Acknowledgement | None:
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
        return "improvement" if any(point.direction for point in event.points) else "changed"

    def open_events(self) -> list[Event]:
        return [event for event in self.events if self.state_of(event) == "open"]

    def acknowledging(
        self, event: Event, *, reported_by: str | None = None, note: str | None = None
    ) -> list[Acknowledgement]:
        """The records to store. A request that is sent twice gives the same uids, and so is stored once.

        The likeliest range has a record of its own, since it may outlive the widest in a rewritten branch.
        """
        standing = self.acknowledgement(event)
        if note is not None and standing and standing.note == note:
            return []
        cases, now = frozenset(map(_signed, event.points)), datetime.now(UTC).replace(tzinfo=None)
        request = (self.project, event.cause, sorted(cases), reported_by, note, standing and standing.uid)
        ranges = {
            (self.commits[after].hash, self.commits[at].hash) for after, at in (event.span, event.window)
        }
        return [
            Acknowledgement(
                uid=hashlib.sha256(ascii((request, after, at)).encode()).hexdigest()[:32],
                cause=event.cause,
                after_commit=after,
                at_commit=at,
                cases=cases,
                reported_by=reported_by,
                note=note,
                given_at=now,
            )
            for after, at in ranges
        ]

    def _near(self, event: Event) -> list[tuple[Acknowledgement, Span]]:
        """Those of some of its cases, in a range that meets its own: more results may move an event."""
        near = [
            (each, span)
            for each, span in self._ranges
            if each.cause == event.cause and span.overlaps(event.span)
        ]
        cases = set(map(_signed, event.points)) if near else set()
        return [(each, span) for each, span in near if each.cases & cases]

    def _covering(self, event: Event, by: str | None) -> list[Acknowledgement]:
        """Empty if the event has gained cases since, or is a drift that has gone on much further."""
        least_end = event.span.after + _SEEN_SHARE * (event.span.at - event.span.after)
        given = [
            each
            for each, span in self._near(event)
            if each.reported_by in (by, None) and (event.cause != "drift" or span.at >= least_end)
        ]
        seen = {name for each in given for name in each.cases}
        return given if given and event.is_mostly(lambda point: _signed(point) in seen) else []

    @cached_property
    def _ranges(self) -> list[tuple[Acknowledgement, Span]]:
        order = {commit.hash: at for at, commit in enumerate(self.commits)}
        kept = [each for each in self.acknowledgements if {each.after_commit, each.at_commit} <= order.keys()]
        return [(each, Span(order[each.after_commit], order[each.at_commit])) for each in kept]


def _id_suffix(event: Event) -> str:
    return "" if event.cause == "commit" else f"-{event.cause}"


def _signed(point: ChangePoint) -> str:
    return ("+" if point.size > 0 else "-") + point.case.name


def find_changes(
    results: ProjectResults, search: Search, on_series: Callable[[SeriesSet], None] = lambda together: None
) -> Changes:
    commits = [each for each in results.commits.values() if not each.is_dropped]
    order = {commit.hash: at for at, commit in enumerate(commits)}
    runs = [run for run in results.stored if run.commit in order]
    sieve = Sieve(search.exclusions, commits, runs, search.least)
    least = sieve.least_size
    cases = {case.name: case for _, case in sorted(results.reader.cases.items())}
    pairs = read_pairs(results, order)
    paired = [point for pair in pairs for point in paired_points(pair, cases, least)]
    steps = [[point] for point in paired]
    doubts, jumps = list(doubts_of_pairs(pairs, cases, search.rules)), list[Doubt]()
    recent = {run.uid for own in active_testbeds(results).values() for run in results.parts(own)}
    unpaired, drifts = list[ChangePoint](), list[ChangePoint]()
    searched = {(pair.testbed, name) for pair in pairs for name in pair.cases}
    for together in series_sets(results.reader, runs, order):
        testbed, series = together.conditions.testbed, together.series
        for point in change_points(together, search.rules, least):
            (drifts if point.cause == "drift" else unpaired).append(point)
        searched.update((testbed, name) for name in series)
        for at, point in enumerate(paired):
            if point.testbed == testbed and point.case.name in series and steps[at] == [point]:
                steps[at] = narrowed(point, series[point.case.name])
        if together.conditions.procedure.kind is RunKind.NIGHTLY:
            doubts = [
                each
                if not each.is_past_threshold or each.testbed != testbed or is_borne_out(each, series)
                else replace(each, is_past_threshold=False)
                for each in doubts
            ]
        jumps += doubts_of_runs(together, pairs, recent, search.rules)
        on_series(together)
    points = [each for each in reconcile(unpaired, steps, pairs, least) if search.admits(each.case)]
    found = group_into_events([*points, *(each for each in drifts if search.admits(each.case))])
    # Sifted last, since a change that is too small to report may still undo another.
    events, usual = sieve.sifted(found), math.log1p(search.least)
    before, after = (
        sum(abs(point.size) >= usual for event in own for point in event.points) for own in (found, events)
    )
    doubts = [
        each
        for each in (*doubts, *jumps)
        if each.level != "case" or sieve.admits(each.name, each.span, _most_size(each))
    ]
    return Changes(
        project=results.project,
        commits=commits,
        events=events,
        trends=list(trends(pairs)),
        doubts=_standing(doubts, points, lambda name: name not in cases or search.admits(cases[name])),
        acknowledgements=read_acknowledgements(results.database, results.project),
        series=len(searched),
        environments={run.environment.name for run in runs},
        excluded=before - after,
        unknown_commits=sieve.unknown_commits,
    )


def _most_size(doubt: Doubt) -> float:
    """The logarithm of a suspect's ratio. Any other doubt may be as large as its interval allows."""
    if doubt.ratio is None:
        return math.inf
    return math.log(doubt.ratio.ratio if doubt.is_suspect else doubt.ratio.high)


def _standing(
    doubts: Sequence[Doubt], points: Sequence[ChangePoint], admits: Callable[[str], bool]
) -> list[Doubt]:
    """Less those that an event has settled. The worst suspects come first."""
    windows: dict[object, list[Span]] = {}
    for point in points:
        windows.setdefault((point.testbed, point.case.name), []).append(point.window)
    kept = []
    for each in doubts:
        # An event in one of its cases does not settle the last pair's suite or geomean.
        settling = [each.name] if each.is_latest else each.directions
        known = (window for name in settling for window in windows.get((each.testbed, name), ()))
        is_settled = any(window.overlaps(each.span) for window in known)
        if (each.is_past_threshold or each.is_latest) and admits(each.name) and not is_settled:
            kept.append(each)
            if each.is_suspect:  # A pair and the runs may both suspect it.
                windows.setdefault((each.testbed, each.name), []).append(each.span)
    return sorted(kept, key=lambda each: (not each.is_suspect, -each.ratio.ratio if each.ratio else 0))


def one_event(found: Sequence[Changes], text: str) -> tuple[Changes, Event]:
    matching = [(changes, event) for changes in found for event in changes.matching(text)]
    if not matching:
        raise StoreError(f"there is no event {text!r}: `kernelgate changes` lists their ids")
    if len(matching) > 1:
        named = ", ".join(f"{changes.id_of(event)} of {changes.project}" for changes, event in matching[:5])
        raise StoreError(f"{text!r} could be {named}: give more of it, or --project")
    return matching[0]
