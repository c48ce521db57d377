"""The change points in runs that were made one by one: a nightly's, `run`'s, and those imported from asv."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from kernelgate.analysis.common_mode import Indices, LogSeries, find_all_steps, nights_of
from kernelgate.analysis.events import Cause, ChangePoint, Span
from kernelgate.analysis.evidence import log_ratio
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.steps import Step, Values, find_steps
from kernelgate.history.causes import RunDetails
from kernelgate.store.history import HistoryReader
from kernelgate.store.records import Conditions, Measurement, Run


@dataclass(frozen=True)
class Series:
    """One case's values under equal conditions, through every version of its benchmark."""

    case: Measurement
    runs: Indices
    commits: Indices
    versions: Indices
    values: Values


@dataclass(frozen=True)
class SeriesSet:
    """The series that were measured together, by their cases' names."""

    conditions: Conditions
    runs: Sequence[Run]
    """In the order of their commits."""
    series: Mapping[str, Series]


def series_sets(reader: HistoryReader, runs: Sequence[Run], order: Mapping[str, int]) -> Iterator[SeriesSet]:
    groups: dict[object, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (order[run.commit], run.started_at)):
        if run.kind.makes_history and not run.dirty:
            # Each shard has a runner of its own, with its own common-mode noise.
            groups[run.conditions, run.shard].append(run)
    numbers = {name: at for at, name in enumerate(dict.fromkeys(case.name for case in reader.cases.values()))}
    versions = {version: at for at, version in enumerate({case.version for case in reader.cases.values()})}
    by_id = np.zeros((max(reader.cases, default=0) + 1, 2), np.intp)
    for key, case in reader.cases.items():
        by_id[key] = numbers[case.name], versions[case.version]
    for own in groups.values():
        points, commits = reader.points(own), np.array([order[run.commit] for run in own])
        owners = by_id[points.series, 0]
        rows = np.argsort(owners, kind="stable")
        found = {}
        for part in np.split(rows, 1 + np.flatnonzero(np.diff(owners[rows]))) if len(rows) else ():
            ids, indices = points.series[part], points.runs[part]
            case = reader.cases[ids[-1]]
            found[case.name] = Series(case, indices, commits[indices], by_id[ids, 1], points.values[part])
        yield SeriesSet(own[0].conditions, own, found)


def change_points(together: SeriesSet, rules: Rules, least: float) -> Iterator[ChangePoint]:
    timed = {
        name: LogSeries(series.runs, np.log(series.values))
        for name, series in together.series.items()
        if series.case.metric == "time" and series.values.min() > 0
    }
    nights = nights_of([(run.started_at - datetime.min).total_seconds() for run in together.runs])
    found = dict(zip(timed, find_all_steps(list(timed.values()), nights, least), strict=True))
    details = RunDetails(together.runs)
    for name, series in together.series.items():
        steps = found[name] if name in found else find_steps(_on_a_ratio_scale(series.values), least)
        bounds = [0, *(step.at for step in steps), len(series.values)]
        for step, start, end in zip(steps, bounds, bounds[2:], strict=False):
            point = _change_point(series, step, (start, end), details, together.conditions, rules)
            if abs(point.size) >= least:
                yield point


def _on_a_ratio_scale(values: Values) -> Values:
    """Logs; or, for values that reach zero, a scale that is like them far from it."""
    if values.min() > 0:
        return np.log(values)
    return np.asarray(np.arcsinh(values / (np.abs(values).mean() / 100 or 1)))


def _change_point(
    series: Series,
    step: Step,
    bounds: tuple[int, int],
    details: RunDetails,
    conditions: Conditions,
    rules: Rules,
) -> ChangePoint:
    def span(earliest: int, latest: int) -> Span:
        return Span(int(series.commits[earliest - 1]), int(series.commits[latest]))

    case, value = series.case, float(np.median(series.values[step.at : bounds[1]]))
    size = step.size
    if series.values.min() <= 0:
        size = float(log_ratio(value, np.median(series.values[bounds[0] : step.at])))
    best, window = span(step.at, step.at), span(step.earliest, step.latest)
    cause: Cause = "commit"
    detail = None
    if blame := details.blame(step, bounds, series.runs, series.versions):
        cause, at, detail = blame
        best = span(at, at)
    elif window.after == window.at:
        cause, detail = "machine", "two runs of one commit differ"
    elif best.after == best.at:
        best = Span(window.after, best.at) if window.after < best.at else Span(best.after, window.at)
    return ChangePoint(
        case=case,
        testbed=conditions.testbed,
        procedure=conditions.procedure,
        direction=rules.direction(case),
        span=best,
        window=window,
        size=size,
        value=value,
        cause=cause,
        detail=detail,
    )
