"""Runs a gate for the command line: its reports and its exit code."""

import shlex
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace

from kernelgate.cli import own_cases, spelling
from kernelgate.cli.errors import EXIT_INTERRUPTED, interrupt_on_signals, reporting
from kernelgate.cli.hosting import Terminal
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.reports.gate_notes import gate_notes, omission_note
from kernelgate.cli.terminal import say
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.measure.comparison import PairedComparison
from kernelgate.harness.workflows.gate import (
    GateRecord,
    GateRequest,
    GateResult,
    Omission,
    run_gate,
    store_gate,
)
from kernelgate.reports.comparisons.json_form import comparison_json
from kernelgate.reports.comparisons.report import EXIT_CODES, Comparison, Spent, deciding
from kernelgate.reports.comparisons.sentences import case_notes
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.json_text import strict_json
from kernelgate.store.location import Location

_EXIT_FAILED_INCONCLUSIVE = 5


def gate_and_report(request: GateRequest, db: str, asked: ReportFiles) -> int:
    interrupt_on_signals()
    with reporting(StoreError, HarnessError):
        files = asked.or_beside(db, "gate")
        outputs = [files.json, files.markdown, files.html, *Location.parse(db).files]
        with asked.reporting_errors():
            database = Database(db, writable=True)
        with database:
            comparisons: list[Comparison] = []
            omissions: list[Omission] = []
            on_inconclusive = None
            try:
                with files.reporting_errors():
                    own_cases.check(request.cases, request.plugins)
                    results = run_gate(
                        replace(request, outputs=[each for each in outputs if each]), Terminal()
                    )
                    with closing(results):
                        for result in results:
                            if isinstance(result, Omission):
                                omissions.append(result)
                                continue
                            comparisons.append(comparison := _comparison(request, result))
                            on_inconclusive = result.configuration.settings.on_inconclusive
                            record = record_of(comparison)
                            store_gate(database, result.base, result.head, result.comparison, record)
            except KeyboardInterrupt:
                if not comparisons:
                    raise
            except StoreError:
                files.deliver(_whole(comparisons, omissions))
                raise
            files.deliver(whole := _whole(comparisons, omissions))
    say(f"Stored in {database}. Reports: {files}.")
    if whole.spent and whole.spent.interrupted:
        return EXIT_INTERRUPTED
    if whole.judgement.verdict == "inconclusive" and on_inconclusive == "fail":
        return _EXIT_FAILED_INCONCLUSIVE
    return EXIT_CODES[whole.judgement.verdict]


def record_of(comparison: Comparison) -> GateRecord:
    return comparison.as_gate(), strict_json(comparison_json(comparison))


def spent_on(measured: PairedComparison, *, interrupted: bool) -> Spent:
    return Spent(measured.rounds, measured.seconds, measured.budget, measured.seconds_a_round, interrupted)


def _whole(comparisons: Sequence[Comparison], omissions: Sequence[Omission]) -> Comparison:
    whole = deciding(comparisons, sum(len(each.environments) for each in omissions))
    return replace(whole, notes=[*whole.notes, *(omission_note(*each) for each in omissions)])


def _comparison(request: GateRequest, result: GateResult) -> Comparison:
    rules = result.comparison.rules
    return Comparison(
        judgement=result.judgement,
        rules=rules,
        base=result.base,
        head=result.head,
        command=_command(request, result),
        spent=spent_on(result.comparison, interrupted=result.interrupted),
        notes=[*gate_notes(result), *case_notes(result.judgement, rules)],
        edits=asdict(result.configuration.edits),
        build_log=result.build_log,
        explanations=result.explanations,
        explaining_seconds=result.explaining_seconds,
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
    return shlex.join(
        [
            "kernelgate",
            "gate",
            *filter(None, sides),
            *own,
            *(["--measure-all"] if request.measures_all else []),
            *spelling.setup_flags(request),
        ]
    )
