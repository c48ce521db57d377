"""The cases that do not run now: those that failed when last tried, and those that began to skip."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from kernelgate.history.results import RECENT_RUNS, ProjectResults
from kernelgate.store.records import BUILD, NOT_REACHED, Measurement, Run, RunKind, Testbed

_RETIRED_AFTER, _RECENT_TIME = timedelta(days=30), timedelta(days=7)
_MOST_RECENT = 10 * RECENT_RUNS


class Failure(NamedTuple):
    """The latest measurement of a case, a module or the build, which has no value."""

    run: Run
    measurement: Measurement


def active_testbeds(results: ProjectResults) -> dict[Testbed, list[Run]]:
    """The recent runs of the branch on each testbed that still measures, newest commit first."""
    found: dict[Testbed, list[Run]] = defaultdict(list)
    for run in results.runs:
        if (run.kind.makes_history or run.kind is RunKind.PAIR) and not results.is_dropped(run):
            found[run.testbed].append(run)
    last_active = {testbed: runs[0].started_at for testbed, runs in found.items()}
    return {
        testbed: _recent(
            sorted(runs, key=lambda run: (results.order[run.commit], run.started_at), reverse=True)
        )
        for testbed, runs in found.items()
        if max(last_active.values()) - last_active[testbed] <= _RETIRED_AFTER
    }


def find_failures(results: ProjectResults) -> list[Failure]:
    """A build's or a module's come first."""
    found = (each for runs in active_testbeds(results).values() for each in _failures(results, runs))
    return sorted(found, key=lambda each: not each.measurement.stands_for_code)


def _recent(runs: Sequence[Run]) -> list[Run]:
    """Pairs do not use up the count, and one night's many commits do not push out the night before."""
    counted = [at for at, run in enumerate(runs) if run.kind is not RunKind.PAIR]
    end = counted[RECENT_RUNS] if len(counted) > RECENT_RUNS else len(runs)
    since = max(run.started_at for run in runs) - _RECENT_TIME
    return [*runs[:end], *[run for run in runs[end:] if run.started_at >= since][:_MOST_RECENT]]


def _failures(results: ProjectResults, recent: Sequence[Run]) -> Iterator[Failure]:
    cases, current = results.reader.cases, _current(results, recent)
    lacking = [cases[key] for key in results.reader.series_in(results.parts(current), without_value=True)]
    if not lacking:
        return
    names, latest = {case.name for case in lacking}, dict[str, Failure]()
    benchmarks = list({case.benchmark for case in lacking})
    for run in current:
        for each in results.read(run, benchmarks):
            if each.name in names and each.reason != NOT_REACHED:
                latest.setdefault(each.name, Failure(run, each))
    had_values = _with_values(
        results, recent, {name for name, (_, each) in latest.items() if each.status == "skipped"}
    )
    for run, each in latest.values():
        if each.stands_for_code:
            if each.status == "failed" and not _has_worked_since(
                results, each, current[: current.index(run)]
            ):
                yield Failure(run, each)
        elif each.status == "failed" or each.name in had_values:
            yield Failure(run, each)


def _current(results: ProjectResults, recent: Sequence[Run]) -> list[Run]:
    """Back to the newest commit with a run of the whole suite. A case that such a run lacks was removed."""
    for run in recent:
        shards = results.shards[run.uid]
        is_whole = run.kind.follows_branch and not results.whole(run).shard
        if is_whole and all(each.finished_at and not each.is_narrowed for each in shards):
            failed = (
                results.reader.cases[key] for key in results.reader.series_in(shards, without_value=True)
            )
            if not any(case.stands_for_code for case in failed):
                return [each for each in recent if results.order[each.commit] >= results.order[run.commit]]
    return list(recent)


def _with_values(results: ProjectResults, runs: Sequence[Run], names: set[str]) -> set[str]:
    if not names:
        return set()
    cases = results.reader.cases
    found = results.statuses(runs, [key for key, case in cases.items() if case.name in names])
    return {cases[key].name for key in np.unique(found.series[np.isfinite(found.values)]).tolist()}


def _has_worked_since(results: ProjectResults, failure: Measurement, later: Sequence[Run]) -> bool:
    """A build or a module that works has no measurement of its own to say so, only its cases."""
    found = (results.reader.cases[key] for key in results.reader.series_in(results.parts(later)))
    if failure.benchmark == BUILD:
        return any(case.benchmark != BUILD for case in found)
    return any(not case.stands_for_code and is_in_module(case, failure.benchmark) for case in found)


def is_in_module(case: Measurement, module: str) -> bool:
    return module == "__init__" or f"{case.suite}.".startswith(f"{module}.")
