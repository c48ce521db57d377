"""Copies one kernelgate database into another."""

from collections.abc import Iterator, Sequence

from kernelgate.store.database import Database
from kernelgate.store.gates import gate_links, read_gate, save_gate
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import Run
from kernelgate.store.writing import Writer


def merge_runs(source: Database, target: Database, runs: Sequence[Run]) -> Iterator[tuple[int, int]]:
    """Yields, for each run, how many measurements it has and how many of them were new.

    A run is one transaction, and keeps its uid, so an interrupted or repeated merge doubles nothing.
    """
    writer = Writer(target)
    for run in runs:
        measurements = read_measurements(source, run)
        yield len(measurements), writer.save(run, measurements)
    merged = {run.uid for run in runs}
    for head, base in gate_links(source).items():
        if merged >= {head, base}:
            save_gate(target, read_gate(source, head))
