"""The change points in runs that were made one by one: a nightly's, `run`'s, and imported ones."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from kernelgate.analysis.common_mode import find_shapes, nights_of
from kernelgate.analysis.events import Cause, ChangePoint, Span
from kernelgate.analysis.evidence import log_ratio
from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.run_offsets import Indices, LogSeries
from kernelgate.analysis.scales import evenly_noisy
from kernelgate.analysis.shapes import Shape, find_shape
from kernelgate.analysis.steps import Step
from kernelgate.history.causes import RunDetails, besides_the_code, blame_benchmark
from kernelgate.store.history import HistoryReader
from kernelgate.store.records import Conditions, Measurement, Run

_NEAR = 5
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Series:
    """One case's values under equal conditions, through every version of its benchmark."""

    case: Measurement
    runs: Indices
    commits: Indices
    versions: Indices
    values: Values
    numbers: Values
    """The calls in each imported sample; 0 where there is none."""

    @property
    def is_timed(self) -> bool:
        return self.case.metric == "time" and self.values.min() > 0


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
            found[case.name] = Series(
                case, indices, commits[indices], by_id[ids, 1], points.values[part], points.numbers[part]
            )
        yield SeriesSet(own[0].conditions, own, found)


def change_points(together: SeriesSet, rules: Rules, least: float) -> Iterator[ChangePoint]:
    timed = {
        name: LogSeries(series.runs, np.log(series.values))
        for name, series in together.series.items()
        if series.is_timed
    }
    nights = nights_of([(run.started_at - datetime.min).total_seconds() for run in together.runs])
    shapes = dict(zip(timed, find_shapes(list(timed.values()), nights, least), strict=True))
    details = RunDetails(together.runs)
    for name, series in together.series.items():
        shape = shapes[name].with_all_steps() if name in shapes else _shape_alone(series.values, least)
        point = functools.partial(
            ChangePoint,
            case=series.case,
            testbed=together.conditions.testbed,
            procedure=together.conditions.procedure,
            direction=rules.direction(series.case),
        )
        for step, bounds in zip(shape.steps, _bounds(shape, len(series.values)), strict=True):
            if abs(step.size) >= least:
                yield _explained(point, series, step, bounds, details)
        for drift in shape.drifts:
            span = Span(int(series.commits[drift.first]), int(series.commits[drift.last]))
            if abs(drift.size) >= least and span.after < span.at:
                value = float(np.median(series.values[drift.last - 1 : drift.last + 2]))
                yield point(span=span, window=span, size=drift.size, value=value, cause="drift")


def _bounds(shape: Shape, count: int) -> list[tuple[int, int]]:
    """For each step, the values that tell its two levels. Where the level also moves, only near ones do."""
    edges = [0, *(step.at for step in shape.steps), count]
    reach = _NEAR if np.any(shape.background) else count
    return [
        (max(start, step.at - reach), min(end, step.at + reach))
        for step, start, end in zip(shape.steps, edges, edges[2:], strict=False)
    ]


def _shape_alone(values: Values, least: float) -> Shape:
    """Its sizes are the logarithms of ratios, on whatever scale they were found."""
    scaled = evenly_noisy(values)
    if scaled.is_logarithmic:
        return find_shape(scaled.values, least).with_all_steps()
    # A small difference may be a large ratio.
    shape = find_shape(scaled.values, least * _LEAST_SHARE).with_all_steps()

    def size(old: Values, new: Values) -> float:
        return float(log_ratio(np.median(new), np.median(old)))

    steps = [
        replace(step, size=size(values[start : step.at], values[step.at : end]))
        for step, (start, end) in zip(shape.steps, _bounds(shape, len(values)), strict=True)
    ]
    drifts = [
        replace(each, size=size(*(values[max(at - 2, 0) : at + 3] for at in (each.first, each.last))))
        for each in shape.drifts
    ]
    return replace(shape, steps=steps, drifts=drifts)


def _explained(
    point: Callable[..., ChangePoint],
    series: Series,
    step: Step,
    bounds: tuple[int, int],
    details: RunDetails,
) -> ChangePoint:
    def span(earliest: int, latest: int) -> Span:
        return Span(int(series.commits[earliest - 1]), int(series.commits[latest]))

    best, window = span(step.at, step.at), span(step.earliest, step.latest)
    was_edited = details.was_suite_edited(step, series.runs)
    cause: Cause = "commit"
    detail = None
    blame = blame_benchmark(step, bounds, series.versions, series.numbers, series.values)
    if blame := blame or details.blame(step, bounds, series.runs):
        cause, at, detail = blame
        best = span(at, at)
    elif window.after == window.at:
        cause, detail = besides_the_code("two runs of one commit differ", was_edited)
    elif best.after == best.at:
        best = Span(window.after, best.at) if window.after < best.at else Span(best.after, window.at)
    return point(
        span=best,
        window=window,
        size=step.size,
        value=float(np.median(series.values[step.at : bounds[1]])),
        cause=cause,
        detail=detail,
        was_suite_edited=was_edited,
    )
