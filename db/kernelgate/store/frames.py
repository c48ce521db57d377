"""The stored measurements as a data frame."""

import json
import os

import numpy as np
import pandas as pd
import sqlalchemy as sa

from kernelgate.store.commits import commit_order, read_commits
from kernelgate.store.database import Database
from kernelgate.store.export import COLUMNS, about_run
from kernelgate.store.queries import among
from kernelgate.store.records import STATS
from kernelgate.store.schema import benchmarks, measurements, runs, samples, series
from kernelgate.store.selection import project_runs

_ROWS_AT_ONCE = 100_000


def read_frame(db: str | os.PathLike[str], *, project: str | None = None) -> pd.DataFrame:
    """One row for each measurement, oldest run first: the columns of `kernelgate export`, and `order`.

    `params` holds a dict, which the rows of a case share. `order` counts a project's commits from the oldest.
    """
    with Database(os.fspath(db)) as database:
        chosen = project_runs(database, project)[::-1]
        commits = {name: read_commits(database, name) for name in {run.project for run in chosen}}
        orders = {
            name: commit_order(known, (run for run in chosen if run.project == name))
            for name, known in commits.items()
        }
        with database.reading() as connection:
            ids = {row.uid: row.id for row in connection.execute(sa.select(runs.c.uid, runs.c.id))}
            cases = _cases(connection)
            outcomes = _outcomes(connection, [ids[run.uid] for run in chosen])
    about = pd.DataFrame(
        [
            {
                **about_run(run, commits[run.project].get(run.commit)),
                "started_at": run.started_at,
                "order": orders[run.project][run.commit],
            }
            for run in chosen
        ],
        index=[ids[run.uid] for run in chosen],
        columns=[name for name in (*COLUMNS, "order") if name not in (*cases, *outcomes)],
    )
    about["started_at"] = pd.to_datetime(about["started_at"], utc=True)
    outcomes["run_order"] = about.index.get_indexer(pd.Index(outcomes["run_id"]))
    outcomes = outcomes.sort_values(["run_order", "position"], ignore_index=True)
    parts = (about.loc[outcomes["run_id"]], cases.loc[outcomes["series_id"]], outcomes)
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)[[*COLUMNS, "order"]]


def _cases(connection: sa.Connection) -> pd.DataFrame:
    named = (benchmarks.c.name.label("benchmark"), benchmarks.c.version, benchmarks.c.unit)
    cases = pd.read_sql(sa.select(series.c.id, series.c.params, *named).join(benchmarks), connection, "id")
    return cases.assign(params=pd.Series(map(json.loads, cases["params"]), cases.index, dtype=object))


def _outcomes(connection: sa.Connection, run_ids: list[int]) -> pd.DataFrame:
    method = samples.c.group_uid.label("group"), samples.c.is_steady.label("steady")
    query = sa.select(measurements, *method).outerjoin(samples).where(among(measurements.c.run_id, run_ids))
    numbers = dict.fromkeys(("value", *STATS), np.float64)
    chunks = pd.read_sql(query.execution_options(stream_results=True), connection, chunksize=_ROWS_AT_ONCE)
    return pd.concat(chunk.astype(numbers) for chunk in chunks)
