"""Some cases' values through the runs of one setting, with all that may explain a step in them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis import steps
from kernelgate.analysis.events import Event, Shift
from kernelgate.analysis.steps import Values
from kernelgate.history.causes import differences, settings_of
from kernelgate.history.changes import Changes
from kernelgate.history.ledger import Ledger, Setting, setting_of
from kernelgate.store.records import BUILD, Measurement, Run

BAND_SIGMAS = 2
_NEIGHBOURS = 10


@dataclass(frozen=True)
class Line:
    """Its arrays have a place for each run."""

    name: str
    case: Measurement
    values: Values
    """NaN where there is none."""
    is_failed: NDArray[np.bool_]
    is_skipped: NDArray[np.bool_]
    edits: Sequence[int]
    """The first run of each later version of its benchmark."""
    steps: Mapping[int, tuple[Event, Shift]]
    """By the first run at the new level."""


@dataclass(frozen=True)
class Band:
    first: int
    last: int
    low: float
    high: float


@dataclass(frozen=True)
class Timeline:
    runs: Sequence[Run]
    """Oldest first."""
    lines: Sequence[Line]
    unbuilt: Sequence[int]

    def bands(self, line: Line) -> Iterator[Band]:
        """Each level between the steps and edits, give or take the noise from run to run."""
        places = np.flatnonzero(np.isfinite(line.values) & [not run.dirty for run in self.runs])
        if len(places) <= steps.LASTING:
            return
        is_log = line.values[places].min() > 0
        values = np.log(line.values[places]) if is_log else line.values[places]
        reach = BAND_SIGMAS * steps.noise_of(values)
        bounds = sorted({0, *np.searchsorted(places, [*line.edits, *line.steps]).tolist(), len(places)})
        for start, end in pairwise(bounds):
            edges = np.median(values[start:end]) + np.array([-reach, reach])
            yield Band(
                int(places[start]), int(places[end - 1]), *(np.exp(edges) if is_log else edges).tolist()
            )

    def breaks(self) -> Iterator[tuple[int, str, str]]:
        """Where the driver, machine or environment became another, and how. Runners that alternate do not."""
        described = [(run.device, run.machine, run.environment) for run in self.runs]
        for at in range(1, len(self.runs)):
            if described[at] == described[at - 1]:
                continue
            earlier = [settings_of(run) for run in self.runs[max(at - _NEIGHBOURS, 0) : at]]
            for cause, now in settings_of(self.runs[at]).items():
                if all(each[cause] != now for each in earlier):
                    yield at, cause, differences(earlier[-1][cause], now)


def runs_in_order(ledger: Ledger, setting: Setting) -> list[Run]:
    """Oldest first, less those whose commits have left the branch."""
    kept = (run for run in ledger.settings[setting] if not ledger.commits[run.commit].is_dropped)
    return sorted(kept, key=lambda run: (ledger.order[run.commit], run.started_at))


def timeline(ledger: Ledger, runs: Sequence[Run], names: Sequence[str], changes: Changes | None) -> Timeline:
    series: dict[str, list[int]] = {name: [] for name in (*names, BUILD)}
    for key, name in ledger.names.items():
        if name in series:
            series[name].append(key)
    found = ledger.outcomes(runs, [key for keys in series.values() for key in keys])
    own = found.runs[~np.isin(found.series, series[BUILD])]
    if len(own) and (start := int(own.min())):
        return timeline(ledger, runs[start:], names, changes)  # From when the cases first ran.
    stepped = _steps(ledger, runs, names, changes) if changes else {}
    lines = []
    for name in names:
        rows = np.flatnonzero(np.isin(found.series, series[name]))
        if not len(rows):
            continue
        rows = rows[np.argsort(found.runs[rows], kind="stable")]
        places, cases = found.runs[rows], [ledger.reader.cases[key] for key in found.series[rows].tolist()]
        values, (is_failed, is_skipped) = np.full(len(runs), np.nan), np.zeros((2, len(runs)), bool)
        values[places], is_failed[places] = found.values[rows], found.has_failed[rows]
        is_skipped[places] = np.isnan(found.values[rows]) & ~found.has_failed[rows]
        edits = [int(places[at + 1]) for at, (a, b) in enumerate(pairwise(cases)) if a.version != b.version]
        lines.append(Line(name, cases[-1], values, is_failed, is_skipped, edits, stepped.get(name, {})))
    return Timeline(runs, lines, np.unique(found.runs[np.isin(found.series, series[BUILD])]).tolist())


def _steps(
    ledger: Ledger, runs: Sequence[Run], names: Sequence[str], changes: Changes
) -> dict[str, dict[int, tuple[Event, Shift]]]:
    order, setting = [ledger.order[run.commit] for run in runs], setting_of(runs[0])
    found: dict[str, dict[int, tuple[Event, Shift]]] = {name: {} for name in names}
    for event in changes.events:
        for shift in event.shifts:
            if shift.case in found and setting.shows(shift):
                at = int(np.searchsorted(order, ledger.order.get(changes.commits[shift.span.at].hash, 0)))
                if 0 < at < len(runs):
                    found[shift.case][at] = event, shift
    return found
