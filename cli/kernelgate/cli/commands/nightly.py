"""`kernelgate nightly`."""

from typing import Annotated

import typer

from kernelgate.cli import options


def nightly(
    branch: Annotated[str | None, typer.Argument(help="Default: the first of asv's branches.")] = None,
    budget: Annotated[
        float,
        typer.Option(metavar="SECONDS", callback=options.seconds, help="After this, it starts nothing more."),
    ] = 3600,
    since: Annotated[
        str | None, typer.Option(metavar="REVISION", help="Only the commits after this one.")
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try again those that did not build.")
    ] = False,
    shard: options.Shard = None,
    bench: options.Benches = None,
    variant: options.Variants = None,
    cases: options.Cases = None,
    device: options.Device = None,
    config: options.Config = None,
    environment: options.Environment = None,
    repo: options.Repo = None,
    machine: options.Machine = None,
    project: options.ProjectOverride = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
) -> None:
    """Measure the commits that are new, newest first, and report the changes that they show."""
    from kernelgate.cli.nights import NightPlan, run_night
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.harness.host import Setup

    setup = Setup(
        config=config, repo=repo, environment=environment, bench=tuple(bench or ()), variants=variant or (),
        device=device, project=project, machine=machine, shard=options.shard_of(shard), cases=cases or (),
    )  # fmt: skip
    plan = NightPlan(branch, since, budget, retry_failed)
    raise typer.Exit(run_night(setup, plan, db, ReportFiles(json_file, markdown)))
