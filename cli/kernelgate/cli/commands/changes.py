"""`kernelgate changes`."""

from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError


def changes(
    event: Annotated[
        str | None, typer.Argument(help="Only the event with this id, and all its cases.")
    ] = None,
    acknowledge: Annotated[
        str | None, typer.Option(metavar="EVENT", help="Mark this event as seen. It needs a --note.")
    ] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it is accepted.")] = None,
    only_open: Annotated[
        bool, typer.Option("--open", help="Only regressions that still need attention.")
    ] = False,
    threshold: Annotated[
        float | None,
        typer.Option(
            parser=options.threshold, metavar="FRACTION", help="The smallest step to list. Default: 1%."
        ),
    ] = None,
    bench: options.Benches = None,
    variant: options.Variants = None,
    machine: options.MachineFilter = None,
    environment: Annotated[str | None, typer.Option(metavar="TEXT", help="A part of a stored name.")] = None,
    device: options.DeviceFilter = None,
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
) -> None:
    """List the lasting steps in the stored history, grouped into events by their commits."""
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.cli.reviewing import Wanted, review_changes

    if (acknowledge is None) != (not (note or "").strip()) or (event and acknowledge):
        raise CommandError("to acknowledge an event, give both --acknowledge EVENT and --note TEXT")
    wanted = Wanted(
        project=project, machine=machine, environment=environment, device=device, bench=tuple(bench or ()),
        variants=variant or (), threshold=threshold,
    )  # fmt: skip
    review_changes(
        db,
        wanted,
        event if acknowledge is None else acknowledge,
        note,
        only_open,
        ReportFiles.apart_from(db, json_file, markdown),
    )
