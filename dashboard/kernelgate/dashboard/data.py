"""Queries for the pages. Each reads the database afresh, so new results appear without a restart."""

import os

from kernelgate.store import selection
from kernelgate.store.database import Database
from kernelgate.store.records import Run
from kernelgate.store.selection import BenchmarkResults


def _database() -> Database:
    return Database(os.environ["KERNELGATE_DB"])


def variant_runs() -> list[Run]:
    """Newest first."""
    with _database() as database:
        return selection.matching_runs(
            database, selection.RunFilter(os.environ.get("KERNELGATE_PROJECT") or None)
        )


def latest_results(runs: list[Run]) -> list[BenchmarkResults]:
    with _database() as database:
        return selection.latest_results(database, runs)
