"""`kernelgate gate`."""

from enum import StrEnum
from typing import Annotated

import typer

from kernelgate.cli import options


class SuiteOwner(StrEnum):
    """Whose benchmarks a gate runs."""

    TREE = "tree"
    BASE = "base"


def gate(
    base: Annotated[
        str,
        typer.Argument(
            metavar="BASE",
            help="A revision, a source folder or an interpreter. For a revision, its merge base with the "
            "head is used.",
        ),
    ],
    head: Annotated[
        str | None,
        typer.Argument(
            metavar="HEAD",
            help="What to hold against the base, given in the same way. Default: the working tree.",
        ),
    ] = None,
    config: options.Config = None,
    pytest: options.Pytest = None,
    google_benchmark: options.GoogleBenchmark = None,
    command: options.Commands = None,
    build: options.BuildCommand = None,
    python: options.Python = None,
    pattern: options.PrintedPatterns = None,
    unit: options.Unit = None,
    timeout: options.Timeout = None,
    threshold: options.Threshold = None,
    budget: options.Budget = None,
    accept: options.Accept = None,
    measure_all: Annotated[
        bool,
        typer.Option("--measure-all", help="Also measure the cases that the change provably cannot reach."),
    ] = False,
    bench: options.Benches = None,
    variant: options.Variants = None,
    cases: options.Cases = None,
    plugins: options.ProjectPlugins = None,
    tuning: options.Tuning = None,
    device: options.Device = None,
    suite: Annotated[
        SuiteOwner,
        typer.Option(
            case_sensitive=False,
            metavar="tree|base",
            help="Whose benchmarks both sides run: the working tree's, or the base's.",
        ),
    ] = SuiteOwner.TREE,
    environment: options.Environment = None,
    repo: options.Repo = None,
    machine: options.Machine = None,
    project: options.ProjectOverride = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Measure two revisions, and say whether the head is slower.

    Exits 0 for pass, 1 for regression, 2 for a wrong call, 3 for broken, and 4 for inconclusive
    (5 with the setting on-inconclusive = "fail").
    """
    from kernelgate.cli.gating import gate_and_report
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.harness.workflows.gate import GateRequest

    request = GateRequest(
        base=base,
        head=head,
        config=config,
        suite=options.suite_of(pytest, google_benchmark, command, build, python, pattern, unit),
        timeout=timeout,
        repo=repo,
        base_suite=suite is SuiteOwner.BASE,
        environment=environment,
        threshold=threshold,
        budget=budget,
        bench=tuple(bench or ()),
        variants=variant or (),
        accept=tuple(accept or ()),
        measures_all=measure_all,
        device=device,
        project=project,
        machine=machine,
        cases=cases or (),
        plugins=plugins or (),
        tuning=tuning,
    )
    raise typer.Exit(gate_and_report(request, db, ReportFiles(json_file, markdown, html)))
