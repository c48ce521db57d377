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
            help="An asv results folder, or another kernelgate database. It is only read. May be repeated.",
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
            help="For a folder, the project to store it under. For a database, the only project to take.",
        ),
    ] = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
) -> None:
    """Add asv's results, or another database's, to this database.

    Importing twice doubles nothing. Exits 1 when a file could not be imported, and the rest were.
    """
    from kernelgate.cli.importing import import_sources

    raise typer.Exit(import_sources(sources, db, project, repo, json_file))
