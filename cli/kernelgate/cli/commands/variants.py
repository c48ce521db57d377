"""`kernelgate variants`."""

from typing import Annotated

import typer

from kernelgate.cli import options


def variants(
    axis: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="What to rank: the values of a parameter, or machine, device or environment. Repeat it to "
            "rank combinations of parameters. Default: what the run interleaved, usually `variant`.",
        ),
    ] = None,
    baseline: options.Baseline = None,
    across_devices: Annotated[
        bool,
        typer.Option("--across-devices", help="Rank on every testbed, on the cases that all of them have."),
    ] = False,
    bench: options.Benches = None,
    variant: options.Variants = None,
    device: options.DeviceFilter = None,
    machine: options.MachineFilter = None,
    quick: options.TierFilter = None,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="Use only the run whose id starts with this.")
    ] = None,
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Rank each benchmark's variants from its latest stored run."""
    from kernelgate.cli.ranking import RankingRequest, rank_and_report
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.store.selection import RunFilter

    request = RankingRequest(
        runs=RunFilter(project, machine, device, options.tier_of(quick), run),
        axes=tuple(dict.fromkeys(axis or ())),
        baseline=baseline,
        bench=tuple(bench or ()),
        variants=variant or (),
        across_devices=across_devices,
    )
    rank_and_report(db, request, ReportFiles.apart_from(db, json_file, markdown, html))
