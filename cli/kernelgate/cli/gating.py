"""Runs a gate for the command line: its reports and its exit code."""

import shlex
from dataclasses import asdict, replace

from kernelgate.cli import own_cases, spelling
from kernelgate.cli.errors import EXIT_INTERRUPTED, interrupt_on_signals, reporting
from kernelgate.cli.hosting import Terminal
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.reports.gate_notes import gate_notes
from kernelgate.cli.terminal import say
from kernelgate.harness.duel import Duel
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.gate import GateRequest, GateResult, run_gate
from kernelgate.harness.recording import store_gate
from kernelgate.reports.comparison import EXIT_CODES, Comparison, Spent, comparison_json
from kernelgate.reports.verdicts import idle_accepts
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.location import Location


def gate_and_report(request: GateRequest, db: str, asked: ReportFiles) -> int:
    interrupt_on_signals()
    with reporting(StoreError, HarnessError):
        files = asked.or_beside(db, "gate")
        outputs = [files.json, files.markdown, *Location.parse(db).files]
        with asked.reporting_errors():
            database = Database(db, writable=True)
        with database:
            with files.reporting_errors():
                own_cases.check(request.cases)
                result = run_gate(replace(request, outputs=[each for each in outputs if each]), Terminal())
            comparison = _comparison(request, result)
            try:
                store_gate(database, result.base, result.head, result.duel, comparison_json(comparison))
            finally:
                files.deliver(comparison)
    say(f"Stored in {database}. Reports: {files.json} and {files.markdown}.")
    return EXIT_INTERRUPTED if result.interrupted else EXIT_CODES[result.judgement.verdict]


def spent_on(duel: Duel, *, interrupted: bool) -> Spent:
    return Spent(duel.rounds, duel.seconds, duel.budget, duel.seconds_a_round, interrupted)


def _comparison(request: GateRequest, result: GateResult) -> Comparison:
    duel = result.duel
    return Comparison(
        judgement=result.judgement,
        rules=duel.rules,
        base=result.base,
        head=result.head,
        command=_command(request, result),
        spent=spent_on(duel, interrupted=result.interrupted),
        notes=[*gate_notes(result), *idle_accepts(result.judgement, duel.rules)],
        edits=asdict(result.terms.edits),
        build_log=result.build_log,
    )


def _command(request: GateRequest, result: GateResult) -> str:
    """Revisions go by their hashes, which still mean the same when the branches have moved."""
    sides = [request.base, request.head]
    if result.kind == "revision":
        sides = [result.base.commit[:12], None if result.head.dirty else result.head.commit[:12]]
    own = spelling.flags(
        ("suite", request.base_suite and "base"),
        ("threshold", request.threshold and spelling.threshold(request.threshold)),
        ("budget", request.budget and f"{request.budget:g}"),
        *(("accept", each.pattern or ".") for each in request.accept),
    )
    return shlex.join(["kernelgate", "gate", *filter(None, sides), *own, *spelling.setup_flags(request)])
