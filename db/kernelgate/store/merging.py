"""Copies one kernelgate database into another."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa

from kernelgate.store import schema
from kernelgate.store.acknowledgements import read_acknowledgements, save_acknowledgements
from kernelgate.store.commits import describe_commits, read_commits
from kernelgate.store.database import Database
from kernelgate.store.gates import copy_gate, gate_links
from kernelgate.store.params import reprs_of
from kernelgate.store.queries import finished_sizes, list_runs, measurements_of, read_measurements
from kernelgate.store.records import Commit, Measurement, Run, RunKind
from kernelgate.store.writing import Batch, Writer

AsvKey = tuple[str, str, str, str]


def merge_runs(source: Database, target: Database, runs: Sequence[Run]) -> Iterator[tuple[int, int]]:
    """Yields, for each run, how many measurements it has and how many of them were new.

    A run is one transaction, and keeps its uid, so an interrupted or repeated merge doubles nothing.
    """
    writer, complete = Writer(target), finished_sizes(target)
    arriving, files = {run.uid for run in runs}, _shared_files([*list_runs(target), *runs])
    for run in runs:
        if run.kind is RunKind.ASV and _asv_key(run) in files:
            continue
        if run.uid in complete:
            yield complete[run.uid], 0
        else:
            measurements = read_measurements(source, run)
            yield len(measurements), writer.save(run, measurements)
    for own in files.values():
        if any(run.uid in arriving for run in own):
            imports = [run for run in own if run.uid in arriving and run.kind is RunKind.ASV]
            offered = {run.uid: read_measurements(source, run) for run in imports}
            with writer.transaction() as batch:
                counts = list(_store_once(batch, own, offered))
            yield from counts
    linked = gate_links(target)
    for head, base in gate_links(source).items():
        if arriving >= {head, base} and head not in linked:
            copy_gate(source, target, head)
    for project in dict.fromkeys(run.project for run in runs):
        known = read_commits(target, project)
        described = [
            _joined(each, known.get(each.hash, each)) for each in read_commits(source, project).values()
        ]
        with writer.transaction() as batch:
            describe_commits(batch, project, described)
        save_acknowledgements(target, project, read_acknowledgements(source, project))


def _asv_key(run: Run) -> AsvKey:
    """What asv keeps one file for. It knows of no device."""
    return run.project, run.commit, run.machine.name, run.environment.name


def _shared_files(runs: Sequence[Run]) -> dict[AsvKey, list[Run]]:
    """The runs that may hold the same results, oldest first: one file's imports, and its nightlies."""
    files = defaultdict(list)
    for run in sorted({run.uid: run for run in runs}.values(), key=lambda run: (run.started_at, run.uid)):
        if run.kind.follows_branch:
            files[_asv_key(run)].append(run)
    return {
        key: own for key, own in files.items() if len(own) > 1 and any(run.kind is RunKind.ASV for run in own)
    }


def _store_once(
    batch: Batch, runs: Sequence[Run], offered: Mapping[str, Sequence[Measurement]]
) -> Iterator[tuple[int, int]]:
    """Leaves each of asv's results in the nightly that measured it, or else in the first import that has it.

    That rule does not ask which database a run came from, so merges in any order end alike.
    """
    stored = {run.uid: measurements_of(batch.connection, run.uid) for run in runs}
    nightlies = [run for run in runs if run.kind is RunKind.NIGHTLY]
    measured = {_outcome(each) for run in nightlies for each in stored[run.uid]}
    had, placed = {_result(each) for own in stored.values() for each in own}, set[object]()
    for run in (run for run in runs if run.kind is RunKind.ASV):
        kept = {
            _result(each): each
            for each in (*offered.get(run.uid, ()), *stored[run.uid])
            # In a nightly's file, what it did not measure is a gap in the grid.
            if _result(each) not in placed
            and _outcome(each) not in measured
            and not (nightlies and each.status == "skipped")
        }
        placed |= kept.keys()
        if kept.keys() != set(map(_result, stored[run.uid])):
            _remove(batch, run)
            if kept:
                batch.save(run, list(kept.values()))
        if run.uid in offered:
            yield len(offered[run.uid]), len(kept.keys() - had)


def _outcome(each: Measurement) -> object:
    return each.benchmark, each.version, reprs_of(each), each.status, each.value


def _result(each: Measurement) -> object:
    return _outcome(each), ascii(each.rounds)


def _remove(batch: Batch, run: Run) -> None:
    run_id = sa.select(schema.runs.c.id).where(schema.runs.c.uid == run.uid).scalar_subquery()
    for table in (schema.samples, schema.measurements):
        batch.connection.execute(table.delete().where(table.c.run_id == run_id))
    batch.connection.execute(schema.runs.delete().where(schema.runs.c.uid == run.uid))


def _joined(one: Commit, other: Commit) -> Commit:
    """The same in either order. What git said comes first, and a commit that came back is not dropped."""
    first, second = sorted((one, other), key=lambda each: (each.generation or 0, ascii(each)), reverse=True)
    facts = {
        name: getattr(first, name) or getattr(second, name) for name in ("authored_at", "subject", "url")
    }
    states = [each.is_dropped for each in (one, other) if each.is_dropped is not None]
    return replace(first, **facts, is_dropped=min(states, default=None))
