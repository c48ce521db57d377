"""Finds the events that a command asks for, reports them, and takes acknowledgements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.analysis.estimates import LEAST_CHANGE
from kernelgate.analysis.events import Event
from kernelgate.analysis.rules import Patterns, Rules, Scope
from kernelgate.analysis.variant_patterns import UnknownVariantError, require_matches, variants_of
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.terminal import search_progress
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.exclusions import exclusions_near
from kernelgate.harness.settings import settings_near
from kernelgate.history.changes import Changes, Search, find_changes, one_event
from kernelgate.history.exclusions import Exclusions
from kernelgate.history.failures import find_failures
from kernelgate.history.health import Health, assess_health
from kernelgate.history.results import ProjectResults, by_project
from kernelgate.history.series import SeriesSet
from kernelgate.reports.changes import EventReport, changes_json
from kernelgate.reports.document import Block, Heading, Name, Paragraph
from kernelgate.reports.health import health_headline, health_json, health_tables
from kernelgate.store.acknowledgements import read_acknowledgements, save_acknowledgements
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.records import Run
from kernelgate.store.selection import describe_testbed, is_on_device, project_runs
from kernelgate.store.stamps import project_names
from kernelgate.wording import count

_MOST_NAMED_TESTBEDS = 10


@dataclass(frozen=True, kw_only=True)
class HistoryFilter:
    """The options that choose the runs and cases to search."""

    project: str | None = None
    machine: str | None = None
    environment: str | None = None
    device: str | None = None
    bench: Patterns = ()
    variants: Sequence[str] = ()
    threshold: float | None = None

    def admits(self, run: Run) -> bool:
        is_there = (
            self.machine in (None, run.machine.name) and (self.environment or "") in run.environment.name
        )
        return is_there and is_on_device(run, self.device)

    @property
    def is_partial(self) -> bool:
        """Whether it may leave out some of a project."""
        return any((self.machine, self.environment, self.device, self.bench, self.variants, self.threshold))

    def scope(self, results: ProjectResults) -> Scope:
        return Scope(bench=self.bench, variants=tuple(self.variants)).among(results.reader.cases.values())


def search_history(
    database: Database, wanted: HistoryFilter, rules: Rules, exclusions: Exclusions
) -> list[tuple[ProjectResults, Changes]]:
    """One for each project."""
    stored = project_runs(database, wanted.project)
    if not (runs := list(filter(wanted.admits, stored))):
        testbeds = "; ".join(list(dict.fromkeys(map(describe_testbed, stored)))[:_MOST_NAMED_TESTBEDS])
        remedy = f"it has runs on {testbeds}" if stored else "`kernelgate import` or `nightly` stores some"
        raise CommandError(f"{database} has no such run: {remedy}")
    projects = sorted(by_project(database, runs), key=lambda each: each.project)
    cases = [case for each in projects for case in each.reader.cases.values()]
    if wanted.bench and not any(map(Scope(bench=wanted.bench).holds, cases)):
        patterns = " and ".join(repr(each.pattern) for each in wanted.bench)
        raise CommandError(f"--bench {patterns} matches no stored case: `kernelgate export` lists them")
    with reporting(UnknownVariantError):
        known = variants_of(cases)
        require_matches(wanted.variants, known, known)
    names = project_names(database)

    def search(results: ProjectResults) -> Search:
        own = exclusions.for_project(results.project, names)
        if least := wanted.threshold:  # The option is a floor under the project's thresholds.
            own = replace(
                own, thresholds=tuple((pattern, max(each, least)) for pattern, each in own.thresholds)
            )
        return Search(least or LEAST_CHANGE, rules, wanted.scope(results).holds, own)

    with search_progress(len(runs)) as step:

        def advance(together: SeriesSet) -> None:
            for _ in together.runs:
                step("searching")

        return [(each, find_changes(each, search(each), advance)) for each in projects]


def review_changes(
    db: str,
    wanted: HistoryFilter,
    event_id: str | None,
    note: str | None,
    only_open: bool,
    files: ReportFiles,
    config: Path | None,
) -> None:
    with reporting(StoreError, HarnessError), Database(db) as database:
        found = search_history(
            database,
            wanted,
            settings_near(config.resolve().parent if config else Path.cwd()).rules,
            exclusions_near(Path.cwd(), config),
        )
        reports = [EventReport(each, each.open_events() if only_open else each.events) for _, each in found]
        if event_id is not None:
            changes, event = one_event([each for _, each in found], event_id)
            reports = [EventReport(_acknowledged(db, changes, event, note) if note else changes, [event])]
        projects = {results.project: results for results, _ in found}
        healths = [_health(projects[each.changes.project], each.changes, wanted) for each in reports]
    blocks = [
        block
        for each in zip(reports, healths, strict=True)
        for block in _blocks(*each, is_whole=event_id is None)
    ]
    files.publish({**changes_json(reports), "health": list(map(health_json, healths))}, blocks)


def _health(results: ProjectResults, changes: Changes, wanted: HistoryFilter) -> Health:
    scope = wanted.scope(results)
    failures = (
        each
        for each in find_failures(results)
        if each.measurement.stands_for_code or scope.holds(each.measurement)
    )
    return replace(assess_health(results, changes, list(failures)), is_partial=wanted.is_partial)


def _blocks(report: EventReport, health: Health, *, is_whole: bool) -> Iterator[Block]:
    yield Heading(f"Changes: {count(len(health.regressions), 'open event')}")
    yield Paragraph(health_headline(health))
    yield Paragraph(report.overview())
    if report.changes.events and not any(commit.generation for commit in report.changes.commits):
        yield Paragraph(
            [
                "Commits are in the order of their dates: ",
                Name("kernelgate import --repo"),
                " gives them git's.",
            ]
        )
    if is_whole:
        yield from health_tables(health)
    yield from report.event_blocks()
    yield from report.trend_blocks()


def _acknowledged(db: str, changes: Changes, event: Event, note: str) -> Changes:
    with Database(db, writable=True) as database:
        save_acknowledgements(database, changes.project, changes.acknowledging(event, note=note))
        return replace(changes, acknowledgements=read_acknowledgements(database, changes.project))
