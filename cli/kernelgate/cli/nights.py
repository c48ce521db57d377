"""Runs a nightly for the command line: the measuring, asv's folder, and the report of what is new."""

import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kernelgate.cli import own_cases, spelling
from kernelgate.cli.errors import EXIT_INTERRUPTED, CommandError, interrupt_on_signals, reporting
from kernelgate.cli.gating import record_of, spent_on
from kernelgate.cli.hosting import Terminal
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.reports.gate_notes import omission_note
from kernelgate.cli.reports.nights import night_blocks, night_json
from kernelgate.cli.terminal import say
from kernelgate.harness.builds.session import BuildSession, open_sessions
from kernelgate.harness.errors import HarnessError, NoCasesError
from kernelgate.harness.exclusions import exclusions_of
from kernelgate.harness.host import Setup
from kernelgate.harness.workflows.gate import GateRecord
from kernelgate.harness.workflows.nightly import Night, Nightly, Pair, previous_tip, sole_nightly
from kernelgate.history.causes import changed_details
from kernelgate.history.changes import Search, find_changes
from kernelgate.history.results import ProjectResults
from kernelgate.reports.changes import EventReport
from kernelgate.reports.comparisons.report import Comparison
from kernelgate.reports.document import Name, Text, few_names
from kernelgate.store.acknowledgements import save_acknowledgements
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.queries import list_runs
from kernelgate.store.records import Run, RunKind


class NightPlan(NamedTuple):
    """The options that are the nightly's own."""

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
            own_cases.check(setup.cases, setup.plugins)
            sessions = open_sessions(setup, Terminal())
            with Database(db, writable=True) as database, sole_nightly(sessions) as is_alone:
                if not is_alone:
                    say("This nightly is already running, and is left to finish.")
                    return 0
                nights = _nights(sessions, database, plan, files)
    say(f"Stored in {database}. Reports: {files}.")
    return EXIT_INTERRUPTED if nights[-1].interrupted else 0


def _nights(
    sessions: Sequence[BuildSession], database: Database, plan: NightPlan, files: ReportFiles
) -> list[Night]:
    """The environments share the budget, and each hands on what it leaves."""
    deadline, nights, notes = time.monotonic() + plan.budget, [], list[Text]()
    exclusions = exclusions_of(sessions[0].project, sessions[0].repository)
    anchor = previous_tip(sessions[0], database, plan.branch) if len(sessions) > 1 else None
    for at, session in enumerate(sessions):
        budget = max(deadline - time.monotonic(), plan.budget / len(sessions)) / (len(sessions) - at)
        nightly = Nightly(session, database, budget, lambda pair: _record(pair, sessions))
        try:
            nights.append(night := nightly.run(plan.branch, plan.since, anchor, retry=plan.retry))
        except NoCasesError as error:
            if not nights and session is sessions[-1]:
                raise
            notes.append(omission_note([session.builder.environment], error))
            continue
        own = nightly.own_runs()
        notes += _changed_details(night, own)
        for fault in session.project.publish(database, own, night.index):
            notes.append(["Warning: the project's own results were not updated at ", Name(fault), "."])
        if night.interrupted:
            break
    if unmeasured := session.project.unmeasured(is_built=True):
        notes.append(["Not measured, of the matrix: ", *few_names(unmeasured), "."])
    here = session.project_name, session.machine.name
    runs = [run for run in list_runs(database) if (run.project, run.machine.name) == here]
    report, reporter = None, f"{session.machine.name} {session.setup.shard or ''}".strip()
    if runs:
        changes = find_changes(
            ProjectResults(database, runs),
            Search(rules=session.configuration.settings.rules, exclusions=exclusions),
        )
        new = [event for event in changes.events if not changes.was_reported(event, reporter)]
        report = EventReport(changes, new, spelling.suite_flags(session.setup))
    files.publish(night_json(nights, report, notes), night_blocks(nights, report, notes))
    if report:
        seen = [each for event in new for each in changes.acknowledging(event, reported_by=reporter)]
        save_acknowledgements(database, session.project_name, seen)
    return nights


def _record(pair: Pair, sessions: Sequence[BuildSession]) -> GateRecord:
    setup, ends = sessions[0].setup, (pair.base.commit[:12], pair.head.commit[:12])
    if len(sessions) > 1:
        setup = replace(setup, environment=pair.head.environment.name)
    command = shlex.join(["kernelgate", "gate", *ends, *spelling.setup_flags(setup)])
    rules, spent = pair.comparison.rules, spent_on(pair.comparison, interrupted=False)
    return record_of(Comparison(pair.judgement, rules, pair.base, pair.head, command, spent=spent))


def _changed_details(night: Night, own: Sequence[Run]) -> Iterator[Text]:
    """Between the previous tip's own night and this one."""
    if not (pair := night.pair):
        return
    earlier = (
        run
        for run in own
        if (run.kind, run.commit, run.shard) == (RunKind.NIGHTLY, pair.base.commit, pair.base.shard)
    )
    if before := next(earlier, None):
        for cause, how in changed_details(before, pair.base).items():
            yield [
                f"The {cause} has changed since the previous night: ",
                Name(how),
                ". Pairs are not affected.",
            ]
