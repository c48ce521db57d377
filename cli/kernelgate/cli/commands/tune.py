"""`kernelgate tune`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli import options


def tune(
    output: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            callback=options.writable,
            help="The tuning file to write. One that is already there keeps its rules, except those "
            "that the search replaces or finds harmful.",
        ),
    ],
    bench: options.Benches = None,
    cases: options.Cases = None,
    plugins: options.Plugins = None,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            callback=options.seconds,
            help="The time for the whole search. Default: 60 for each case.",
        ),
    ] = None,
    device: options.Device = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            callback=options.seconds,
            help="A configuration hangs if its build and check, or one turn, take longer than this. "
            "Default: 10, or 4 times the built-in choice's if that is more.",
        ),
    ] = None,
    commit: options.Commit = None,
    machine: options.Machine = None,
    project: options.Project = options.DEFAULT_PROJECT,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Search for the fastest configurations, and write a tuning file for `auto`.

    Without --bench, --cases or an operation of your own, it tunes the quick cases. It goes on from
    the trials that the database holds.
    """
    import time

    started = time.monotonic()
    from kernelgate.cli.measuring import Labels
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.cli.searching import TuneRequest, tune_and_report

    options.keep_apart(db, output, json_file, markdown, html)
    request = TuneRequest(
        output=output,
        bench=tuple(bench or ()),
        plugins=plugins or (),
        budget=budget,
        started=started,
        device=device,
        timeout=timeout,
        labels=Labels(project, commit, machine),
    )
    raise typer.Exit(tune_and_report(request, db, ReportFiles(json_file, markdown, html)))
