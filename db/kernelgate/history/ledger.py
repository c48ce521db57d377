"""One project's runs, sorted into the settings whose results may stand side by side."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.cases import name_of
from kernelgate.analysis.events import Place, Shift
from kernelgate.analysis.rules import Scope
from kernelgate.analysis.steps import LASTING
from kernelgate.history.unpaired import method_of, place_of
from kernelgate.store import matchups
from kernelgate.store.commits import in_order, read_commits
from kernelgate.store.database import Database
from kernelgate.store.gates import gate_links
from kernelgate.store.history import HistoryReader, Outcomes
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import BUILD, UNPAIRED_KINDS, Measurement, Run
from kernelgate.store.selection import BenchmarkResults, group_by_benchmark, project_runs, standing_for

RECENT_RUNS = 30


class Setting(NamedTuple):
    place: Place
    kind: str
    tier: str
    protocol: str

    def shows(self, shift: Shift) -> bool:
        return shift.place == self.place and shift.method in (None, self[1:])


def setting_of(run: Run) -> Setting:
    return Setting(place_of(run), *method_of(run))


class Ledger:
    """It reads only what is asked of it. One run stands for each set of shards."""

    def __init__(self, database: Database, stored: Sequence[Run]) -> None:
        """`stored` are newest first."""
        self.database, self.stored, self.project = database, stored, stored[0].project
        self.runs, self.shards, self.links = matchups.whole_runs(stored, gate_links(database))
        self.commits = {each.hash: each for each in in_order(read_commits(database, self.project), stored)}
        """Oldest first."""
        self.order = {commit: at for at, commit in enumerate(self.commits)}
        self.reader = HistoryReader(database, self.project)

    @cached_property
    def settings(self) -> dict[Setting, list[Run]]:
        """Unpaired runs, newest first. A nightly, like asv, measures old commits after new ones."""
        found = defaultdict(list)
        for run in self.runs:
            if run.kind in UNPAIRED_KINDS:
                found[setting_of(run)].append(run)
        return {
            setting: runs if setting.kind == "run" else sorted(runs, key=lambda run: -self.order[run.commit])
            for setting, runs in found.items()
        }

    @property
    def has_history(self) -> bool:
        """Whether a regression could have been found: by a night's pairs, or as a lasting step."""
        paired = any(run.kind == "pair" and run.uid in self.links for run in self.runs)
        return paired or any(
            len(runs) >= 2 * LASTING and len({run.commit for run in runs}) > 1
            for runs in self.settings.values()
        )

    @cached_property
    def names(self) -> dict[int, str]:
        """Each series' case, by the series' id."""
        return {key: name_of(case) for key, case in self.reader.cases.items()}

    @cached_property
    def benchmarks(self) -> dict[str, list[int]]:
        """The ids of each one's series, oldest first."""
        found = defaultdict(list)
        for key, case in sorted(self.reader.cases.items()):
            if case.benchmark != BUILD:
                found[case.benchmark].append(key)
        return dict(found)

    def setting_showing(self, shift: Shift) -> Setting | None:
        """Any in its place may show what pairs found, and the nightlies made those."""
        showing = (setting for setting in self.settings if setting.shows(shift))
        return max(showing, key=lambda setting: setting.kind == "nightly", default=None)

    def fitting(self, scope: Scope) -> Scope:
        """A folder's settings may be another project's, so a choice that names nothing here is dropped."""
        cases, by_name = self.reader.cases.values(), Scope(bench=scope.bench)
        has_variant = any(str(case.params.get("variant")) in scope.variants for case in cases)
        has_match = any(by_name.holds(case) for case in cases)
        return Scope(scope.rules, scope.bench if has_match else (), scope.variants if has_variant else ())

    def newest_case(self, benchmark: str) -> Measurement:
        return self.reader.cases[self.benchmarks[benchmark][-1]]

    def parts(self, runs: Sequence[Run]) -> list[Run]:
        return [shard for run in runs for shard in self.shards[run.uid]]

    def read(self, run: Run, benchmarks: Sequence[str] | None = None) -> list[Measurement]:
        return [
            each for part in self.parts([run]) for each in read_measurements(self.database, part, benchmarks)
        ]

    def outcomes(self, runs: Sequence[Run], series_ids: Collection[int]) -> Outcomes:
        found = self.reader.outcomes(self.parts(runs), series_ids)
        wholes = np.repeat(np.arange(len(runs)), [len(self.shards[run.uid]) for run in runs])
        return replace(found, runs=wholes[found.runs])

    def values(self, runs: Sequence[Run], cases: Sequence[Measurement]) -> NDArray[np.float64]:
        """A row for each case, and a column for each run; NaN where that version of it has no value."""
        wanted = {(name_of(case), case.version): row for row, case in enumerate(cases)}
        rows = {
            key: wanted[self.names[key], self.reader.cases[key].version]
            for benchmark in {case.benchmark for case in cases}
            for key in self.benchmarks.get(benchmark, ())
            if (self.names[key], self.reader.cases[key].version) in wanted
        }
        row_of = np.zeros(max(rows, default=0) + 1, np.intp)
        row_of[list(rows)] = list(rows.values())
        found, table = self.outcomes(runs, rows), np.full((len(cases), len(runs)), np.nan)
        table[row_of[found.series], found.runs] = found.values
        return table

    def latest(self, runs: Sequence[Run], benchmark: str) -> BenchmarkResults | None:
        """From the first of the runs that has it, with what was recorded beside it."""
        for start in range(0, len(runs), RECENT_RUNS):
            recent = runs[start : start + RECENT_RUNS]
            sizes = Counter(self.outcomes(recent, self.benchmarks.get(benchmark, ())).runs.tolist())
            if not sizes:
                continue
            run = recent[min(sizes)]
            beside = {
                each.benchmark for each in self.reader.cases.values() if each.facts.get("beside") == benchmark
            }
            (results,) = group_by_benchmark(self.whole(run), self.read(run, [benchmark, *beside]))
            fuller = (recent[at] for at in sorted(sizes) if sizes[at] > sizes[min(sizes)])
            return replace(results, fuller_run=next(fuller, None))
        return None

    def whole(self, run: Run) -> Run:
        return standing_for(self.shards[run.uid])


def open_ledgers(database: Database, project: str | None) -> list[Ledger]:
    """That project's, or each one's."""
    runs = project_runs(database, project)
    names = dict.fromkeys(run.project for run in runs)
    return [Ledger(database, [run for run in runs if run.project == name]) for name in names]
