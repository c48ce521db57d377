"""Reads the values that runs of one place measured, by the million."""

import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from kernelgate.store.database import Database
from kernelgate.store.records import Measurement, Run
from kernelgate.store.schema import benchmarks, commits, measurements, projects, runs, series


@dataclass(frozen=True)
class Points:
    """Side by side, for each measurement that has a finite value."""

    runs: NDArray[np.intp]
    """Its run's place among those asked for."""
    series: NDArray[np.intp]
    values: NDArray[np.float64]


class HistoryReader:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        named = (benchmarks.c.name, benchmarks.c.version, benchmarks.c.unit, series.c.params, series.c.facts)
        is_own = projects.c.name == project
        with database.reading() as connection:
            of_runs = sa.select(runs.c.uid, runs.c.id).select_from(runs.join(commits).join(projects))
            self._run_ids = {row.uid: row.id for row in connection.execute(of_runs.where(is_own))}
            of_series = sa.select(series.c.id, *named).select_from(series.join(benchmarks).join(projects))
            self.cases = dict(_cases(connection.execute(of_series.where(is_own))))
        """By the id of the series. Each stands for it, and has no outcome."""

    def points(self, chosen: Sequence[Run]) -> Points:
        query = sa.select(measurements.c.series_id, measurements.c.value).where(
            measurements.c.run_id == sa.bindparam("run_id"), measurements.c.status == "ok"
        )
        with self._database.reading() as connection:
            parts = [
                np.fromiter(
                    itertools.chain.from_iterable(
                        connection.execute(query, {"run_id": self._run_ids[run.uid]}).all()
                    ),
                    float,
                )
                for run in chosen
            ]
        ids, values = np.concatenate(parts).reshape(-1, 2).T
        places = np.repeat(np.arange(len(parts)), [len(part) // 2 for part in parts])
        # A run under way may have added series since they were listed.
        kept = np.isfinite(values) & np.isin(ids.astype(np.intp), list(self.cases))
        return Points(places[kept], ids[kept].astype(np.intp), values[kept])


def _cases(rows: Iterable[Sequence[str]]) -> Iterable[tuple[int, Measurement]]:
    for key, name, version, unit, params, facts in rows:
        yield int(key), Measurement(
            benchmark=name, version=version, unit=unit, params=json.loads(params), facts=json.loads(facts),
            status="ok",
        )  # fmt: skip
