"""Finds the stored results that `variants` is asked for, and reports their ranking."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgate.analysis.naming import is_named
from kernelgate.analysis.rules import Patterns, Rules
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.settings import settings_near
from kernelgate.history.across import rank_across
from kernelgate.history.candidates import TESTBED_AXES, Candidates, axes_of, gather
from kernelgate.history.results import ProjectResults, open_projects
from kernelgate.reports.models import stored_models
from kernelgate.reports.rankings.across import AcrossReport, across_blocks
from kernelgate.reports.rankings.forms import ranking_blocks, rankings_json
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.records import Measurement
from kernelgate.store.selection import BenchmarkResults, RunFilter, matching_runs


@dataclass(frozen=True, kw_only=True)
class RankingRequest:
    """The options of `variants`."""

    runs: RunFilter
    axis: str = "variant"
    baseline: str | None = None
    bench: Patterns = ()
    variants: Sequence[str] = ()
    across_devices: bool = False

    def admits(self, case: Measurement) -> bool:
        is_match = not self.bench or is_named(self.bench, case, with_readings=True)
        return is_match and (not self.variants or str(case.params.get("variant")) in self.variants)


def rank_and_report(db: str, request: RankingRequest, files: ReportFiles) -> None:
    with reporting(StoreError, HarnessError), Database(db) as database:
        rules = settings_near(Path.cwd()).rules
        results, found = latest_results(database, request)
        reports = [
            RankingReport.of(each, request.baseline) for each in _candidates(results, found, request, rules)
        ]
        if request.across_devices:
            across = [
                AcrossReport(
                    rank_across(results, each.candidates, each.ranking.baseline, rules, request.admits)
                )
                for each in reports
            ]
            files.publish({"across_devices": [each.json() for each in across]}, across_blocks(across))
        else:
            models = stored_models(results, reports)
            files.publish(rankings_json(reports, models), list(ranking_blocks(reports, models)))


def latest_results(
    database: Database, request: RankingRequest
) -> tuple[ProjectResults, list[BenchmarkResults]]:
    """Under the conditions of the latest run that has any of the wanted cases."""
    matching = matching_runs(database, request.runs)
    uids = {run.uid for run in matching}
    for project in dict.fromkeys(run.project for run in matching):
        (results,) = open_projects(database, project)
        runs = [run for run in results.runs if any(each.uid in uids for each in results.shards[run.uid])]
        for history in results.by_conditions(runs).values():
            if found := results.latest(history, request.admits):
                present = {str(each.params.get("variant")) for own in found for each in own.measurements}
                if present.issuperset(request.variants):
                    return results, found
    if not request.bench and not request.variants:
        raise CommandError("those runs stopped before any case ended: run `kernelgate run` again")
    raise CommandError("no stored result matches that choice: `kernelgate export` lists what is there")


def _candidates(
    results: ProjectResults, found: Sequence[BenchmarkResults], request: RankingRequest, rules: Rules
) -> list[Candidates]:
    axis, baseline = request.axis, request.baseline
    if request.across_devices and axis in TESTBED_AXES:
        raise CommandError(
            f"--across-devices ranks a parameter on each testbed: drop it, or drop --axis {axis}"
        )
    if not (with_axis := [each for each in found if axis in axes_of(results, each)]):
        if axis in TESTBED_AXES:
            same = " on the same machine and device" if axis == "environment" else ""
            raise CommandError(
                f"no other {axis} has runs like these{same}, so there is nothing to rank by {axis}"
            )
        names = dict.fromkeys(name for each in found for name in axes_of(results, each))
        remedy = f"use {', '.join(names)}" if names else "they have none, so there is nothing to rank"
        raise CommandError(f"--axis {axis!r} is no parameter of these benchmarks: {remedy}")
    gathered = [gather(results, each, axis, rules, request.admits) for each in with_axis]
    if chosen := [each for each in gathered if baseline in (None, *each.values)]:
        return chosen
    values = dict.fromkeys(name for each in gathered for name in each.values)
    remedy = f"choose a --run, or use one of {', '.join(values)}"
    raise CommandError(f"--baseline {baseline!r} is not in the latest results: {remedy}")
