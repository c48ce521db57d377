"""Tells, without reading the measurements, whether a project's results have changed."""

import hashlib

import sqlalchemy as sa

from kernelgate.store.database import Database
from kernelgate.store.queries import RUN_SIZE
from kernelgate.store.schema import benchmarks, commits, gates, projects, runs, series


def project_names(database: Database) -> list[str]:
    """Those with a run; the one that has the latest comes first."""
    query = (
        sa.select(projects.c.name).select_from(runs.join(commits).join(projects)).group_by(projects.c.name)
    )
    with database.reading() as connection:
        return list(connection.scalars(query.order_by(sa.func.max(runs.c.started_at).desc())))


def stamp_of(database: Database, project: str) -> str:
    """A digest of the project's results. Acknowledgements are no part of it."""
    growing = sa.case((runs.c.finished_at.is_(None), RUN_SIZE))
    described = (commits.c[name] for name in ("generation", "subject", "url", "is_dropped"))
    of_runs = sa.select(runs.c.id, runs.c.uid, growing, gates.c.verdict, *described).select_from(
        runs.join(commits).join(projects).outerjoin(gates, gates.c.head_run_id == runs.c.id)
    )
    of_series = sa.select(series.c.id, series.c.benchmark_id, series.c.params).select_from(
        series.join(benchmarks).join(projects)
    )
    digest = hashlib.sha256()
    with database.reading() as connection:
        for query in (of_runs.order_by(runs.c.id), of_series.order_by(series.c.id)):
            rows = connection.execute(query.where(projects.c.name == project)).cursor.fetchall()
            digest.update(ascii(rows).encode())
    return digest.hexdigest()
