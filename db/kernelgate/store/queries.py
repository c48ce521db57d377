"""Reads runs and measurements."""

import functools
import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from kernelgate.store import schema
from kernelgate.store.database import Database
from kernelgate.store.facts import CaseFacts
from kernelgate.store.lookups import in_chunks
from kernelgate.store.records import BUILD, STATS, Coverage, Described, Measurement, Method, Run, RunKind
from kernelgate.store.samples import decode_rounds
from kernelgate.store.schema import benchmarks, measurements, runs, samples, series
from kernelgate.store.shards import Shard

# Every run repeats the same few thousand texts. Callers only read what comes back.
_parsed = functools.lru_cache(maxsize=1 << 14)(json.loads)

CASE_COLUMNS = (
    *(benchmarks.c[name] for name in ("name", "version", "unit")),
    *(series.c[name] for name in ("params", "facts", "metric", "suite", "direction")),
)
"""What a series and its benchmark say of a case."""

RUN_SIZE = sa.select(sa.func.count()).where(measurements.c.run_id == runs.c.id).scalar_subquery()
"""For a query of runs: how many measurements each has."""


def among(column: sa.Column[Any], ids: Collection[int]) -> sa.ColumnElement[bool]:
    """Written into the statement, since a database binds only so many values."""
    return column.in_(sa.bindparam(None, list(ids), expanding=True, literal_execute=True, type_=sa.Integer))


def list_runs(database: Database) -> list[Run]:
    """Newest first."""
    described = {"machine": schema.machines, "device": schema.devices, "environment": schema.environments}
    query = (
        sa.select(runs, schema.projects.c.name.label("project"), schema.commits.c.hash)
        .select_from(runs.join(schema.commits).join(schema.projects))
        .order_by(runs.c.started_at.desc(), runs.c.uid)
    )
    for role, table in described.items():
        query = query.outerjoin(table).add_columns(
            table.c.name.label(role), table.c.details.label(f"{role}_details")
        )
    with database.reading() as connection:
        return [_run(row) for row in connection.execute(query)]


def finished_sizes(database: Database) -> dict[str, int]:
    """How many measurements each finished run has, by its uid."""
    query = sa.select(runs.c.uid, RUN_SIZE).where(runs.c.finished_at.is_not(None))
    with database.reading() as connection:
        return {row[0]: row[1] for row in connection.execute(query)}


def unbuilt_runs(database: Database) -> dict[str, str]:
    """The end of the build's log, by the uid of each run whose commit did not build."""
    is_build = benchmarks.c.name == BUILD
    with database.reading() as connection:
        failures = list(connection.scalars(sa.select(series.c.id).join(benchmarks).where(is_build)))
        is_own = measurements.c.run_id == runs.c.id, measurements.c.series_id.in_(failures)
        log = sa.select(sa.func.coalesce(measurements.c.reason, "")).where(*is_own).limit(1).scalar_subquery()
        return {uid: own for uid, own in connection.execute(sa.select(runs.c.uid, log)) if own is not None}


def failure_reasons(database: Database, chosen: Sequence[Run]) -> Iterator[tuple[str, str]]:
    """Each run's uid, with each distinct reason of its failures."""
    query = sa.select(runs.c.uid, measurements.c.reason).distinct().join(measurements)
    query = query.where(measurements.c.status == "failed", measurements.c.reason.is_not(None))
    with database.reading() as connection:
        for uids in in_chunks([run.uid for run in chosen]):
            yield from connection.execute(query.where(runs.c.uid.in_(uids))).tuples()


def read_measurements(database: Database, run: Run, names: Sequence[str] | None = None) -> list[Measurement]:
    """In the order that they were measured; all of the run's, or those of the named benchmarks."""
    with database.reading() as connection:
        return measurements_of(connection, run.uid, names)


def measurements_of(
    connection: sa.Connection, uid: str, names: Sequence[str] | None = None
) -> list[Measurement]:
    outcome = (measurements.c[name] for name in ("status", "reason", "value", *STATS))
    sampled = (samples.c[name] for name in ("round_sizes", "doubles", *Method._fields))
    query = (
        sa.select(*CASE_COLUMNS, *outcome, *sampled, runs.c.kind, runs.c.protocol)
        .select_from(measurements.join(runs).join(series).join(benchmarks).outerjoin(samples))
        .where(runs.c.uid == uid)
        .order_by(measurements.c.position)
    )
    if names is not None:
        query = query.where(benchmarks.c.name.in_(names))
    return [
        case_of(
            row,
            status=row["status"],
            reason=row["reason"],
            rounds=decode_rounds(row["round_sizes"], row["doubles"]),
            stated=row["value"] if RunKind(row["kind"]).is_imported else None,
            stats={key: row[key] for key in STATS if row[key] is not None},
            protocol=row["protocol"],
            method=Method(*(row[key] for key in Method._fields)),
        )
        for row in connection.execute(query).mappings()
    ]


def case_of(row: sa.RowMapping, **outcome: Any) -> Measurement:
    """From a row that has the `CASE_COLUMNS`."""
    return Measurement(
        benchmark=row["name"],
        version=row["version"],
        unit=row["unit"],
        metric=row["metric"],
        suite=row["suite"],
        direction=row["direction"],
        params=_parsed(row["params"]),
        facts=_facts(row["facts"]),
        **outcome,
    )


@functools.lru_cache(maxsize=1 << 14)
def _facts(stored: str) -> CaseFacts:
    return CaseFacts.from_json(json.loads(stored))


def _run(row: Any) -> Run:
    return Run(
        uid=row.uid,
        project=row.project,
        commit=row.hash,
        dirty=row.dirty,
        machine=Described(row.machine, _parsed(row.machine_details)),
        device=None if row.device is None else Described(row.device, _parsed(row.device_details)),
        environment=Described(row.environment, _parsed(row.environment_details)),
        kind=RunKind(row.kind),
        tier=row.tier,
        seed=row.seed,
        started_at=row.started_at,
        finished_at=row.finished_at,
        shard=Shard.parse(row.shard) if row.shard else None,
        protocol=row.protocol,
        is_narrowed=row.is_narrowed,
        coverage=Coverage(*map(tuple, _parsed(row.coverage))) if row.coverage else None,
        suite_digest=row.suite_digest,
    )
