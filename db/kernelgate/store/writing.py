"""Adds runs and measurements. Nothing measured is ever replaced."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from kernelgate.store import schema
from kernelgate.store.database import Database
from kernelgate.store.lookups import Lookups, in_chunks, storable
from kernelgate.store.records import STATS, Described, Measurement, Method, Run
from kernelgate.store.samples import encode_rounds


@dataclass
class Columns:
    """One run's measurements, side by side: millions of records would take too long to make."""

    statuses: list[str] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    """NaN where there is none, as in `stats`."""
    stats: dict[str, list[float]] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)
    """By position, as are `rounds` and `methods`."""
    rounds: dict[int, Sequence[Sequence[float]]] = field(default_factory=dict)
    methods: dict[int, Method] = field(default_factory=dict)

    @classmethod
    def of(cls, measurements: Sequence[Measurement]) -> "Columns":
        names = {name for each in measurements for name in each.stats}
        return cls(
            [each.status for each in measurements],
            [math.nan if each.value is None else each.value for each in measurements],
            {name: [each.stats.get(name, math.nan) for each in measurements] for name in names},
            {at: each.reason for at, each in enumerate(measurements) if each.reason is not None},
            {at: each.rounds for at, each in enumerate(measurements) if each.rounds},
            {at: each.method for at, each in enumerate(measurements)},
        )

    def only(self, positions: Sequence[int]) -> "Columns":
        moved = {old: new for new, old in enumerate(positions)}
        return Columns(
            [self.statuses[at] for at in positions],
            [self.values[at] for at in positions],
            {name: [column[at] for at in positions] for name, column in self.stats.items()},
            {moved[at]: reason for at, reason in self.reasons.items() if at in moved},
            {moved[at]: rounds for at, rounds in self.rounds.items() if at in moved},
            {moved[at]: method for at, method in self.methods.items() if at in moved},
        )


