"""`kernelgate claims`."""

from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting


def claims(
    machine: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use only this machine's runs. May be repeated.")
    ] = None,
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Hold five published experiments against the stored results."""
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.history.results import by_project
    from kernelgate.reports.claims import claim_blocks, claims_json, replicate
    from kernelgate.store.database import Database
    from kernelgate.store.errors import StoreError
    from kernelgate.store.selection import RunFilter, matching_runs

    files = ReportFiles.apart_from(db, json_file, markdown, html)
    with reporting(StoreError), Database(db) as database:
        named = {
            run.uid for name in machine or () for run in matching_runs(database, RunFilter(project, name))
        }
        runs = [run for run in matching_runs(database, RunFilter(project)) if not machine or run.uid in named]
        # asv's own results were not interleaved, so they have no paired rounds.
        if not (runs := [run for run in runs if run.tier == "full" and not run.kind.is_imported]):
            raise CommandError("the claims need a full run: make one with `kernelgate run`, without --quick")
        replications = replicate(by_project(database, runs))
    files.publish(claims_json(replications), list(claim_blocks(replications)))
