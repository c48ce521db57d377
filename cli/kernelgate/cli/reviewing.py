"""Finds the events that a command asks for, reports them, and takes acknowledgements."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.analysis.events import Shift
from kernelgate.analysis.phrases import count
from kernelgate.analysis.rules import Patterns
from kernelgate.analysis.steps import LASTING
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.terminal import progress
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.settings import settings_near
from kernelgate.history.changes import LEAST_CHANGE, Changes, Search, find_changes, one_event
from kernelgate.history.unpaired import Course
from kernelgate.reports.changes import Listing, changes_json, event_blocks, trend_blocks
from kernelgate.reports.document import Block, Heading, Name, Paragraph
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.notices import read_notices, save_notices
from kernelgate.store.records import Run
from kernelgate.store.selection import describe_device, is_on_device, project_runs

_RUNS_WORTH_A_BAR = 500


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

    def admits(self, shift: Shift) -> bool:
        is_named = not self.bench or any(
            each.search(shift.case) or each.search(shift.benchmark) for each in self.bench
        )
        variant = shift.params.get("variant")
        return is_named and (not self.variants or variant is None or str(variant) in self.variants)


def search_history(database: Database, wanted: Wanted) -> list[Changes]:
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
    search = Search(wanted.threshold or LEAST_CHANGE, settings_near(Path.cwd()).rules, wanted.admits)
    with progress(len(runs), is_shown=len(runs) > _RUNS_WORTH_A_BAR) as step:

        def advance(course: Course) -> None:
            for _ in course.runs:
                step("searching")

        return [
            find_changes(database, [run for run in runs if run.project == project], search, advance)
            for project in sorted({run.project for run in runs})
        ]


def review_changes(
    db: str, wanted: Wanted, event_id: str | None, note: str | None, only_open: bool, files: ReportFiles
) -> None:
    with reporting(StoreError, HarnessError):
        with Database(db) as database:
            found = search_history(database, wanted)
        listings = [Listing(each, each.open_events() if only_open else list(each.events)) for each in found]
        if event_id is not None:
            changes, event = one_event(found, event_id)
            if note:
                with Database(db, writable=True) as database:
                    save_notices(database, changes.project, changes.notices_for(event, note=note))
                    changes = replace(changes, notices=read_notices(database, changes.project))
            listings = [Listing(changes, [event])]
    blocks = [block for listing in listings for block in _blocks(listing)]
    files.publish(changes_json(listings), blocks)


def _blocks(listing: Listing) -> Iterator[Block]:
    changes = listing.changes
    states = Counter(map(changes.state_of, changes.events))
    yield Heading(f"Changes: {count(states['open'], 'open event')}")
    counts = ", ".join(f"{number} {state}" for state, number in states.most_common())
    yield Paragraph(
        [
            Name(changes.project),
            f" has {count(len(changes.events), 'event')}" + f" ({counts})" * bool(counts),
            f" in {changes.series} series over {count(len(changes.commits), 'commit')}. Above 1x is worse.",
            f" Without pairs, a step needs {LASTING} runs at each level, and often as many nights."
            * (not changes.events),
        ]
    )
    if changes.events and not any(commit.generation for commit in changes.commits):
        yield Paragraph(
            [
                "Commits are in the order of their dates: ",
                Name("kernelgate import --repo"),
                " gives them git's.",
            ]
        )
    yield from event_blocks(listing)
    yield from trend_blocks(listing)
