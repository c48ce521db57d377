"""Runs a gate for the command line: its progress, its device, its reports and its exit code."""

import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

from kernelgate.cli.errors import reporting
from kernelgate.cli.reports.comparison import EXIT_CODES, Comparison, Spent, comparison_json
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.reports.gate_notes import gate_notes
from kernelgate.cli.reports.verdicts import idle_accepts
from kernelgate.cli.terminal import one_line, progress, say
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.gate import GateRequest, GateResult, run_gate, store_gate
from kernelgate.harness.provenance import ChosenDevice
from kernelgate.store.database import Database, StoreError, sqlite_path

_EXIT_INTERRUPTED = 130
_STEPS = 200


def gate_and_report(request: GateRequest, db: str, asked: ReportFiles) -> int:
    # A cancelled job and a closed terminal clean up as a Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    with reporting(StoreError, HarnessError):
        path = sqlite_path(db)
        files = ReportFiles(
            asked.json or path.parent / f"{path.stem}.gate.json",
            asked.markdown or path.parent / f"{path.stem}.gate.md",
        )
        files.keep_apart(path)
        outputs = [
            files.json,
            files.markdown,
            *(path.parent / f"{path.name}{end}" for end in ("", "-wal", "-shm")),
        ]
        with asked.reporting_errors():
            database = Database(db, writable=True)
        with database:
            with files.reporting_errors():
                result = run_gate(replace(request, outputs=[each for each in outputs if each]), _Terminal())
            comparison = _comparison(request, result)
            try:
                store_gate(database, result, comparison_json(comparison))
            finally:
                files.deliver(comparison)
    say(f"Stored in {db}. Reports: {files.json} and {files.markdown}.")
    return _EXIT_INTERRUPTED if result.interrupted else EXIT_CODES[result.judgement.verdict]


class _Terminal:
    def tell(self, line: str) -> None:
        print(one_line(line), file=sys.stderr, flush=True)

    def choose_device(self, text: str | None) -> ChosenDevice:
        # Looking for devices sets variables that tune PoCL. Each side's library must set its own.
        before = dict(os.environ)
        from kernelgate.cli.measuring import choose_device

        device = choose_device(text)
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        return device

    @contextmanager
    def progress(self) -> Iterator[Callable[[float, str], None]]:
        done = 0

        def advance(share: float, name: str) -> None:
            nonlocal done
            while done < int(min(share, 1) * _STEPS):
                done += 1
                step(name)

        with progress(_STEPS) as step:
            yield advance


def _comparison(request: GateRequest, result: GateResult) -> Comparison:
    duel = result.duel
    return Comparison(
        judgement=result.judgement,
        rules=duel.rules,
        base=result.base,
        head=result.head,
        command=_command(request, result),
        spent=Spent(duel.rounds, duel.seconds, duel.budget, duel.seconds_a_round, result.interrupted),
        notes=[*gate_notes(result), *idle_accepts(result.judgement, duel.rules)],
        edits=asdict(result.terms.edits),
        build_log=result.build_log,
    )


def _command(request: GateRequest, result: GateResult) -> str:
    """Revisions go by their hashes, which still mean the same when the branches have moved."""
    sides = [request.base, request.head]
    if result.kind == "revision":
        sides = [result.base.commit[:12], None if result.head.dirty else result.head.commit[:12]]
    options = [
        ("config", request.config), ("repo", request.repo), ("suite", request.base_suite and "base"),
        ("environment", request.environment), ("device", request.device),
        ("threshold", request.threshold), ("budget", request.budget and f"{request.budget:g}"),
        *(("bench", each.pattern) for each in request.bench),
        *(("variant", each) for each in request.variants),
        *(("accept", each.pattern or ".") for each in request.accept),
    ]  # fmt: skip
    flags = [part for name, value in options if value for part in (f"--{name}", str(value))]
    return shlex.join(["kernelgate", "gate", *filter(None, sides), *flags])
