"""Copies one kernelgate database into another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

import sqlalchemy as sa

from kernelgate.store import schema
from kernelgate.store.acknowledgements import read_acknowledgements, save_acknowledgements
from kernelgate.store.commits import describe_commits, read_commits
from kernelgate.store.database import Database
from kernelgate.store.gates import copy_gate, gate_links
from kernelgate.store.params import reprs_of
from kernelgate.store.queries import finished_sizes, list_runs, read_measurements
from kernelgate.store.records import Run, RunKind
from kernelgate.store.writing import Writer


def merge_runs(source: Database, target: Database, runs: Sequence[Run]) -> Iterator[tuple[int, int]]:
    """Yields, for each run, how many measurements it has and how many of them were new.

    A run is one transaction, and keeps its uid, so an interrupted or repeated merge doubles nothing.
    """
    writer, complete = Writer(target), finished_sizes(target)
    for run in runs:
        if run.uid in complete:
            yield complete[run.uid], 0
        else:
            measurements = read_measurements(source, run)
            yield len(measurements), writer.save(run, measurements)
    merged, linked = {run.uid for run in runs}, gate_links(target)
    for head, base in gate_links(source).items():
        if merged >= {head, base} and head not in linked:
            copy_gate(source, target, head)
    for project in dict.fromkeys(run.project for run in runs):
        described = list(read_commits(source, project).values())
        with writer.transaction() as batch:
            describe_commits(batch, project, described)
        save_acknowledgements(target, project, read_acknowledgements(source, project))
    _drop_copies(target)


def _drop_copies(database: Database) -> None:
    """asv's files that a nightly wrote may have been imported before the runs that they repeat."""
    runs, nightlies = list_runs(database), defaultdict(list)
    for run in runs:
        if run.kind is RunKind.NIGHTLY:
            nightlies[_asv_key(run)].append(run)
    for run in (run for run in runs if run.kind is RunKind.ASV):
        own = nightlies.get(_asv_key(run), [])
        if not any(abs(each.started_at - run.started_at) <= timedelta(milliseconds=1) for each in own):
            continue
        if _values(database, [run]) <= _values(database, own):
            with database.writing() as connection:
                run_id = sa.select(schema.runs.c.id).where(schema.runs.c.uid == run.uid).scalar_subquery()
                for table in (schema.samples, schema.measurements):
                    connection.execute(table.delete().where(table.c.run_id == run_id))
                connection.execute(schema.runs.delete().where(schema.runs.c.uid == run.uid))


def _asv_key(run: Run) -> tuple[str, ...]:
    """What names a run in asv's results, which know of no device."""
    return run.project, run.commit, run.machine.name, run.environment.name


def _values(database: Database, runs: Sequence[Run]) -> set[object]:
    """Less the skips, which in a nightly's file are also the gaps in a grid."""
    return {
        (each.benchmark, each.version, reprs_of(each), each.value)
        for run in runs
        for each in read_measurements(database, run)
        if each.status != "skipped"
    }
