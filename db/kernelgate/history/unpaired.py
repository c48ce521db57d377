"""The shifts in runs that were made one by one: a nightly's, `run`'s, and those imported from asv."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from kernelgate.analysis.cases import name_of
from kernelgate.analysis.events import Cause, Place, Shift, Span
from kernelgate.analysis.evidence import log_ratio
from kernelgate.analysis.nights import Places, Series, find_all_steps, nights_of
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.steps import Step, Values, find_steps
from kernelgate.history.causes import Settings
from kernelgate.store.history import HistoryReader
from kernelgate.store.records import UNPAIRED_KINDS, Measurement, Run


@dataclass(frozen=True)
class Track:
    """One case's values in one place, through every version of its benchmark."""

    case: Measurement
    runs: Places
    commits: Places
    versions: Places
    values: Values


@dataclass(frozen=True)
class Course:
    """The runs that were made in one place and one way, in the order of their commits."""

    place: Place
    runs: Sequence[Run]
    tracks: Mapping[str, Track]


def place_of(run: Run) -> Place:
    return Place(run.machine.name, run.device.name if run.device else None, run.environment.name)


def method_of(run: Run) -> tuple[str, str, str]:
    return run.kind, run.tier, run.protocol


def courses(reader: HistoryReader, runs: Sequence[Run], order: Mapping[str, int]) -> Iterator[Course]:
    groups: dict[object, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (order[run.commit], run.started_at)):
        if run.kind in UNPAIRED_KINDS and not run.dirty:
            # Each shard has a runner of its own, with its own mood.
            groups[place_of(run), method_of(run), run.shard].append(run)
    names = {key: name_of(case) for key, case in reader.cases.items()}
    numbers = {name: at for at, name in enumerate(dict.fromkeys(names.values()))}
    versions = {version: at for at, version in enumerate({case.version for case in reader.cases.values()})}
    by_series = np.zeros((max(names, default=0) + 1, 2), np.intp)
    for key, case in reader.cases.items():
        by_series[key] = numbers[names[key]], versions[case.version]
    for own in groups.values():
        points, commits = reader.points(own), np.array([order[run.commit] for run in own])
        owners = by_series[points.series, 0]
        rows = np.argsort(owners, kind="stable")
        tracks = {}
        for part in np.split(rows, 1 + np.flatnonzero(np.diff(owners[rows]))) if len(rows) else ():
            series, places = points.series[part], points.runs[part]
            track = Track(
                reader.cases[series[-1]], places, commits[places], by_series[series, 1], points.values[part]
            )
            tracks[names[series[-1]]] = track
        yield Course(place_of(own[0]), own, tracks)


def course_shifts(course: Course, rules: Rules, least: float) -> Iterator[Shift]:
    timed = {
        name: Series(track.runs, np.log(track.values))
        for name, track in course.tracks.items()
        if track.case.metric == "time" and track.values.min() > 0
    }
    nights = nights_of([(run.started_at - datetime.min).total_seconds() for run in course.runs])
    found = dict(zip(timed, find_all_steps(list(timed.values()), nights, least), strict=True))
    settings = Settings(course.runs)
    for name, track in course.tracks.items():
        steps = found[name] if name in found else find_steps(_on_a_ratio_scale(track.values), least)
        bounds = [0, *(step.at for step in steps), len(track.values)]
        for step, start, end in zip(steps, bounds, bounds[2:], strict=False):
            shift = _shift(name, track, step, (start, end), settings, course, rules)
            if abs(shift.size) >= least:
                yield shift


def _on_a_ratio_scale(values: Values) -> Values:
    """Logs; or, for values that reach zero, a scale that is like them far from it."""
    if values.min() > 0:
        return np.log(values)
    return np.asarray(np.arcsinh(values / (np.abs(values).mean() / 100 or 1)))


def _shift(
    name: str,
    track: Track,
    step: Step,
    bounds: tuple[int, int],
    settings: Settings,
    course: Course,
    rules: Rules,
) -> Shift:
    def span(earliest: int, latest: int) -> Span:
        return Span(int(track.commits[earliest - 1]), int(track.commits[latest]))

    case, value = track.case, float(np.median(track.values[step.at : bounds[1]]))
    size = step.size
    if track.values.min() <= 0:
        size = float(log_ratio(value, np.median(track.values[bounds[0] : step.at])))
    best, window = span(step.at, step.at), span(step.earliest, step.latest)
    cause: Cause = "commit"
    detail = None
    if blame := settings.blame(step, bounds, track.runs, track.versions):
        cause, at, detail = blame
        best = span(at, at)
    elif window.after == window.at:
        cause, detail = "machine", "two runs of one commit differ"
    elif best.after == best.at:
        best = Span(window.after, best.at) if window.after < best.at else Span(best.after, window.at)
    return Shift(
        case=name, benchmark=case.benchmark, params=case.params, unit=case.unit, place=course.place,
        direction=rules.direction(case), span=best, window=window,
        size=size, value=value, cause=cause, detail=detail, method=method_of(course.runs[0]),
    )  # fmt: skip
