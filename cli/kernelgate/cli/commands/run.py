"""`kernelgate run`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli import options


def run(
    quick: options.Quick = False,
    bench: options.Benches = None,
    variant: options.Variants = None,
    axis: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="The parameter whose values are interleaved and ranked. Repeat it to rank combinations. "
            "Default: `variant`, or else the one that most likely chooses an implementation.",
        ),
    ] = None,
    baseline: options.Baseline = None,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A project's asv.conf.json. Its suite is measured instead of the library's, from the "
            "working tree, on this interpreter.",
        ),
    ] = None,
    pytest: options.Pytest = None,
    google_benchmark: options.GoogleBenchmark = None,
    command: options.Commands = None,
    build: options.BuildCommand = None,
    python: options.Python = None,
    pattern: options.PrintedPatterns = None,
    unit: options.Unit = None,
    repo: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="For a project's suite: the working tree. "
            "Default: the repo in asv.conf.json, or the current one.",
        ),
    ] = None,
    environment: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="With --config: use the variables of the first environment in asv's matrix that has this "
            "in its name.",
        ),
    ] = None,
    cases: options.Cases = None,
    plugins: options.Plugins = None,
    tuning: options.Tuning = None,
    device: options.Device = None,
    rounds: options.Rounds = None,
    timeout: options.Timeout = None,
    shard: options.Shard = None,
    commit: options.Commit = None,
    machine: options.Machine = None,
    project: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            callback=options.label,
            help="The project to store the results under. Default: the suite's project, or "
            f"`{options.DEFAULT_PROJECT}`.",
        ),
    ] = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Measure the variants of the library or of a project's suite, store the results, and rank them.

    With --quick it prints one line for each suite, unless --bench, --cases or --axis is given.
    """
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.cli.running import RunRequest, run_and_rank

    request = RunRequest(
        config=config,
        suite=options.suite_of(pytest, google_benchmark, command, build, python, pattern, unit),
        repo=repo,
        environment=environment,
        quick=quick,
        bench=tuple(bench or ()),
        variants=variant or (),
        axes=tuple(dict.fromkeys(axis or ())),
        baseline=baseline,
        has_own_cases=bool(cases),
        plugins=plugins or (),
        device=device,
        rounds=rounds,
        timeout=timeout,
        shard=options.shard_of(shard),
        commit=commit,
        machine=machine,
        project=project,
    )
    run_and_rank(db, request, ReportFiles.apart_from(db, json_file, markdown, html))
