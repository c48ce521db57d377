"""Some cases' values through the runs of one history, with all that may explain a step in them."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis import steps
from kernelgate.analysis.events import ChangePoint, Event
from kernelgate.analysis.fitting import LASTING
from kernelgate.analysis.noise_models import Values
from kernelgate.history.causes import details_of, differences
from kernelgate.history.changes import Changes
from kernelgate.history.failures import is_in_module
from kernelgate.history.results import ProjectResults
from kernelgate.store.records import BUILD, Conditions, Measurement, Run

BAND_SIGMAS = 2
_NEIGHBOURS = 10


@dataclass(frozen=True)
class Line:
    """One case through a timeline. Its arrays have an entry for each run."""

    name: str
    case: Measurement
    values: Values
    """NaN where there is none."""
    is_failed: NDArray[np.bool_]
    is_skipped: NDArray[np.bool_]
    edits: Sequence[int]
    """The first run of each later version of its benchmark."""
    steps: Mapping[int, tuple[Event, ChangePoint]]
    """By the first run at the new level."""
    drift_starts: Mapping[int, int]
    """The last run at the old level of each of those that is a drift."""


@dataclass(frozen=True)
class Band:
    """The range in which a line's values usually lie, from its first run to its last."""

    first: int
    last: int
    low: float
    high: float


@dataclass(frozen=True)
class Timeline:
    """Some cases' values, run by run."""

    runs: Sequence[Run]
    """Oldest first."""
    lines: Sequence[Line]
    unbuilt: Sequence[int]
    """The runs whose commit did not build."""
    unloaded: Sequence[int]
    """Those in which the cases' module did not load."""

    def bands(self, line: Line) -> Iterator[Band]:
        """Each level between the steps and edits, give or take the noise. A drift has no level."""
        indices = np.flatnonzero(np.isfinite(line.values) & [not run.dirty for run in self.runs])
        if len(indices) <= LASTING:
            return
        is_log = line.values[indices].min() > 0
        values = np.log(line.values[indices]) if is_log else line.values[indices]
        half_width = BAND_SIGMAS * steps.noise_of(values)
        drifts = np.searchsorted(indices, list(line.drift_starts.items())).tolist()
        cuts = [*line.edits, *line.steps, *line.drift_starts.values()]
        for start, end in pairwise(sorted({0, *np.searchsorted(indices, cuts).tolist(), len(indices)})):
            if any(first <= start < last for last, first in drifts):
                continue
            edges = np.median(values[start:end]) + np.array([-half_width, half_width])
            yield Band(
                int(indices[start]), int(indices[end - 1]), *(np.exp(edges) if is_log else edges).tolist()
            )

    def breaks(self) -> Iterator[tuple[int, str, str]]:
        """Where the driver, machine or environment became another, and how. Runners that alternate do not."""
        described = [(run.device, run.machine, run.environment) for run in self.runs]
        for at in range(1, len(self.runs)):
            if described[at] == described[at - 1]:
                continue
            earlier = [details_of(run) for run in self.runs[max(at - _NEIGHBOURS, 0) : at]]
            for cause, now in details_of(self.runs[at]).items():
                if all(each[cause] != now for each in earlier):
                    yield at, cause, differences(earlier[-1][cause], now)


def runs_in_order(results: ProjectResults, conditions: Conditions) -> list[Run]:
    """Oldest first, less those whose commits have left the branch."""
    kept = (run for run in results.histories[conditions] if not results.is_dropped(run))
    return sorted(kept, key=lambda run: (results.order[run.commit], run.started_at))


def timeline(
    results: ProjectResults, runs: Sequence[Run], cases: Sequence[Measurement], changes: Changes | None
) -> Timeline:
    """The cases are of one benchmark."""
    stored, ids = results.reader.cases, {case.name: list[int]() for case in cases}
    builds, modules = [], []
    for key, case in stored.items():
        if case.name in ids:
            ids[case.name].append(key)
        elif case.benchmark == BUILD:
            builds.append(key)
        elif case.stands_for_code and is_in_module(cases[0], case.benchmark):
            modules.append(key)
    found = results.statuses(runs, [*builds, *modules, *(key for keys in ids.values() for key in keys)])
    own = found.runs[~np.isin(found.series, builds + modules)]
    if len(own) and (start := int(own.min())):
        return timeline(results, runs[start:], cases, changes)  # From when the cases first ran.
    stepped = _steps(results, runs, list(ids), changes) if changes else {}
    lines = []
    for name, keys in ids.items():
        rows = np.flatnonzero(np.isin(found.series, keys))
        if not len(rows):
            continue
        rows = rows[np.argsort(found.runs[rows], kind="stable")]
        indices, versions = found.runs[rows], [stored[key] for key in found.series[rows].tolist()]
        values, (is_failed, is_skipped) = np.full(len(runs), np.nan), np.zeros((2, len(runs)), bool)
        values[indices], is_failed[indices] = found.values[rows], found.has_failed[rows]
        is_skipped[indices] = np.isnan(found.values[rows]) & ~found.has_failed[rows]
        edits = [
            int(indices[at + 1]) for at, (a, b) in enumerate(pairwise(versions)) if a.version != b.version
        ]
        own_steps = stepped.get(name, {})
        starts = {
            at: _run_of(results, runs, changes, point.span.after)
            for at, (_, point) in own_steps.items()
            if changes and point.cause == "drift"
        }
        lines.append(Line(name, versions[-1], values, is_failed, is_skipped, edits, own_steps, starts))
    unbuilt, unloaded = (
        np.unique(found.runs[np.isin(found.series, keys)]).tolist() for keys in (builds, modules)
    )
    return Timeline(runs, lines, unbuilt, unloaded)


def _steps(
    results: ProjectResults, runs: Sequence[Run], names: Sequence[str], changes: Changes
) -> dict[str, dict[int, tuple[Event, ChangePoint]]]:
    found: dict[str, dict[int, tuple[Event, ChangePoint]]] = {name: {} for name in names}
    for event in changes.events:
        for point in event.points:
            if point.case.name in found and point.shows_under(runs[0].conditions):
                at = _run_of(results, runs, changes, point.span.at)
                if 0 < at < len(runs):
                    found[point.case.name][at] = event, point
    return found


def _run_of(results: ProjectResults, runs: Sequence[Run], changes: Changes, commit: int) -> int:
    """The first run at or after a commit, which is given by its index in the changes."""
    place = results.order.get(changes.commits[commit].hash, 0)
    return bisect.bisect_left(runs, place, key=lambda run: results.order[run.commit])
