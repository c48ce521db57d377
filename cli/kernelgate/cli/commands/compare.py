"""`kernelgate compare`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting

_SIDE = "A commit, a run's id, a machine or an environment."
_TWICE = "Give it once for both sides, or twice: for A, then for B."


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help=f"The base. {_SIDE}")],
    b: Annotated[str, typer.Argument(metavar="B", help=f"The head. {_SIDE}")],
    machine: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"The machine to use. {_TWICE}")
    ] = None,
    environment: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"The environment to use. {_TWICE}")
    ] = None,
    device: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help=f"cpu, gpu, or a part of a device's name. {_TWICE}"),
    ] = None,
    quick: options.TierFilter = None,
    kind: Annotated[
        Literal["run", "nightly", "asv", "imported"] | None,
        typer.Option(
            metavar="run|nightly|asv|imported", help="Use only runs of this kind, and no stored gate."
        ),
    ] = None,
    threshold: options.Threshold = None,
    accept: options.Accept = None,
    bench: options.Benches = None,
    variant: options.Variants = None,
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Compare two stored commits, runs or machines, as the gate would.

    Its exit codes are the gate's, from 0 to 4.
    """
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.harness.errors import HarnessError
    from kernelgate.harness.settings import settings_near
    from kernelgate.history.results import open_projects
    from kernelgate.history.run_pairs import RunName
    from kernelgate.reports.comparisons.report import EXIT_CODES
    from kernelgate.reports.comparisons.stored import CompareRequest, compare_stored
    from kernelgate.store.database import Database
    from kernelgate.store.errors import StoreError
    from kernelgate.store.location import hide_passwords
    from kernelgate.store.records import RunKind

    def of_side(side: int, name: str, values: list[str] | None) -> str | None:
        if len(values or ()) > 2:
            raise CommandError(
                f"--{name} is given {len(values or ())} times: give it once, or once for each side"
            )
        return values[side] if values else None

    first, second = (
        RunName(
            name,
            of_side(side, "machine", machine),
            of_side(side, "environment", environment),
            of_side(side, "device", device),
        )
        for name, side in ((a, 0), (b, -1))
    )
    request = CompareRequest(
        first,
        second,
        tier=options.tier_of(quick),
        kind=RunKind(kind) if kind else None,
        threshold=threshold,
        accept=tuple(accept or ()),
        bench=tuple(bench or ()),
        variants=tuple(variant or ()),
        command=shlex.join(["kernelgate", *map(hide_passwords, sys.argv[1:])]),
    )
    files = ReportFiles.apart_from(db, json_file, markdown, html)
    with reporting(StoreError, HarnessError), files.reporting_errors(), Database(db) as database:
        comparison = compare_stored(
            open_projects(database, project), request, lambda: settings_near(Path.cwd()).scope, _resolve
        )
    files.deliver(comparison)
    raise typer.Exit(EXIT_CODES[comparison.judgement.verdict])


def _resolve(name: str) -> str:
    from kernelgate.harness.builds.repository import find_commit

    # A gate stores a source folder by its whole path.
    return find_commit(Path.cwd(), name) or os.path.realpath(name)
