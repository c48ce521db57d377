"""Runs the chosen cases through the engine, and stores each as it ends."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

from kernelgate.harness import engine
from kernelgate.harness.catalog import Entry
from kernelgate.store.database import Database
from kernelgate.store.records import Measurement, Run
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
