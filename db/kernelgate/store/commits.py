"""What is known of commits beyond their hashes, and the order that follows from it."""

import bisect
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import sqlalchemy as sa

from kernelgate.store.database import Database
from kernelgate.store.lookups import storable
from kernelgate.store.records import Commit, Run
from kernelgate.store.schema import commits, projects
from kernelgate.store.writing import Batch

_FACTS = ("authored_at", "generation", "subject", "url", "is_dropped")


def short_hash(commit: str, digits: int = 8) -> str:
    """A name that is no hash, such as a folder's, stays whole."""
    return commit[:digits] if re.fullmatch("[0-9a-fA-F]{12,}", commit) else commit


def describe_commits(batch: Batch, project: str, described: Sequence[Commit]) -> None:
    """What a record leaves open stays as it is stored."""
    rows = [
        {
            "commit_id": commit_id,
            "new_authored_at": each.authored_at,
            "new_generation": each.generation,
            "new_subject": each.subject and storable(each.subject),
            "new_url": each.url and storable(each.url),
            "new_is_dropped": each.is_dropped,
        }
        for commit_id, each in zip(
            batch.commit_ids([(project, each.hash) for each in described]), described, strict=True
        )
    ]
    values = {
        name: sa.func.coalesce(sa.bindparam(f"new_{name}", type_=commits.c[name].type), commits.c[name])
        for name in _FACTS
    }
    if rows:
        batch.connection.execute(
            commits.update().where(commits.c.id == sa.bindparam("commit_id")).values(values), rows
        )


def read_commits(database: Database, project: str) -> dict[str, Commit]:
    query = sa.select(commits.c.hash, *(commits.c[name] for name in _FACTS)).join(projects)
    with database.reading() as connection:
        return {row.hash: Commit(*row) for row in connection.execute(query.where(projects.c.name == project))}


def commit_order(known: Mapping[str, Commit], runs: Iterable[Run]) -> dict[str, int]:
    return {commit.hash: at for at, commit in enumerate(in_order(known, runs))}


def in_order(known: Mapping[str, Commit], runs: Iterable[Run]) -> list[Commit]:
    """Oldest first: as git has them, and where git was not asked, by their dates or first runs."""
    first_runs: dict[str, datetime] = {}
    for run in runs:
        first_runs[run.commit] = min(run.started_at, first_runs.get(run.commit, run.started_at))

    def when(commit: Commit) -> tuple[datetime, datetime, str]:
        measured = first_runs.get(commit.hash, datetime.max)
        return commit.authored_at or measured, measured, commit.hash

    placed = sorted((c for c in known.values() if c.generation), key=lambda c: (c.generation, when(c)))
    # Dates may run backwards, so each counts as no earlier than those before it.
    dates = list(itertools.accumulate(map(when, placed), max))
    places = {commit.hash: (at, 1) for at, commit in enumerate(placed)}
    return sorted(
        known.values(), key=lambda c: (places.get(c.hash) or (bisect.bisect(dates, when(c)), 0), when(c))
    )
