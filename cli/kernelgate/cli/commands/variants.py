"""`kernelgate variants`."""

from typing import TYPE_CHECKING, Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting

if TYPE_CHECKING:
    from kernelgate.store.selection import BenchmarkResults


def variants(
    axis: Annotated[
        str, typer.Option(metavar="NAME", help="The parameter to rank the values of.")
    ] = "variant",
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="In place of the suite's own.")] = None,
    bench: options.Bench = None,
    variant: options.Variants = None,
    device: Annotated[
        str | None, typer.Option(metavar="TEXT", help="cpu, gpu, or a part of a stored name.")
    ] = None,
    machine: Annotated[str | None, typer.Option(metavar="NAME", help="Only this machine's runs.")] = None,
    quick: Annotated[
        bool | None, typer.Option("--quick/--full", help="Only quick, or only full, runs.")
    ] = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only the run whose id starts so.")] = None,
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
) -> None:
    """Rank each benchmark's variants from its latest stored run: speed-up, wins and regret."""
    from kernelgate.analysis.naming import matches
    from kernelgate.analysis.ranking import rank
    from kernelgate.cli.reports.rankings import report_rankings
    from kernelgate.store import selection
    from kernelgate.store.database import Database
    from kernelgate.store.errors import StoreError
    from kernelgate.store.records import Measurement

    wanted = selection.RunFilter(
        project, machine, device, None if quick is None else "quick" if quick else "full", run
    )

    def is_chosen(each: Measurement) -> bool:
        is_match = bench is None or matches(bench, each.benchmark, each.params, each.facts)
        return is_match and (not variant or each.params.get("variant") in variant)

    with reporting(StoreError), Database(db) as database:
        found = selection.latest_results(database, selection.matching_runs(database, wanted), is_chosen)
    present = {each.params.get("variant") for results in found for each in results.measurements}
    if not found or not present.issuperset(variant or ()):
        if bench is None and not variant:
            raise CommandError("those runs stopped before any case ended: run `kernelgate run` again")
        raise CommandError("no stored result matches that choice: `kernelgate export` lists what is there")
    report_rankings(
        [(each, rank(each.measurements, axis, baseline)) for each in _rankable(found, axis, baseline)],
        json_file,
    )


def _rankable(found: "list[BenchmarkResults]", axis: str, baseline: str | None) -> "list[BenchmarkResults]":
    from kernelgate.analysis.ranking import axis_values

    with_axis = [each for each in found if axis in each.measurements[0].params]
    if not with_axis:
        names = dict.fromkeys(name for each in found for name in each.measurements[0].params)
        remedy = f"use {', '.join(names)}" if names else "they have none, so there is nothing to rank"
        raise CommandError(f"--axis {axis!r} is no parameter of these benchmarks: {remedy}")
    with_baseline = [
        each for each in with_axis if baseline is None or baseline in axis_values(each.measurements, axis)
    ]
    if not with_baseline:
        names = dict.fromkeys(name for each in with_axis for name in axis_values(each.measurements, axis))
        remedy = f"choose a --run, or use one of {', '.join(names)}"
        raise CommandError(f"--baseline {baseline!r} is not in the latest results: {remedy}")
    return with_baseline
