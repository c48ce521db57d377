"""`kernelgate variants`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting

if TYPE_CHECKING:
    from kernelgate.history.ledger import Ledger
    from kernelgate.history.lineups import Lineup
    from kernelgate.store.selection import BenchmarkResults


def variants(
    axis: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The parameter to rank the values of; or machine, device or environment."
        ),
    ] = "variant",
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="In place of the suite's own.")] = None,
    bench: options.Benches = None,
    variant: options.Variants = None,
    device: options.DeviceFilter = None,
    machine: options.MachineFilter = None,
    quick: options.TierFilter = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only the run whose id starts so.")] = None,
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
) -> None:
    """Rank each benchmark's variants from its latest stored run: speed-up, wins and regret."""
    from kernelgate.analysis.naming import matches
    from kernelgate.analysis.ranking import rank
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.cli.reports.rankings import report_rankings
    from kernelgate.harness.errors import HarnessError
    from kernelgate.harness.settings import settings_near
    from kernelgate.history.ledger import open_ledgers
    from kernelgate.history.lineups import line_up
    from kernelgate.reports.models import stored_models
    from kernelgate.store import selection
    from kernelgate.store.database import Database
    from kernelgate.store.errors import StoreError
    from kernelgate.store.records import Measurement

    files = ReportFiles.apart_from(db, json_file, markdown)
    wanted = selection.RunFilter(project, machine, device, options.tier_of(quick), run)

    def is_chosen(each: Measurement) -> bool:
        is_match = not bench or any(matches(one, each.benchmark, each.params, each.facts) for one in bench)
        return is_match and (not variant or str(each.params.get("variant")) in variant)

    with reporting(StoreError, HarnessError), Database(db) as database:
        found = selection.latest_results(database, selection.matching_runs(database, wanted), is_chosen)
        present = {str(each.params.get("variant")) for results in found for each in results.measurements}
        if not found or not present.issuperset(variant or ()):
            if not bench and not variant:
                raise CommandError("those runs stopped before any case ended: run `kernelgate run` again")
            raise CommandError(
                "no stored result matches that choice: `kernelgate export` lists what is there"
            )
        (ledger,) = open_ledgers(database, found[0].run.project)
        rules = settings_near(Path.cwd()).rules
        lineups = [line_up(ledger, each, axis, rules, is_chosen) for each in _with_axis(ledger, found, axis)]
        lineups = _with_baseline(lineups, axis, baseline)
        models = stored_models(ledger, [each.sources[0] for each in lineups]) if axis == "variant" else []
    report_rankings([(each.sources, rank(each.entrants, axis, baseline)) for each in lineups], models, files)


def _with_axis(ledger: "Ledger", found: "list[BenchmarkResults]", axis: str) -> "list[BenchmarkResults]":
    from kernelgate.history.lineups import axes_of

    if with_axis := [each for each in found if axis in axes_of(ledger, each)]:
        return with_axis
    names = dict.fromkeys(name for each in found for name in axes_of(ledger, each))
    remedy = f"use {', '.join(names)}" if names else "they have none, so there is nothing to rank"
    raise CommandError(f"--axis {axis!r} is no parameter of these benchmarks: {remedy}")


def _with_baseline(lineups: "list[Lineup]", axis: str, baseline: str | None) -> "list[Lineup]":
    from kernelgate.analysis.ranking import axis_values

    if chosen := [each for each in lineups if baseline in (None, *axis_values(each.entrants, axis))]:
        return chosen
    names = dict.fromkeys(name for each in lineups for name in axis_values(each.entrants, axis))
    remedy = f"choose a --run, or use one of {', '.join(names)}"
    raise CommandError(f"--baseline {baseline!r} is not in the latest results: {remedy}")