class Writer:
    """Adds to a database, and remembers the ids of its lookup rows from one transaction to the next."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lookups = Lookups(database)

    def save(self, run: Run, measurements: Iterable[Measurement] = ()) -> int:
        """Stores, in one transaction, whatever of these is not there yet. Returns how many that was."""
        with self.transaction() as batch:
            return batch.save(run, list(measurements))

    @contextmanager
    def transaction(self) -> Iterator["Batch"]:
        try:
            with self._database.writing() as connection:
                batch = Batch(self._database, connection, self._lookups)
                yield batch
                batch.flush()
        except BaseException:
            self._lookups.forget()
            raise


class Batch:
    """What one transaction adds."""

    def __init__(self, database: Database, connection: sa.Connection, lookups: Lookups) -> None:
        self._database, self.connection, self._lookups = database, connection, lookups
        self._rows: dict[str, list[Any]] = {
            name: [] for name in ("run_id", "series_id", "position", "status", "value")
        }
        self._samples: dict[str, list[Any]] = {column.name: [] for column in schema.samples.c}

    def save(self, run: Run, measurements: Sequence[Measurement]) -> int:
        runs, table = schema.runs, schema.measurements
        query = sa.select(runs.c.id, runs.c.finished_at).where(runs.c.uid == run.uid)
        stored = self.connection.execute(query).first()
        if stored and stored.finished_at:
            return 0
        run_id = stored.id if stored else self.add_runs([run])[0]
        if stored and run.finished_at:
            self.connection.execute(
                runs.update().where(runs.c.id == run_id).values(finished_at=run.finished_at)
            )
        present = set(self.connection.scalars(sa.select(table.c.series_id).where(table.c.run_id == run_id)))
        new: dict[int, Measurement] = {}
        for series_id, each in zip(self.series_ids(run.project, measurements), measurements, strict=True):
            if series_id not in present:
                new.setdefault(series_id, each)
        self.add_columns(run_id, list(new), Columns.of(list(new.values())), first_position=len(present))
        self.flush()
        return len(new)

    def add_runs(self, runs: Sequence[Run]) -> list[int]:
        """None of them may be stored yet."""
        commit_ids = self.commit_ids([(run.project, run.commit) for run in runs])
        rows = [
            {
                "commit_id": commit_id,
                "machine_id": self._described(schema.machines, run.machine),
                "device_id": run.device and self._described(schema.devices, run.device),
                "environment_id": self._described(schema.environments, run.environment),
                **{key: getattr(run, key) for key in ("uid", "tier", "dirty", "seed", "protocol")},
                "kind": run.kind.value,
                "is_narrowed": run.is_narrowed,
                "coverage": run.coverage and json.dumps(run.coverage),
                "suite_digest": run.suite_digest,
                "shard": run.shard and str(run.shard),
                "started_at": run.started_at,
                "finished_at": run.finished_at,
            }
            for run, commit_id in zip(runs, commit_ids, strict=True)
        ]
        if rows:
            self.connection.execute(schema.runs.insert(), rows)
        # SQLite has RETURNING only from 3.35.
        query = sa.select(schema.runs.c.uid, schema.runs.c.id)
        ids = {
            uid: run_id
            for uids in in_chunks([run.uid for run in runs])
            for uid, run_id in self.connection.execute(query.where(schema.runs.c.uid.in_(uids)))
        }
        return [ids[run.uid] for run in runs]

    def project_id(self, project: str) -> int:
        return self._lookups.id(self.connection, schema.projects, project)

    def commit_ids(self, projects_and_hashes: Sequence[tuple[str, str]]) -> list[int]:
        rows = [(self.project_id(project), commit) for project, commit in projects_and_hashes]
        return self._lookups.ids(self.connection, schema.commits, rows)

    def benchmark_ids(self, project: str, cases: Sequence[Measurement]) -> list[int]:
        project_id = self.project_id(project)
        rows = [(project_id, each.benchmark, each.version, each.unit) for each in cases]
        return self._lookups.ids(self.connection, schema.benchmarks, rows)

    def series_ids(self, project: str, cases: Sequence[Measurement]) -> list[int]:
        rows = [
            (
                benchmark_id,
                json.dumps(each.params),
                sorted_json(each.facts.to_json()),
                each.metric,
                each.suite,
                each.direction,
            )
            for benchmark_id, each in zip(self.benchmark_ids(project, cases), cases, strict=True)
        ]
        return self._lookups.ids(self.connection, schema.series, rows)

    def add_columns(
        self, run_id: int, series_ids: Sequence[int], columns: Columns, first_position: int = 0
    ) -> None:
        rows, count = self._rows, len(series_ids)
        before = len(rows["run_id"])
        rows["run_id"] += [run_id] * count
        rows["series_id"] += series_ids
        rows["position"] += range(first_position, first_position + count)
        rows["status"] += columns.statuses
        rows["value"] += columns.values
        # A column that no row fills is left out of the statement, which makes that quicker.
        for name in (name for name in STATS if name in columns.stats or name in rows):
            filled = rows.setdefault(name, [])
            filled += [math.nan] * (before - len(filled))
            filled += columns.stats.get(name) or [math.nan] * count
        if columns.reasons or "reason" in rows:
            reasons = rows.setdefault("reason", [])
            reasons += [None] * (before + count - len(reasons))
            for at, reason in columns.reasons.items():
                reasons[before + at] = storable(reason)
        for at, rounds in columns.rounds.items():
            for name, value in {
                "run_id": run_id,
                "series_id": series_ids[at],
                **encode_rounds(rounds),
                **columns.methods.get(at, Method())._asdict(),
            }.items():
                self._samples[name].append(value)

    def flush(self) -> None:
        for table, columns in ((schema.measurements, self._rows), (schema.samples, self._samples)):
            self._database.insert(self.connection, table, columns)
            for column in columns.values():
                column.clear()

    def _described(self, table: sa.Table, described: Described) -> int:
        return self._lookups.id(self.connection, table, described.name, sorted_json(described.details))


def sorted_json(details: Mapping[str, Any]) -> str:
    return json.dumps(details, sort_keys=True)
