"""`kernelgate bisect`."""

from typing import Annotated

import typer

from kernelgate.cli import options


def bisect(
    start: Annotated[
        str,
        typer.Argument(
            metavar="EVENT|GOOD", help="An id from `kernelgate changes`, or a revision before the step."
        ),
    ],
    bad: Annotated[str | None, typer.Argument(metavar="BAD", help="A revision after the step.")] = None,
    budget: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", callback=options.seconds, help="The most time to measure each pair for."
        ),
    ] = 120,
    threshold: Annotated[
        float | None,
        typer.Option(
            parser=options.threshold,
            metavar="FRACTION",
            help="The smallest step to look for. Default: 3%, or half of a smaller event.",
        ),
    ] = None,
    bench: options.Benches = None,
    variant: options.Variants = None,
    cases: options.Cases = None,
    plugins: options.ProjectPlugins = None,
    tuning: options.Tuning = None,
    device: options.Device = None,
    config: options.Config = None,
    pytest: options.Pytest = None,
    google_benchmark: options.GoogleBenchmark = None,
    command: options.Commands = None,
    build: options.BuildCommand = None,
    python: options.Python = None,
    pattern: options.PrintedPatterns = None,
    unit: options.Unit = None,
    timeout: options.Timeout = None,
    environment: options.Environment = None,
    repo: options.Repo = None,
    project: options.ProjectOverride = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Find the commit that made a benchmark slower.

    Exits 0 when it names one, 1 when the step does not reproduce, 2 for a wrong call, and 4 if inconclusive.
    """
    from kernelgate.cli.bisecting import bisect_and_report
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.harness.host import Setup

    setup = Setup(
        config=config,
        suite=options.suite_of(pytest, google_benchmark, command, build, python, pattern, unit),
        timeout=timeout,
        repo=repo,
        environment=environment,
        bench=tuple(bench or ()),
        variants=variant or (),
        device=device,
        project=project,
        cases=cases or (),
        plugins=plugins or (),
        tuning=tuning,
    )
    raise typer.Exit(
        bisect_and_report(
            setup, (start, bad), threshold, budget, db, ReportFiles.apart_from(db, json_file, markdown, html)
        )
    )
