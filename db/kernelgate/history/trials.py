"""Finds the stored trials that a search builds on."""

from collections.abc import Sequence

from kernelgate.store.database import Database
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import Run, RunKind
from kernelgate.store.trials import Stage, Trial


def earlier_trials(database: Database, runs: Sequence[Run], search: Run) -> list[Trial]:
    """Oldest first: those of the same library, on the same testbed and driver."""

    def setting(run: Run) -> object:
        return run.project, run.commit, run.testbed, run.device

    earlier = [run for run in runs if run.kind is RunKind.TUNE and run.started_at < search.started_at]
    return [
        trial
        for run in sorted(earlier, key=lambda run: run.started_at)
        if setting(run) == setting(search)
        for trial in map(Trial, read_measurements(database, run))
    ]


def search_trials(database: Database, runs: Sequence[Run], search: Run) -> list[Trial]:
    """The search's own, after the earlier heats and faults on the same versions of its cases."""
    own = list(map(Trial, read_measurements(database, search)))
    earlier = of_same_versions(earlier_trials(database, runs, search), own)
    return [*(each for each in earlier if each.stage is Stage.HEAT or not each.measurement.rounds), *own]


def of_same_versions(earlier: Sequence[Trial], own: Sequence[Trial]) -> list[Trial]:
    versions = {(each.case, each.measurement.version) for each in own}
    return [each for each in earlier if (each.case, each.measurement.version) in versions]
