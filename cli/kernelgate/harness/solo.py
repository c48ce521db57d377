"""Measures one commit on its own, and stores its cases a few at a time, so that another night can go on."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kernelgate.analysis.cases import name_of
from kernelgate.harness import catalog, recording, scope
from kernelgate.harness.arena import Arena, Match
from kernelgate.harness.catalog import Entry
from kernelgate.harness.engine import Outcome
from kernelgate.harness.workshop import Built, Workshop
from kernelgate.store.database import Database
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import Measurement, Run
from kernelgate.store.writing import Writer

_ROUNDS = 5
# More would save start-ups, but overrun the budget further.
_CASES_AT_ONCE = 6


def measure_alone(
    workshop: Workshop, database: Database, built: Built, run: Run, is_late: Callable[[], bool]
) -> Run:
    """The run is finished unless time ran out, which it checks between batches of cases."""
    wanted, found = workshop.wanted(as_gated=False), built.survey
    if not found.faults:  # Else what was asked for may be in a module that does not load on this commit.
        scope.require_cases(scope.Listing(found, found, None), workshop.terms, wanted)
    Writer(database).save(run, _unloaded(built, run))
    stored = set(map(name_of, read_measurements(database, run)))
    side = built.prepared.on(workshop.device)
    cases = catalog.group_by_case(
        [
            replace(entry, contender=replace(entry.contender, side=side))
            for entry in found.entries
            if wanted.admits(entry) and entry.name not in stored
        ]
    )
    with workshop.arena() as arena, workshop.host.progress() as advance:
        for first in range(0, len(cases), _CASES_AT_ONCE):
            if first and is_late():
                return run
            batch = cases[first : first + _CASES_AT_ONCE]
            _measure(database, run, arena, batch)
            advance((first + len(batch)) / len(cases), f"{run.commit[:10]}, {batch[-1][0].suite}")
    return recording.finish_run(database, run)


def _measure(database: Database, run: Run, arena: Arena, cases: Sequence[Sequence[Entry]]) -> None:
    """Where a suite lets its cases share a process, their variants take turns, as they do in `run`."""
    if all(entry.shares_process and entry.cache_key is None for case in cases for entry in case):
        for _ in recording.record_cases(
            database, run, cases, recording.effort_for(run, _ROUNDS), lambda entry: None
        ):
            pass
        return
    name = cases[0][0].contender.side.name
    matches = [Match(entry, (entry.contender.side,), {name: Outcome()}) for entry in itertools.chain(*cases)]
    for _ in range(_ROUNDS):
        arena.play_round(
            [match for match in matches if match.outcomes[name].status == "ok"], lambda entry: None
        )
    Writer(database).save(run, [match.measurement(name) for match in matches])


def _unloaded(built: Built, run: Run) -> Iterator[Measurement]:
    """A module that does not load stands for its cases."""
    for module, reason in built.survey.faults.items():
        if not run.shard or run.shard.holds((module,)):
            yield Measurement(
                benchmark=module or "__init__", version="", unit="", params={}, status="failed",
                facts={"suite": module or "__init__"}, reason=f"its module does not load: {reason}",
            )  # fmt: skip
