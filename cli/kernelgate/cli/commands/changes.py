"""`kernelgate changes`."""

from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError


def changes(
    event: Annotated[
        str | None,
        typer.Argument(metavar="EVENT", help="Show only the event with this id, and all its cases."),
    ] = None,
    acknowledge: Annotated[
        str | None, typer.Option(metavar="EVENT", help="Mark this event as seen. It needs a --note.")
    ] = None,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why the acknowledged event is accepted.")
    ] = None,
    only_open: Annotated[
        bool, typer.Option("--open", help="List only the regressions that still need attention.")
    ] = False,
    threshold: Annotated[
        float | None,
        typer.Option(
            parser=options.threshold,
            metavar="FRACTION",
            help="The smallest step to list, such as 0.05 or 5%. Default: 1%.",
        ),
    ] = None,
    bench: options.Benches = None,
    variant: options.Variants = None,
    machine: options.MachineFilter = None,
    environment: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Use only the environments with this in their names.")
    ] = None,
    device: options.DeviceFilter = None,
    project: options.ProjectFilter = None,
    config: options.Config = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """List regressions, improvements and failures in the stored history."""
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.cli.reviewing import HistoryFilter, review_changes

    is_whole = note is None if acknowledge is None else (note or "").strip() and not event
    if not is_whole:
        raise CommandError("to acknowledge an event, give both --acknowledge EVENT and --note TEXT")
    wanted = HistoryFilter(
        project=project,
        machine=machine,
        environment=environment,
        device=device,
        bench=tuple(bench or ()),
        variants=variant or (),
        threshold=threshold,
    )
    review_changes(
        db,
        wanted,
        event if acknowledge is None else acknowledge,
        note,
        only_open,
        ReportFiles.apart_from(db, json_file, markdown, html),
        config,
    )
