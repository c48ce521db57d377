"""What `run` does: opens the library's suites or a project's, measures the candidates, and ranks them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import typer

from kernelgate.analysis.axes import VARIANT, Axes, axes_label
from kernelgate.analysis.rules import Patterns, Rules
from kernelgate.cli import measuring, options
from kernelgate.cli.errors import CommandError, interrupt_on_signals, reporting
from kernelgate.cli.hosting import Terminal
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.reports.printing import print_blocks
from kernelgate.cli.reports.summary import print_summary
from kernelgate.harness.builds.sides import choose_environments
from kernelgate.harness.errors import HarnessError, NoCasesError
from kernelgate.harness.host import Setup
from kernelgate.harness.lineup import Lineup, line_up
from kernelgate.harness.measure.group import group_variants
from kernelgate.harness.projects import place_of, project_of
from kernelgate.harness.settings import settings_near
from kernelgate.harness.sources.base import BenchmarkSource, Case, Project, Side
from kernelgate.harness.sources.registry import built_in_source
from kernelgate.harness.suite_options import SuiteOptions
from kernelgate.harness.workflows.run import list_cases
from kernelgate.harness.working_tree import open_working_tree
from kernelgate.history.candidates import interleaved
from kernelgate.reports.document import Paragraph
from kernelgate.reports.models import shown_models
from kernelgate.reports.rankings.forms import ranking_blocks, rankings_json
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.reports.rankings.unranked import Unranked
from kernelgate.store.records import Measurement, Run, RunKind
from kernelgate.store.selection import group_by_benchmark
from kernelgate.store.shards import Shard
from kernelgate.wording import count


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """The options of `run`."""

    config: Path | None
    suite: SuiteOptions
    repo: Path | None
    environment: str | None
    quick: bool
    bench: Patterns
    variants: Sequence[str]
    axes: Axes
    baseline: str | None
    has_own_cases: bool
    plugins: Sequence[Path]
    device: str | None
    rounds: int | None
    timeout: float | None
    shard: Shard | None
    commit: str | None
    machine: str | None
    project: str | None


@dataclass(frozen=True, kw_only=True)
class _Suite:
    """A suite that is ready to measure, and the run that will hold its results."""

    source: BenchmarkSource
    side: Side
    cases: Sequence[Case]
    device_kind: str | None
    rules: Rules
    run: Run
    faults: Mapping[str, str] = field(default_factory=dict)
    """Why each module that does not load does not."""
    warnings: Sequence[Paragraph] = ()


def run_and_rank(db: str, request: RunRequest, files: ReportFiles) -> None:
    interrupt_on_signals()
    with reporting(HarnessError), _opened(request) as suite:
        lineup = _line_up(suite, request)
        _announce(suite, lineup, request)
        groups = group_variants(lineup.cases, suite.side, lineup.axes)
        ended, measurements = measuring.measure(db, suite.run, suite.source, groups, request.rounds)
    is_summary = _report(ended, measurements, suite, lineup, request, files)
    measuring.conclude(db, ended, measurements, is_summary=is_summary)
    if any(_may_be_chosen(module, request.bench) for module in suite.faults):
        raise typer.Exit(1)


def _opened(request: RunRequest) -> AbstractContextManager[_Suite]:
    """A project's settings choose its own suite, unless an option asks for the library's."""
    setup = Setup(config=request.config, suite=request.suite, repo=request.repo, bench=request.bench)
    library_only = {
        "--cases (or $KERNELGATE_CASES)": request.has_own_cases,
        "--plugin": request.plugins,
        "--device": request.device,
    }
    given = [name for name, value in library_only.items() if value]
    option = "config" if request.config else request.suite.kind
    if option and given:
        raise CommandError(f"{given[0]} is for the library's own suites: drop it, or drop --{option}")
    if option or (not given and settings_near(place_of(setup).folder).suite.kind):
        return _project_suite(request, project_of(setup))
    request.suite.refuse_without_kind()
    for name, value in (("repo", request.repo), ("environment", request.environment)):
        if value is not None:
            raise CommandError(f"--{name} is for a project's suite: add --config")
    return _library_suite(request)


@contextmanager
def _library_suite(request: RunRequest) -> Iterator[_Suite]:
    device = measuring.choose_device(request.device)
    source = built_in_source(request.timeout)
    labels = measuring.Labels(
        request.project or options.DEFAULT_PROJECT, request.commit, request.machine, request.shard
    )
    with measuring.tuned_side(device, request.plugins) as (side, warnings):
        yield _Suite(
            source=source,
            side=side,
            rules=settings_near(Path.cwd()).rules,
            cases=list_cases(source, side),
            device_kind=device.form,
            run=measuring.new_run(RunKind.RUN, device, labels, quick=request.quick),
            warnings=warnings,
        )


@contextmanager
def _project_suite(request: RunRequest, project: Project) -> Iterator[_Suite]:
    terminal = Terminal()
    environment, *others = choose_environments(list(project.variable_sets()), request.environment)
    with (
        open_working_tree(project, request.repo, environment) as tree,
        closing(project.source(request.timeout or tree.settings.timeout)) as source,
    ):
        found = tree.discover(source)
        for reason in found.faults.values() if found.part != "module" else ():
            raise HarnessError(found.blame(reason, "the"))
        if not found.cases:
            for reason in found.faults.values():
                raise HarnessError(
                    f"the benchmarks do not load ({reason}): install what they need beside kernelgate, build "
                    "any compiled module in place, or set source-roots in [tool.kernelgate]"
                )
            raise HarnessError(found.emptiness)
        if others:
            terminal.tell(f"Measuring in {environment}. --environment chooses another: {', '.join(others)}")
        # Only a suite that states its cases' tiers for each kind of device, as kernelgate's own does.
        device = terminal.choose_device(None) if any(case.tiers for case in found.cases) else None
        prepared, objection = tree.prepared.tuned_on(device)
        labels = measuring.Labels(
            request.project or project.name, request.commit, request.machine, request.shard
        )
        measured = measuring.Measured(*tree.commit(), prepared.environment, project.suite_digest())
        run = measuring.new_run(RunKind.RUN, device, labels, measured, quick=request.quick)
        yield _Suite(
            source=source,
            side=tree.prepared.on(device),
            cases=found.cases,
            device_kind=device.form if device else None,
            rules=tree.settings.rules,
            run=run,
            faults=found.faults,
            warnings=measuring.announce([objection] if objection else []),
        )


def _line_up(suite: _Suite, request: RunRequest) -> Lineup:
    selection = measuring.selection_of(
        suite.device_kind, request.bench, request.variants, request.shard, quick=request.quick
    )
    try:
        return line_up(suite.cases, selection, request.axes, request.baseline)
    except NoCasesError as error:
        for module, reason in suite.faults.items():  # What was asked for may be in it.
            raise NoCasesError(f"{error}. The module {module} does not load ({reason})") from error
        raise


def _announce(suite: _Suite, lineup: Lineup, request: RunRequest) -> None:
    """Says what a user may want to interrupt the run for."""
    tell = Terminal().tell
    for module, reason in suite.faults.items():
        tell(f"Warning: the module {module} does not load: {reason}")
    if lineup.left_out:
        tell(f"Leaving out {count(len(lineup.left_out), 'benchmark')} without {axes_label(request.axes)}")
    if not request.axes:
        guesses = {
            f"{axes[0]}, of {', '.join(case.params)}": None
            for case in lineup.cases
            if (axes := lineup.axes[case.benchmark]) != VARIANT and len(case.params) > 1
        }
        for guess in guesses:
            tell(f"Ranking by {guess}: --axis chooses another")


def _report(
    run: Run,
    measurements: Sequence[Measurement],
    suite: _Suite,
    lineup: Lineup,
    request: RunRequest,
    files: ReportFiles,
) -> bool:
    """Whether it printed only a summary."""
    found = group_by_benchmark(run, measurements)
    reports = [
        RankingReport.of(interleaved(each, axes, suite.rules), lineup.baselines.get(each.benchmark))
        for each in found
        if (axes := lineup.axes[each.benchmark])
    ]
    alone = [
        each for own in found if not lineup.axes[own.benchmark] for each in (*own.measurements, *own.readings)
    ]
    unranked = Unranked(alone, lineup.left_out, suite.faults)
    of_variants = [each for each in measurements if lineup.axes[each.benchmark] == VARIANT]
    models = shown_models(of_variants, of_variants)
    whole = (
        rankings_json(reports, models) | unranked.json(),
        [*suite.warnings, *ranking_blocks(reports, models), *unranked.blocks()],
    )
    is_summary = (
        request.quick and len(reports) > 1 and not (request.bench or request.has_own_cases or request.axes)
    )
    if is_summary:
        files.write(*whole)
        ranked = [each for each in measurements if lineup.axes[each.benchmark]]
        print_summary(reports, ranked, measuring.variant_summaries(lineup.cases))
        print_blocks(unranked.blocks())
    else:
        files.publish(*whole)
    return is_summary


def _may_be_chosen(module: str, bench: Patterns) -> bool:
    """A module that does not load lists no cases, so only its name can be held against `--bench`."""
    return not bench or any(pattern.search(f"{module}.") for pattern in bench)
