"""Runs a bisection for the command line, from an event or from two revisions."""

import math
import shlex
from dataclasses import replace

from kernelgate.analysis.estimates import LEAST_CHANGE
from kernelgate.analysis.rules import Rules
from kernelgate.cli import own_cases, spelling
from kernelgate.cli.errors import EXIT_INTERRUPTED, CommandError, interrupt_on_signals, reporting
from kernelgate.cli.gating import record_of, spent_on
from kernelgate.cli.hosting import Terminal
from kernelgate.cli.reports.bisection import bisection_blocks, bisection_json
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.reviewing import HistoryFilter, search_history
from kernelgate.cli.terminal import say
from kernelgate.harness.builds.session import BuildSession, open_sessions
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.exclusions import exclusions_of
from kernelgate.harness.host import Setup
from kernelgate.harness.workflows.bisect import BisectTarget, Confirmation, bisect_anywhere
from kernelgate.harness.workflows.gate import store_gate
from kernelgate.history.changes import one_event
from kernelgate.reports.comparisons.report import Comparison
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError

_EXIT_CODES = {"found": 0, "not reproduced": 1, "inconclusive": 4}
_EVENT_CASES = 8


def bisect_and_report(
    setup: Setup,
    ends: tuple[str, str | None],
    threshold: float | None,
    budget: float,
    db: str,
    files: ReportFiles,
) -> int:
    interrupt_on_signals()
    start, bad = ends
    if bad is None and ".." in start:
        start, bad = start.split("..", 1)
    with reporting(StoreError, HarnessError), files.reporting_errors("outcome"):
        own_cases.check(setup.cases, setup.plugins)
        sessions = open_sessions(setup, Terminal())
        if bad is None:
            target, seen_in = _target_of(start, sessions[0], threshold, db)
            sessions = [each for each in sessions if each.builder.environment == seen_in] or sessions
        else:
            target = BisectTarget(good=start, bad=bad, threshold=threshold or Rules().threshold)
        session, found = bisect_anywhere(sessions, target, budget)
    if len(session.project.environment_names()) > 1:
        setup = replace(setup, environment=session.builder.environment)
    flags = spelling.setup_flags(setup)
    files.publish(bisection_json(found), bisection_blocks(found, target, flags))
    # A pass on these few cases must not stand for the commit.
    if found.confirmation and found.confirmation.comparison.judgement().verdict == "regression":
        _store(
            found.confirmation,
            shlex.join(["kernelgate", "bisect", found.good[:12], found.bad[:12], *flags]),
            db,
        )
    return EXIT_INTERRUPTED if found.interrupted else _EXIT_CODES[found.outcome]


def _store(pair: Confirmation, command: str, db: str) -> None:
    """As a gate of the commit against its parent. The search has its answer, whatever becomes of this."""
    comparison = Comparison(
        pair.comparison.judgement(),
        pair.comparison.rules,
        pair.base,
        pair.head,
        command,
        spent=spent_on(pair.comparison, interrupted=False),
        notes=[
            "Only the cases that showed the step were measured, and all three thresholds are the bisection's."
        ],
        explanations=pair.explanations,
    )
    try:
        with Database(db, writable=True) as database:
            store_gate(database, pair.base, pair.head, pair.comparison, record_of(comparison))
    except StoreError as error:
        say(f"Warning: the explanation is not stored: {error}")
    else:
        say(f"Stored in {database}, as a gate of that commit.")


def _target_of(
    event_id: str, session: BuildSession, threshold: float | None, db: str
) -> tuple[BisectTarget, str]:
    """With the environment that shows the step most."""
    setup, rules = session.setup, session.configuration.settings.rules
    exclusions = exclusions_of(session.project, session.repository)
    try:
        with Database(db) as database:
            wanted = HistoryFilter(project=setup.project, bench=setup.bench, variants=setup.variants)
            changes, event = one_event(
                [each for _, each in search_history(database, wanted, rules, exclusions)], event_id
            )
    except StoreError as error:
        raise CommandError(f"{error}; or give a good and a bad revision") from error
    if event.cause == "drift":
        raise CommandError(
            f"{event_id} is a gradual drift, so no one commit caused it: gate its two ends instead"
        )
    good, bad = (changes.commits[at].hash for at in event.window)
    if good == bad:
        raise CommandError(f"{event_id} lies between two runs of one commit, so no commit caused it")
    sign = 1 if event.points[0].harm > 0 else -1
    points = [point for point in event.points if sign * point.harm > 0][:_EVENT_CASES]
    half = max(math.expm1(abs(points[0].size) / 2), LEAST_CHANGE)
    cases = {point.case.name for point in points}
    target = BisectTarget(
        good=good, bad=bad, threshold=threshold or min(half, Rules().threshold), cases=cases, sign=sign
    )
    return target, points[0].testbed.environment
