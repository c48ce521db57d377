"""`kernelgate run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError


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
    repo: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="With --config: the working tree. Default: the repo in that file."),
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
            help="The project to store the results under. Default: the one that --config names, or "
            f"`{options.DEFAULT_PROJECT}`.",
        ),
    ] = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Measure the variants of the library or of any asv suite, store the results, and rank them.

    With --quick it prints one line for each suite, unless --bench, --cases or --axis is given.
    """
    if config:
        library_only = {"--cases (or $KERNELGATE_CASES)": cases, "--plugin": plugins, "--device": device}
        _refuse(library_only, "is for the library's own suites: drop it, or drop --config")
    else:
        _refuse({"--repo": repo, "--environment": environment}, "is for a project's suite: add --config")

    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.cli.running import RunRequest, run_and_rank

    request = RunRequest(
        config=config,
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


def _refuse(given: Mapping[str, object], why: str) -> None:
    for option, value in given.items():
        if value is not None:
            raise CommandError(f"{option} {why}")
