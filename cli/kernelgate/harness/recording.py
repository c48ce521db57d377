"""Stores what is measured: each case of a run as it ends, and the two runs of a duel."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from kernelgate.harness import engine
from kernelgate.harness.catalog import Entry
from kernelgate.harness.duel import Duel
from kernelgate.store.database import Database
from kernelgate.store.gates import save_gate
from kernelgate.store.records import Gate, Measurement, Run
from kernelgate.store.writing import Writer

_EFFORTS = {
    "quick": engine.Effort(rounds=5, turns=4, turn_seconds=0.005),
    "full": engine.Effort(rounds=10, turns=6, turn_seconds=0.01),
}


def effort_for(run: Run, rounds: int | None) -> engine.Effort:
    effort = replace(_EFFORTS[run.tier], rounds=rounds or _EFFORTS[run.tier].rounds)
    # A peer's threads keep spinning after a call, and PyTorch takes seconds to start.
    return replace(effort, settles=True, turns=4, batch_size=16) if run.kind == "peers" else effort


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def begin_run(database: Database, run: Run) -> None:
    Writer(database).save(run)


def finish_run(database: Database, run: Run) -> Run:
    finished = replace(run, finished_at=now())
    Writer(database).save(finished)
    return finished


def record_cases(
    database: Database,
    run: Run,
    cases: Sequence[Sequence[Entry]],
    effort: engine.Effort,
    on_round: Callable[[Entry], None],
) -> Generator[list[Measurement], None, None]:
    """Yields each case's measurements once they are stored."""
    writer = Writer(database)
    entries = {entry.contender: entry for case in cases for entry in case}
    contests = [[entry.contender for entry in case] for case in cases]
    ended = engine.measure(contests, effort, run.seed or 0, lambda contest: on_round(entries[contest[0]]))
    with closing(ended):
        for outcomes in ended:
            measurements = [
                entries[contender].measurement(outcome) for contender, outcome in outcomes.items()
            ]
            writer.save(run, measurements)
            yield measurements


def store_gate(database: Database, base: Run, head: Run, duel: Duel, report: Mapping[str, Any]) -> None:
    writer = Writer(database)
    for name, run in (("base", base), ("head", head)):
        writer.save(run, duel.measurements(name))
    save_gate(database, Gate(base_uid=base.uid, head_uid=head.uid, verdict=report["verdict"], report=report))
