"""Adds runs and measurements. Nothing stored is ever replaced."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from kernelgate.store import schema
from kernelgate.store.database import Database
from kernelgate.store.records import Described, Measurement, Run
from kernelgate.store.samples import encode_rounds


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ids: dict[tuple[Any, ...], int] = {}

    def save(self, run: Run, measurements: Iterable[Measurement] = ()) -> int:
        """Stores, in one transaction, whatever of these is not there yet. Returns how many that was."""
        try:
            with self._database.writing() as connection:
                project_id = self._lookup(connection, schema.projects, name=run.project)
                run_id = self._save_run(connection, run, project_id)
                return self._save_measurements(connection, run_id, project_id, measurements)
        except BaseException:
            self._ids.clear()  # Some may have been rolled back.
            raise

    def _save_run(self, connection: sa.Connection, run: Run, project_id: int) -> int:
        runs = schema.runs
        stored = connection.execute(
            sa.select(runs.c.id, runs.c.finished_at).where(runs.c.uid == run.uid)
        ).first()
        if stored:
            if run.finished_at and not stored.finished_at:
                connection.execute(
                    runs.update().where(runs.c.id == stored.id).values(finished_at=run.finished_at)
                )
            return int(stored.id)
        insert = runs.insert().values(
            uid=run.uid,
            commit_id=self._lookup(connection, schema.commits, project_id=project_id, hash=run.commit),
            machine_id=self._described(connection, schema.machines, run.machine),
            device_id=run.device and self._described(connection, schema.devices, run.device),
            environment_id=self._described(connection, schema.environments, run.environment),
            kind=run.kind,
            tier=run.tier,
            dirty=run.dirty,
            seed=run.seed,
            started_at=run.started_at,
            finished_at=run.finished_at,
        )
        return int(connection.execute(insert.returning(runs.c.id)).scalar_one())

    def _save_measurements(
        self, connection: sa.Connection, run_id: int, project_id: int, measurements: Iterable[Measurement]
    ) -> int:
        table = schema.measurements
        present = set(connection.scalars(sa.select(table.c.series_id).where(table.c.run_id == run_id)))
        rows, sample_rows = [], []
        for each in measurements:
            key = {"run_id": run_id, "series_id": self._series(connection, project_id, each)}
            if key["series_id"] in present:
                continue
            outcome = {"status": each.status, "value": each.value, "reason": each.reason}
            rows.append({**key, **outcome, "position": len(present)})
            present.add(key["series_id"])
            if each.rounds:
                sample_rows.append({**key, **encode_rounds(each.rounds)})
        if rows:
            connection.execute(table.insert(), rows)
        if sample_rows:
            connection.execute(schema.samples.insert(), sample_rows)
        return len(rows)

    def _series(self, connection: sa.Connection, project_id: int, each: Measurement) -> int:
        benchmark_id = self._lookup(
            connection, schema.benchmarks,
            project_id=project_id, name=each.benchmark, version=each.version, unit=each.unit,
        )  # fmt: skip
        params, facts = json.dumps(each.params), json.dumps(each.facts, sort_keys=True)
        return self._lookup(connection, schema.series, benchmark_id=benchmark_id, params=params, facts=facts)

    def _described(self, connection: sa.Connection, table: sa.Table, described: Described) -> int:
        details = json.dumps(described.details, sort_keys=True)
        return self._lookup(connection, table, name=described.name, details=details)

    def _lookup(self, connection: sa.Connection, table: sa.Table, **columns: str | int) -> int:
        key = (table.name, *columns.values())
        if key not in self._ids:
            digest = hashlib.sha256(json.dumps(columns, sort_keys=True).encode()).hexdigest()
            found = connection.scalar(sa.select(table.c.id).where(table.c.digest == digest))
            insert = table.insert().values(digest=digest, **columns).returning(table.c.id)
            self._ids[key] = found or connection.execute(insert).scalar_one()
        return self._ids[key]
