"""Imports a results folder: each file is a run, named by its content, and stored whole or not at all."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import sqlalchemy as sa

from kernelgate.harness.sources.asv.results import files
from kernelgate.harness.sources.asv.results.index import Index, cases_of, name_the_unlisted
from kernelgate.harness.sources.asv.results.results import Grid, ResultFile, read_result
from kernelgate.harness.sources.result_files import FileError, Tally, read_bytes
from kernelgate.store import schema
from kernelgate.store.commits import describe_commits
from kernelgate.store.database import Database
from kernelgate.store.lookups import in_chunks, storable
from kernelgate.store.params import reprs_of
from kernelgate.store.queries import measurements_of
from kernelgate.store.records import Commit, Measurement, Run, RunKind
from kernelgate.store.writing import Batch, Columns, Writer

# A commit to disk for each file would take most of the time. Other writers wait for one batch at most.
_BATCH_MEASUREMENTS, _BATCH_BYTES = 50_000, 16 << 20

ResultKey = tuple[str, str, str]
"""A commit, a machine and an environment: what asv keeps one file for."""


class FolderImport:
    """The import of one folder of asv's results."""

    def __init__(self, folder: Path, project: str) -> None:
        self.paths = files.result_paths(folder)
        self.tally = Tally(projects={project: None})
        self.folder, self.project = folder, project
        self._index_path = files.index_path(folder)
        self._index: Index = {}
        self._series: dict[Grid, list[int]] = {}

    def run(self, database: Database, on_file: Callable[[Path], None]) -> None:
        writer = Writer(database)
        if self._index_path.exists():
            try:
                self._index = files.parse(read_bytes(self._index_path))
            except FileError as error:
                self.tally.faults[self._index_path] = str(error)
        with writer.transaction() as batch:
            name_the_unlisted(batch, self.project, self._index)
            known = set(batch.connection.scalars(sa.select(schema.runs.c.uid)))
        for parsed in self._batches(known, on_file):
            with writer.transaction() as batch:
                self._store(batch, parsed)

    def _batches(self, known: set[str], on_file: Callable[[Path], None]) -> Iterator[dict[str, ResultFile]]:
        """New files by their runs' uids."""
        parsed: dict[str, ResultFile] = {}
        count = size = 0
        for path in self.paths:
            on_file(path)
            try:
                content = read_bytes(path)
                if (uid := self._uid(content)) in known:
                    self.tally.known_files += 1
                    continue
                parsed[uid] = read_result(files.parse(content), path.parent.resolve().name)
            except FileError as error:
                self.tally.faults[path] = str(error)
                continue
            known.add(uid)
            count, size = count + len(parsed[uid].columns.values), size + len(content)
            if count >= _BATCH_MEASUREMENTS or size >= _BATCH_BYTES:
                yield parsed
                parsed, count, size = {}, 0, 0
        if parsed:
            yield parsed

    def _uid(self, content: bytes) -> str:
        digest = hashlib.sha256(ascii(self.project).encode())
        digest.update(content)
        return digest.hexdigest()[:32]

    def _store(self, batch: Batch, parsed: dict[str, ResultFile]) -> None:
        commits = {each.commit: Commit(each.commit, each.authored_at) for each in parsed.values()}
        describe_commits(batch, self.project, list(commits.values()))
        self._find_series(batch, [grid for each in parsed.values() for grid in each.grids])
        earlier = _stored_runs(batch, batch.commit_ids([(self.project, commit) for commit in commits]))
        fresh, revised = {}, {}
        for uid, each in parsed.items():
            uids = earlier[
                storable(each.commit), storable(each.machine.name), storable(each.environment.name)
            ]
            if uid in uids:  # Another import is under way.
                self.tally.known_files += 1
                continue
            if uids:
                revised[uid] = list(uids)
            else:
                fresh[uid] = each
            uids.append(uid)
        run_ids = batch.add_runs([self._run(uid, each) for uid, each in fresh.items()])
        for run_id, each in zip(run_ids, fresh.values(), strict=True):
            self._add(batch, run_id, self._series_of(each), each.columns)
        for uid, others in revised.items():
            batch.flush()
            self._add_what_differs(batch, uid, parsed[uid], others)

    def _add_what_differs(self, batch: Batch, uid: str, result: ResultFile, others: Sequence[str]) -> None:
        """asv rewrites a file with its old results and the new, and a nightly's repeat what it stored."""

        def key(case: Measurement, status: str, value: float | None) -> object:
            return case.benchmark, case.version, reprs_of(case), status, value if status == "ok" else None

        stored = [each for other in others for each in measurements_of(batch.connection, other)]
        seen = {key(each, each.status, each.value) for each in stored}
        # A nightly writes the values of its rounds as asv's samples.
        sampled = {
            (key(each, each.status, each.value), tuple(samples))
            for each in stored
            for samples in (each.round_values, *each.rounds[:1])
        }
        is_mirror = result.is_from_nightly and bool(stored)
        cases = (case for grid in result.grids for case in cases_of(grid, self._index))
        columns = result.columns

        def is_new(at: int, own: object) -> bool:
            return (
                (own, tuple(columns.rounds[at][0])) not in sampled
                if at in columns.rounds
                else own not in seen
            )

        new = [
            at
            for at, (case, status, value) in enumerate(
                zip(cases, columns.statuses, columns.values, strict=True)
            )
            # In a nightly's file, what it did not measure is a gap in the grid.
            if not (is_mirror and status == "skipped") and is_new(at, key(case, status, value))
        ]
        if not new:
            self.tally.known_files += 1
            return
        series_ids = self._series_of(result)
        (run_id,) = batch.add_runs([self._run(uid, result)])
        self._add(batch, run_id, [series_ids[at] for at in new], columns.only(new))

    def _add(self, batch: Batch, run_id: int, series_ids: Sequence[int], columns: Columns) -> None:
        batch.add_columns(run_id, series_ids, columns)
        self.tally.added += len(series_ids)
        self.tally.new_files += 1

    def _find_series(self, batch: Batch, grids: Sequence[Grid]) -> None:
        unknown = {grid: cases_of(grid, self._index) for grid in set(grids) - self._series.keys()}
        ordered = sorted(unknown)
        ids = iter(batch.series_ids(self.project, [case for grid in ordered for case in unknown[grid]]))
        self._series.update((grid, list(itertools.islice(ids, len(unknown[grid])))) for grid in ordered)

    def _series_of(self, result: ResultFile) -> list[int]:
        return list(itertools.chain.from_iterable(map(self._series.__getitem__, result.grids)))

    def _run(self, uid: str, result: ResultFile) -> Run:
        return Run(
            uid=uid,
            project=self.project,
            commit=result.commit,
            dirty=None,
            machine=result.machine,
            device=None,
            environment=result.environment,
            kind=RunKind.ASV,
            tier="full",
            seed=None,
            started_at=result.started_at,
            finished_at=result.started_at,
            protocol=result.protocol,
        )


def _stored_runs(batch: Batch, commit_ids: Sequence[int]) -> dict[ResultKey, list[str]]:
    """The uids of those that asv's files may repeat."""
    runs = schema.runs
    query = (
        sa.select(runs.c.uid, schema.commits.c.hash, schema.machines.c.name, schema.environments.c.name)
        .select_from(runs.join(schema.commits).join(schema.machines).join(schema.environments))
        .where(runs.c.kind.in_([kind.value for kind in RunKind if kind.follows_branch]))
    )
    found: dict[ResultKey, list[str]] = defaultdict(list)
    for chunk in in_chunks(commit_ids):
        for uid, commit, machine, environment in batch.connection.execute(
            query.where(runs.c.commit_id.in_(chunk))
        ):
            found[commit, machine, environment].append(uid)
    return found
