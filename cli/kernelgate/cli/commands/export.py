"""`kernelgate export`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import reporting


class Format(StrEnum):
    """What an export is written as."""

    CSV = "csv"
    JSON = "json"


def export(
    form: Annotated[
        Format,
        typer.Option("--format", case_sensitive=False, metavar="csv|json", help="The format to write."),
    ] = Format.CSV,
    samples: Annotated[bool, typer.Option("--samples", help="Add each round's raw samples.")] = False,
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
) -> None:
    """Write every stored measurement as CSV or JSON.

    The rows go to standard output, oldest first.
    """
    from kernelgate.store.database import Database
    from kernelgate.store.errors import StoreError
    from kernelgate.store.export import export_rows, write_csv, write_json
    from kernelgate.store.selection import project_runs

    with reporting(StoreError), Database(db) as database:
        rows = export_rows(database, project_runs(database, project)[::-1], with_samples=samples)
        if form is Format.JSON:
            write_json(rows, sys.stdout)
        else:
            write_csv(rows, sys.stdout, with_samples=samples)
