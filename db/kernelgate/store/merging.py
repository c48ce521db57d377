"""Copies one kernelgate database into another."""

from collections.abc import Iterator, Sequence

from kernelgate.store.commits import describe_commits, read_commits
from kernelgate.store.database import Database
from kernelgate.store.gates import gate_links, read_gate, save_gate
from kernelgate.store.notices import read_notices, save_notices
from kernelgate.store.queries import finished_sizes, read_measurements
from kernelgate.store.records import Run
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
            save_gate(target, read_gate(source, head))
    for project in dict.fromkeys(run.project for run in runs):
        described = list(read_commits(source, project).values())
        with writer.transaction() as batch:
            describe_commits(batch, project, described)
        save_notices(target, project, read_notices(source, project))
