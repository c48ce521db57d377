"""`kernelgate import`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli import options


def merge(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE",
            help="An asv results folder; a JSON file of pytest-benchmark, Google Benchmark or hyperfine, "
            "or a folder of them; or another kernelgate database. It is only read. May be repeated.",
        ),
    ],
    repo: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="The project's git repository, which gives the commits' order, subjects and links.",
        ),
    ] = None,
    project: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            callback=options.label,
            help="For files, the project to store them under. For a database, the only project to take.",
        ),
    ] = None,
    commit: Annotated[
        str | None,
        typer.Option(
            metavar="REVISION",
            callback=options.label,
            help="For JSON files: the commit that they measured. "
            "Default: the one in each file, or in its name.",
        ),
    ] = None,
    machine: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            callback=options.label,
            help="For JSON files: the machine that they were measured on. "
            "Default: the one in each file, or this one.",
        ),
    ] = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
) -> None:
    """Add another harness's results, or another database's, to this database.

    Importing twice doubles nothing. Exits 1 when a file could not be imported, and the rest were.
    """
    from kernelgate.cli.importing import import_sources
    from kernelgate.harness.workflows.importing import Labels

    labels = Labels(project=project, commit=commit, machine=machine)
    raise typer.Exit(import_sources(sources, db, labels, repo, json_file))
