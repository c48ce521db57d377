"""`kernelgate import`."""

from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import reporting
from kernelgate.cli.terminal import progress, say


def merge(
    source: Annotated[str, typer.Argument(help="Another kernelgate database. It is only read.")],
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
) -> None:
    """Add another kernelgate database's runs to this one. Importing twice doubles nothing."""
    from kernelgate.store.database import Database, StoreError
    from kernelgate.store.merging import merge_runs
    from kernelgate.store.selection import project_runs

    total = added = 0
    with reporting(StoreError), Database(source) as origin:
        runs = project_runs(origin, project)[::-1]
        with Database(db, writable=True) as target, progress(len(runs)) as step:
            for present, new in merge_runs(origin, target, runs):
                total, added = total + present, added + new
                step("importing")
    say(f"Added {added} measurements from {len(runs)} runs to {db}; {total - added} were already there.")
