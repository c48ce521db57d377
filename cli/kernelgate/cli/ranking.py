"""Finds the stored results that `variants` is asked for, and reports their ranking."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgate.analysis.axes import VARIANT, Axes, among_params
from kernelgate.analysis.naming import is_named
from kernelgate.analysis.rules import Patterns, Rules
from kernelgate.analysis.variant_patterns import (
    UnknownVariantError,
    expand,
    matching,
    require_matches,
    valid_names,
)
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.settings import settings_near
from kernelgate.history.across import rank_across
from kernelgate.history.axis_choice import axes_complaint, variant_name
from kernelgate.history.candidates import TESTBED_AXES, axes_of, gather, usual_axes
from kernelgate.history.results import ProjectResults, open_projects
from kernelgate.reports.models import stored_models
from kernelgate.reports.rankings.across import AcrossReport, across_blocks
from kernelgate.reports.rankings.forms import ranking_blocks, rankings_json
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.reports.rankings.unranked import Unranked
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.records import Measurement, Run, RunKind
from kernelgate.store.selection import BenchmarkResults, RunFilter, matching_runs

_ACROSS_AND_AXIS = "--across-devices ranks a parameter on each testbed: drop it, or drop --axis {}"


@dataclass(frozen=True, kw_only=True)
class RankingRequest:
    """The options of `variants`."""

    runs: RunFilter
    axes: Axes = ()
    """Empty for each benchmark's usual ones."""
    baseline: str | None = None
    bench: Patterns = ()
    variants: Sequence[str] = ()
    across_devices: bool = False

    def is_named(self, case: Measurement) -> bool:
        return not self.bench or is_named(self.bench, case, with_readings=True)

    def axes_for(self, found: BenchmarkResults) -> Axes:
        """Parameters, in the benchmark's order. Empty if it lacks one of them."""
        return among_params(found.measurements[0].params, self.axes) if self.axes else usual_axes(found)


@dataclass(frozen=True)
class Latest:
    """The results to rank, and the choice of cases that led to them."""

    results: ProjectResults
    found: list[BenchmarkResults]
    is_wanted: Callable[[Measurement], bool]
    axes: Mapping[str, Axes]
    """By benchmark, where they had to be known before `--variant` narrowed its results."""


def rank_and_report(db: str, request: RankingRequest, files: ReportFiles) -> None:
    with reporting(StoreError, HarnessError), Database(db) as database:
        rules = settings_near(Path.cwd()).rules
        latest = latest_results(database, request)
        results = latest.results
        reports = _reports(latest, request, rules)
        if request.across_devices:
            across = [
                AcrossReport(
                    rank_across(results, each.candidates, each.ranking.baseline, rules, latest.is_wanted)
                )
                for each in reports
            ]
            files.publish({"across_devices": [each.json() for each in across]}, across_blocks(across))
        else:
            models = stored_models(results, reports)
            files.publish(
                rankings_json(reports, models) | Unranked([], [], {}).json(),
                list(ranking_blocks(reports, models)),
            )


def latest_results(database: Database, request: RankingRequest) -> Latest:
    """Under the conditions of the latest run that has the wanted cases."""
    admitted = matching_runs(database, request.runs)
    uids = {run.uid for run in admitted}
    offered: dict[str, None] = {}
    for project in dict.fromkeys(run.project for run in admitted):
        (results,) = open_projects(database, project)
        runs = [run for run in results.runs if any(each.uid in uids for each in results.shards[run.uid])]
        for history in results.by_conditions(runs).values():
            if latest := _latest_in(results, history, request, offered):
                return latest
    if offered:
        with reporting(UnknownVariantError):
            require_matches(request.variants, offered, offered)
    if not request.bench and not request.variants:
        raise CommandError("those runs stopped before any case ended: run `kernelgate run` again")
    raise CommandError("no stored result matches that choice: `kernelgate export` lists what is there")


