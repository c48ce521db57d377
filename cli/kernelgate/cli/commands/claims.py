"""`kernelgate claims`."""

from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting


def claims(
    machine: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this machine's runs. Repeat it for more.")
    ] = None,
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
) -> None:
    """Put each claim of the five upstream experiments beside the stored results of a CPU and a GPU."""
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.reports.claims import claim_blocks, claims_json, find_claims
    from kernelgate.store.database import Database
    from kernelgate.store.errors import StoreError
    from kernelgate.store.selection import RunFilter, matching_runs

    files = ReportFiles.apart_from(db, json_file, markdown)
    with reporting(StoreError), Database(db) as database:
        named = {
            run.uid for name in machine or () for run in matching_runs(database, RunFilter(project, name))
        }
        runs = [run for run in matching_runs(database, RunFilter(project)) if not machine or run.uid in named]
        # asv's own results took no turns, so they have no paired rounds.
        if not (runs := [run for run in runs if run.tier == "full" and run.kind != "asv"]):
            raise CommandError("the claims need a full run: make one with `kernelgate run`, without --quick")
        findings = find_claims(database, runs)
    files.publish(claims_json(findings), list(claim_blocks(findings)))
