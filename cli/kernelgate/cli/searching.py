"""Runs a search for the command line: its cases, its tuning file, its report and its exit code."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate import kernels, runtime
from kernelgate.analysis.rules import Patterns
from kernelgate.analysis.searches import CaseSearch, case_searches
from kernelgate.cli import measuring
from kernelgate.cli.errors import EXIT_INTERRUPTED, CommandError, interrupt_on_signals, reporting
from kernelgate.cli.hosting import Terminal
from kernelgate.cli.reports import search_notes
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.search_output import OutputFile, sole_writer
from kernelgate.cli.terminal import say
from kernelgate.harness.builds.repository import digest_of
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.provenance import ChosenDevice
from kernelgate.harness.selection import Selection
from kernelgate.harness.sources.base import BenchmarkSource, Case, Side
from kernelgate.harness.sources.registry import built_in_source
from kernelgate.harness.tuning.qualifying import sharing_cores
from kernelgate.harness.tuning.rulebook import Rulebook
from kernelgate.harness.tuning.track import Track
from kernelgate.harness.tuning.tuned import Tuned
from kernelgate.harness.workflows.run import finish, list_cases
from kernelgate.harness.workflows.tune import SECONDS_A_CASE, Search
from kernelgate.history.trials import earlier_trials, of_same_versions, search_trials
from kernelgate.planning import tuning
from kernelgate.planning.plugins import Plugin
from kernelgate.reports.searches import SearchReport, search_blocks, search_json
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.queries import list_runs
from kernelgate.store.records import RunKind
from kernelgate.store.selection import describe_device
from kernelgate.store.writing import Writer
from kernelgate.wording import count

_EXIT_FAILED, _EXIT_UNFINISHED = 1, 4
# For the interpreter to start, and for the report.
_CLOSING_SECONDS = 1.5


@dataclass(frozen=True, kw_only=True)
class TuneRequest:
    """The options of `tune`."""

    output: Path
    bench: Patterns
    plugins: Sequence[Path]
    budget: float | None
    started: float
    """When the budget began, by the monotonic clock."""
    device: str | None
    timeout: float | None
    labels: measuring.Labels


def tune_and_report(request: TuneRequest, db: str, files: ReportFiles) -> int:
    os.environ.pop(tuning.VARIABLE, None)  # A search starts from the built-in choice.
    device = measuring.choose_device(request.device)
    with (
        sole_writer(request.output),
        tempfile.TemporaryDirectory(prefix="kernelgate-") as scratch,
        closing(built_in_source()) as source,
        reporting(HarnessError, StoreError),
    ):
        side, plugins = measuring.search_side(device, request.plugins, scratch)
        output = OutputFile(request.output, device.tuning_name, measuring.all_operations().values())
        rulebook = Rulebook(device.tuning_name, output.old_rules)
        cases = list(_versioned(_cases(request, source, side, device), plugins))
        side = sharing_cores(side, cases)
        budget = request.budget or SECONDS_A_CASE * len(cases)
        run = measuring.new_run(RunKind.TUNE, device, request.labels, quick=False)
        interrupt_on_signals()
        with Database(db, writable=True) as database:
            earlier = earlier_trials(database, list_runs(database), run)
            Writer(database).save(run)
            say(f"Tuning {count(len(cases), 'case')} for at most {budget:g} s on {describe_device(run)}")
            with Terminal().progress() as advance:

                def on_step(name: str) -> None:
                    advance((time.monotonic() - request.started) / budget, name)

                with closing(Track(source, side, Writer(database), run, on_step)) as track:
                    search = Search(track, rulebook, earlier, Path(scratch), request.timeout, output.write)
                    try:
                        search.run(cases, request.started + budget - min(_CLOSING_SECONDS, budget / 10))
                        run = finish(database, run)
                    except KeyboardInterrupt:
                        pass
            found = case_searches(search_trials(database, list_runs(database), run))
    unconfirmed = _unconfirmed(cases, found, search.tuned)
    kept = [name for name, case in unconfirmed.items() if search.evidence.confirms_rule(case, rulebook)]
    left = [name for name in unconfirmed if name not in kept]
    notes = [
        *search_notes.of_models(cases, found),
        *search_notes.of_unconfirmed(left, kept, found, is_interrupted=run.finished_at is None),
        *search_notes.of_untried(found),
        *search_notes.of_cases(search.tuned, len(of_same_versions(earlier, track.trials))),
        *search_notes.of_functions(cases, measuring.all_operations()),
        *search_notes.of_rules(search.tuned, output.old_rules, output.rules),
    ]
    report = SearchReport(run, found, notes)
    files.publish(search_json(report), list(search_blocks(report)))
    if output.is_written:
        say(f"Wrote {request.output}. To use it, set {tuning.VARIABLE} to its path, or pass --tuning.")
    say(f"The trials are stored in {database}, as run {run.uid[:8]}.")
    if run.finished_at is None:
        say("Interrupted. The same command goes on from these trials.")
        return EXIT_INTERRUPTED
    if any(each.status == "failed" for each in search.tuned.dropped_out):
        return _EXIT_FAILED
    return _EXIT_UNFINISHED if left or len(search.tuned.dropped_out) == len(cases) else 0


def _cases(request: TuneRequest, source: BenchmarkSource, side: Side, device: ChosenDevice) -> list[Case]:
    """Each one's `auto`."""
    operations, listed = measuring.all_operations(), list_cases(source, side)
    tunable = [name for name, each in operations.items() if each.keying]
    timed = [case for case in listed if case.metric == "time" and case.about.operation in tunable]
    timed = [case for case in timed if case.suite == case.about.operation]
    if not (autos := [case for case in timed if case.variant == "auto"]):
        others = [name for name in tunable if all(case.about.operation != name for case in listed)]
        raise CommandError(
            "none of these cases can be tuned: rank plain functions with run, or add a variant that gives "
            "launches" + (f", or give cases of {', '.join(others)}" if others else "")
        )
    selection = Selection(
        bench=request.bench, tier=None if request.bench else "quick", device_kind=device.form
    )
    return selection.choose(autos)


def _versioned(cases: Sequence[Case], plugins: Sequence[Plugin]) -> Iterator[Case]:
    """Each version gains a word that changes with the operation's plug-ins and with the library's kernels."""
    # A commit does not tell of uncommitted edits.
    library = [digest_of(Path(each.__file__ or "").parent)[:8] for each in (kernels, runtime)]
    for case in cases:
        own = [each.digest for each in plugins if case.suite in (*each.added, *each.declared)]
        yield replace(case, version=f"{case.version} {'.'.join([*library, *own])}")


def _unconfirmed(cases: Sequence[Case], found: Sequence[CaseSearch], tuned: Tuned) -> dict[str, Case]:
    """By their names: the cases that this run neither settled nor dropped."""
    named = {(case.suite, case.params["case"]): case for case in cases}
    done = {(each.suite, each.case) for each in found if each.chosen}
    done |= {(each.instance.case.suite, each.instance.case.params["case"]) for each in tuned.dropped_out}
    return {" ".join(name): case for name, case in named.items() if name not in done}