def _latest_in(
    results: ProjectResults, history: Sequence[Run], request: RankingRequest, offered: dict[str, None]
) -> Latest | None:
    """None unless each `--variant` matches. It adds the names that `--variant` can take to `offered`."""
    if not request.variants:
        found = results.latest(history, request.is_named)
        return Latest(results, found, request.is_named, {}) if found else None
    others = results.latest(history, lambda case: request.is_named(case) and "variant" not in case.params)
    axes = {each.benchmark: request.axes_for(each) for each in others}

    def name_of(case: Measurement) -> str | None:
        return variant_name(case, axes.get(case.benchmark) or axes.get(case.facts.beside or "", ()))

    def names_in(cases: Iterable[Measurement]) -> dict[str, None]:
        return dict.fromkeys(name for case in cases if (name := name_of(case)) is not None)

    known = names_in(results.reader.cases.values())
    offered |= names_in(filter(request.is_named, results.reader.cases.values()))
    wanted = set(expand(request.variants, known))

    def is_wanted(case: Measurement) -> bool:
        return name_of(case) in wanted and request.is_named(case)

    found = results.latest(history, is_wanted)
    present = names_in(each for own in found for each in own.measurements)
    is_whole = all(present.keys() & matching(text, known) for text in request.variants)
    return Latest(results, found, is_wanted, axes) if is_whole else None


def _reports(latest: Latest, request: RankingRequest, rules: Rules) -> list[RankingReport]:
    gathered = [
        gather(latest.results, found, axes, rules, latest.is_wanted)
        for found, axes in (_along_axes(latest, request) if request.axes else _along_usual_axes(latest))
    ]
    if request.across_devices and any(each.is_of_testbeds for each in gathered):
        raise CommandError(_ACROSS_AND_AXIS.format(request.axes[0]))
    if request.baseline is None:
        return list(map(RankingReport.of, gathered))
    baselines = [(each, each.named(request.baseline)) for each in gathered]
    if reports := [RankingReport.of(each, name) for each, name in baselines if name is not None]:
        return reports
    values = dict.fromkeys(name for each in gathered for name in each.values)
    remedy = f"choose a --run, or use one of {valid_names(values)}"
    raise CommandError(f"--baseline {request.baseline!r} is not in the latest results: {remedy}")


def _along_usual_axes(latest: Latest) -> list[tuple[BenchmarkResults, Axes]]:
    """Where `run` did not choose the axes, only `variant` is ranked, unless no benchmark has it."""
    usual = [(each, latest.axes.get(each.benchmark) or usual_axes(each)) for each in latest.found]
    usual = [(each, axes) for each, axes in usual if axes]
    if not usual:
        testbeds = dict.fromkeys(name for each in latest.found for name in axes_of(latest.results, each))
        remedy = f"give --axis {' or '.join(testbeds)}" if testbeds else "there is nothing to rank"
        raise CommandError(f"these benchmarks have no parameter: {remedy}")
    meant = [(each, axes) for each, axes in usual if axes == VARIANT or each.run.kind is RunKind.RUN]
    return meant or usual


def _along_axes(latest: Latest, request: RankingRequest) -> list[tuple[BenchmarkResults, Axes]]:
    axes, params = request.axes, {name for each in latest.found for name in each.measurements[0].params}
    testbeds = [axis for axis in axes if axis in TESTBED_AXES and axis not in params]
    if testbeds and request.across_devices:
        raise CommandError(_ACROSS_AND_AXIS.format(testbeds[0]))
    if testbeds and axes[1:]:
        raise CommandError(
            f"--axis {testbeds[0]} cannot be combined with another axis: give it alone, "
            "or rank the parameters on each testbed with --across-devices"
        )
    offered = [
        list(each.measurements[0].params) if axes[1:] else axes_of(latest.results, each)
        for each in latest.found
    ]
    if chosen := [(each, axes) for each, own in zip(latest.found, offered, strict=True) if {*axes} <= {*own}]:
        return chosen
    if testbeds:
        (axis,) = testbeds
        same = " on the same machine and device" if axis == "environment" else ""
        raise CommandError(
            f"no other {axis} has runs like these{same}, so there is nothing to rank by {axis}"
        )
    raise CommandError(axes_complaint(axes, offered))
