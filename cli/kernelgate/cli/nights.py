"""Runs a nightly for the command line: the measuring, asv's folder, and the report of what is new."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kernelgate.cli import own_cases, spelling
from kernelgate.cli.errors import EXIT_INTERRUPTED, CommandError, interrupt_on_signals, reporting
from kernelgate.cli.gating import spent_on
from kernelgate.cli.hosting import Terminal
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.reports.nights import night_blocks, night_json
from kernelgate.cli.terminal import say
from kernelgate.harness.asv_results import update_results
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.host import Setup
from kernelgate.harness.nightly import Night, Nightly, Pair, sole_nightly
from kernelgate.harness.workshop import Workshop
from kernelgate.history.causes import differences, settings_of
from kernelgate.history.changes import Search, find_changes
from kernelgate.reports.changes import Listing
from kernelgate.reports.comparison import Comparison, comparison_json
from kernelgate.reports.document import Name, Text
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.notices import save_notices
from kernelgate.store.queries import list_runs
from kernelgate.store.records import Run


class NightPlan(NamedTuple):
    branch: str | None
    since: str | None
    budget: float
    retry: bool


def run_night(setup: Setup, plan: NightPlan, db: str, asked: ReportFiles) -> int:
    interrupt_on_signals()
    if setup.machine and ("/" in setup.machine or setup.machine.startswith(".")):
        raise CommandError("--machine names a folder of asv's results: give one with no / and no leading dot")
    with reporting(StoreError, HarnessError):
        shard = f"-{setup.shard.number}-of-{setup.shard.total}" if setup.shard else ""
        files = asked.or_beside(db, f"nightly{shard}")
        with files.reporting_errors("status"):
            own_cases.check(setup.cases)
            workshop = Workshop(setup, Terminal())
            with Database(db, writable=True) as database, sole_nightly(workshop) as is_alone:
                if not is_alone:
                    say("This nightly is already running, and is left to finish.")
                    return 0
                night = _night(workshop, database, plan, files)
    say(f"Stored in {database}. Reports: {files.json} and {files.markdown}.")
    return EXIT_INTERRUPTED if night.interrupted else 0


def _night(workshop: Workshop, database: Database, plan: NightPlan, files: ReportFiles) -> Night:
    nightly = Nightly(workshop, database, plan.budget, lambda pair: _gate_json(pair, workshop.setup))
    night = nightly.run(plan.branch, plan.since, retry=plan.retry)
    own, project = nightly.own_runs(), workshop.project
    facts = project.environment_facts(workshop.builder.environment)
    notes: list[Text] = [
        *_changed_settings(night, own),
        *(
            ["Warning: asv's results were not updated at ", Name(fault), "."]
            for fault in update_results(project.results, database, own, facts, night.index)
        ),
    ]
    here = workshop.project_name, workshop.machine.name
    runs = [run for run in list_runs(database) if (run.project, run.machine.name) == here]
    listing, reporter = None, f"{workshop.machine.name} {workshop.setup.shard or ''}".strip()
    if runs:
        changes = find_changes(database, runs, Search(rules=workshop.terms.settings.rules))
        new = [event for event in changes.events if not changes.was_reported(event, reporter)]
        listing = Listing(changes, new, spelling.place_flags(workshop.setup))
    files.publish(night_json(night, listing, notes), night_blocks(night, listing, notes))
    if listing:
        seen = [each for event in new for each in changes.notices_for(event, reported_by=reporter)]
        save_notices(database, workshop.project_name, seen)
    return night


def _gate_json(pair: Pair, setup: Setup) -> dict[str, Any]:
    duel, ends = pair.duel, (pair.base.commit[:12], pair.head.commit[:12])
    command = shlex.join(["kernelgate", "gate", *ends, *spelling.setup_flags(setup)])
    spent = spent_on(duel, interrupted=False)
    return comparison_json(Comparison(pair.judgement, duel.rules, pair.base, pair.head, command, spent=spent))


def _changed_settings(night: Night, own: Sequence[Run]) -> Iterator[Text]:
    """Between the previous tip's own night and this one."""
    if not (pair := night.pair):
        return
    earlier = (
        run
        for run in own
        if (run.kind, run.commit, run.shard) == ("nightly", pair.base.commit, pair.base.shard)
    )
    if before := next(earlier, None):
        now = settings_of(pair.base)
        for cause, then in settings_of(before).items():
            if changed := differences(then, now[cause]):
                yield [
                    f"The {cause} has changed since the previous night: ",
                    Name(changed),
                    ". Pairs are not affected.",
                ]
