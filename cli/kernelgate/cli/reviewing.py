"""Finds the events that a command asks for, reports them, and takes acknowledgements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.analysis.events import Event, Shift
from kernelgate.analysis.rules import Patterns, Rules
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.reports.changes import changes_blocks
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.terminal import search_progress
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.settings import settings_near
from kernelgate.history.changes import LEAST_CHANGE, Changes, Search, find_changes, one_event
from kernelgate.history.unpaired import Course
from kernelgate.reports.changes import Listing, changes_json
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.notices import read_notices, save_notices
from kernelgate.store.records import Run
from kernelgate.store.selection import describe_device, is_on_device, project_runs


@dataclass(frozen=True, kw_only=True)
class Wanted:
    project: str | None = None
    machine: str | None = None
    environment: str | None = None
    device: str | None = None
    bench: Patterns = ()
    variants: Sequence[str] = ()
    threshold: float | None = None

    def admits_run(self, run: Run) -> bool:
        is_there = (
            self.machine in (None, run.machine.name) and (self.environment or "") in run.environment.name
        )
        return is_there and is_on_device(run, self.device)

    def names(self, case: str, benchmark: str) -> bool:
        return not self.bench or any(each.search(case) or each.search(benchmark) for each in self.bench)

    def admits(self, shift: Shift) -> bool:
        is_named = self.names(shift.case, shift.benchmark)
        variant = shift.params.get("variant")
        return is_named and (not self.variants or variant is None or str(variant) in self.variants)


def search_history(database: Database, wanted: Wanted, rules: Rules) -> list[Changes]:
    """One for each project."""
    stored = project_runs(database, wanted.project)
    if not (runs := list(filter(wanted.admits_run, stored))):
        places = dict.fromkeys(
            ", ".join(dict.fromkeys((run.machine.name, describe_device(run), run.environment.name)))
            for run in stored
        )
        remedy = (
            f"it has runs on {'; '.join(list(places)[:10])}"
            if places
            else "`kernelgate import` or `nightly` stores some"
        )
        raise CommandError(f"{database} has no such run: {remedy}")
    search = Search(wanted.threshold or LEAST_CHANGE, rules, wanted.admits)
    with search_progress(len(runs)) as step:

        def advance(course: Course) -> None:
            for _ in course.runs:
                step("searching")

        found = [
            find_changes(database, [run for run in runs if run.project == project], search, advance)
            for project in sorted({run.project for run in runs})
        ]
    stored_cases = ((name, case.benchmark) for changes in found for name, case in changes.cases.items())
    if wanted.bench and not any(wanted.names(*each) for each in stored_cases):
        patterns = " and ".join(repr(each.pattern) for each in wanted.bench)
        raise CommandError(f"--bench {patterns} matches no stored case: `kernelgate export` lists them")
    return found


def review_changes(
    db: str, wanted: Wanted, event_id: str | None, note: str | None, only_open: bool, files: ReportFiles
) -> None:
    with reporting(StoreError, HarnessError), Database(db) as database:
        found = search_history(database, wanted, settings_near(Path.cwd()).rules)
        shown = [(each, each.open_events() if only_open else each.events) for each in found]
        if event_id is not None:
            changes, event = one_event(found, event_id)
            shown = [(_acknowledged(db, changes, event, note) if note else changes, [event])]
        listings = [Listing(changes, events) for changes, events in shown]
        report = changes_json(listings)
        blocks = [block for listing in listings for block in changes_blocks(listing)]
    files.publish(report, blocks)


def _acknowledged(db: str, changes: Changes, event: Event, note: str) -> Changes:
    with Database(db, writable=True) as database:
        save_notices(database, changes.project, changes.notices_for(event, note=note))
        return replace(changes, notices=read_notices(database, changes.project))
