"""Measures the variants of the chosen cases on one side, and stores each case as it ends."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace

from kernelgate.harness import provenance
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.measure.group import Group
from kernelgate.harness.measure.protocol import Effort
from kernelgate.harness.measure.runner import Runner
from kernelgate.harness.sources.base import BenchmarkSource, Case, Side
from kernelgate.store.database import Database
from kernelgate.store.records import Measurement, Run, RunKind
from kernelgate.store.writing import Writer

ROUNDS = {"quick": 5, "full": 10}

EFFORTS = {
    "quick": Effort(
        turn_seconds=0.004,
        least_turns=4,
        most_turns=4,
        least_horizon=0.03,
        spare_seconds=4,
        lump_seconds=0.1,
        checks_pauses=False,
        judges_devices=False,
    ),
    "full": Effort(
        turn_seconds=0.008,
        least_turns=6,
        most_turns=6,
        pilot_seconds=60,
        least_horizon=0.25,
        judges_devices=False,
    ),
}
_USERS_FAULT = "InputError: "


def effort_for(run: Run) -> Effort:
    effort = EFFORTS[run.tier]
    if run.kind is RunKind.PEERS:
        # A peer's threads keep spinning after a call, and PyTorch takes seconds to start.
        return replace(
            effort,
            settles=True,
            pilot_seconds=EFFORTS["quick"].pilot_seconds,
            least_horizon=min(effort.least_horizon, 0.08),
            least_turns=4,
            most_turns=4,
            groups_a_round=16,
        )
    return effort


def list_cases(source: BenchmarkSource, side: Side) -> list[Case]:
    """Of a suite whose modules must all load."""
    found = source.discover(side)
    for reason in found.faults.values():
        if reason.startswith(_USERS_FAULT):
            raise HarnessError(reason.removeprefix(_USERS_FAULT))
        raise HarnessError(f"the suites in {side.root} do not load ({reason}): mend them and run again")
    return found.cases


def record(
    database: Database,
    run: Run,
    runner: Runner,
    groups: Sequence[Group],
    rounds: int,
    on_round: Callable[[Group], None] = lambda group: None,
) -> Generator[list[Measurement], None, None]:
    """Yields each group's measurements once they are stored."""
    writer = Writer(database)
    with closing(runner.measure(groups, rounds, on_round)) as ended:
        for group in ended:
            writer.save(run, measurements := group.measurements())
            yield measurements


def finish(database: Database, run: Run) -> Run:
    finished = replace(run, finished_at=provenance.now())
    Writer(database).save(finished)
    return finished
