"""`kernelgate nightly`."""

from typing import Annotated

import typer

from kernelgate.cli import options


def nightly(
    branch: Annotated[
        str | None,
        typer.Argument(
            metavar="BRANCH",
            help="The branch to follow. Default: the first of asv's branches, or the main one.",
        ),
    ] = None,
    budget: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            callback=options.seconds,
            help="The time after which no more work is started, builds included.",
        ),
    ] = 3600,
    since: Annotated[
        str | None, typer.Option(metavar="REVISION", help="Measure only the commits after this one.")
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try again the commits that did not build.")
    ] = False,
    shard: options.Shard = None,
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
    machine: options.Machine = None,
    project: options.ProjectOverride = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Measure a branch's new commits, and report what they changed."""
    from kernelgate.cli.nights import NightPlan, run_night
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
        machine=machine,
        shard=options.shard_of(shard),
        cases=cases or (),
        plugins=plugins or (),
        tuning=tuning,
    )
    plan = NightPlan(branch, since, budget, retry_failed)
    raise typer.Exit(run_night(setup, plan, db, ReportFiles(json_file, markdown, html)))
