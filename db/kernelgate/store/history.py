"""Reads the values that runs measured, by the million."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from kernelgate.store.database import Database
from kernelgate.store.queries import CASE_COLUMNS, among, case_of
from kernelgate.store.records import Run
from kernelgate.store.schema import benchmarks, commits, measurements, projects, runs, series

# For more series than this, reading a whole run is quicker than seeking each.
_MOST_SOUGHT = 300


@dataclass(frozen=True)
class Points:
    """Parallel arrays, with an entry for each measurement that has a finite value."""

    runs: NDArray[np.intp]
    """The index of its run among those asked for."""
    series: NDArray[np.intp]
    values: NDArray[np.float64]


@dataclass(frozen=True)
class NumberedPoints(Points):
    """The same arrays, and how many calls another harness made in each sample, or 0."""

    numbers: NDArray[np.float64]


@dataclass(frozen=True)
class Statuses(Points):
    """The same arrays for every measurement. The value is NaN where there is none."""

    has_failed: NDArray[np.bool_]


class HistoryReader:
    """A reader of one project's values, without their samples."""

    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        is_own = projects.c.name == project
        with database.reading() as connection:
            of_runs = sa.select(runs.c.uid, runs.c.id).select_from(runs.join(commits).join(projects))
            self._run_ids = {row.uid: row.id for row in connection.execute(of_runs.where(is_own))}
            of_series = sa.select(series.c.id, *CASE_COLUMNS).select_from(
                series.join(benchmarks).join(projects)
            )
            rows = connection.execute(of_series.where(is_own)).mappings()
            self.cases = {int(row["id"]): case_of(row, status="ok") for row in rows}
        """Each series' case, by the id of the series. These records have no values."""

    def points(self, chosen: Sequence[Run]) -> NumberedPoints:
        number = sa.func.coalesce(measurements.c.number, 0)
        query = sa.select(measurements.c.series_id, measurements.c.value, number).where(
            measurements.c.run_id == sa.bindparam("run_id"), measurements.c.status == "ok"
        )
        with self._database.reading() as connection:
            parts = [
                np.fromiter(
                    itertools.chain.from_iterable(
                        connection.execute(query, {"run_id": self._run_ids[run.uid]}).cursor.fetchall()
                    ),
                    float,
                )
                for run in chosen
            ]
        ids, values, numbers = np.concatenate(parts).reshape(-1, 3).T
        indices = np.repeat(np.arange(len(parts)), [len(part) // 3 for part in parts])
        # A run under way may have added series since they were listed.
        kept = np.isfinite(values) & np.isin(ids.astype(np.intp), list(self.cases))
        return NumberedPoints(indices[kept], ids[kept].astype(np.intp), values[kept], numbers[kept])

    def statuses(self, chosen: Sequence[Run], series_ids: Collection[int]) -> Statuses:
        indices = {self._run_ids[run.uid]: at for at, run in enumerate(chosen)}
        columns = measurements.c
        query = sa.select(
            columns.run_id, columns.series_id, columns.value, sa.cast(columns.status == "failed", sa.Integer)
        ).where(among(columns.run_id, indices))
        if len(series_ids) <= _MOST_SOUGHT:
            query = query.where(among(columns.series_id, series_ids))
        with self._database.reading() as connection:
            rows = connection.execute(query).cursor.fetchall()
        table = np.fromiter(itertools.chain.from_iterable(rows), float, 4 * len(rows)).reshape(-1, 4)
        run_ids, ids, values, has_failed = table[np.isin(table[:, 1].astype(np.intp), list(series_ids))].T
        index_of = np.zeros(max(indices, default=0) + 1, np.intp)
        index_of[list(indices)] = list(indices.values())
        values = np.where(np.isfinite(values), values, np.nan)
        return Statuses(index_of[run_ids.astype(np.intp)], ids.astype(np.intp), values, has_failed > 0)

    def series_in(self, chosen: Sequence[Run], *, without_value: bool = False) -> list[int]:
        """The ids of the series that any of the runs has, oldest first."""
        is_chosen = among(measurements.c.run_id, [self._run_ids[run.uid] for run in chosen])
        query = sa.select(measurements.c.series_id).distinct().where(is_chosen)
        with self._database.reading() as connection:
            found = connection.scalars(query.where(measurements.c.status != "ok") if without_value else query)
            return sorted(self.cases.keys() & set(found))
