"""One project's stored runs, sorted by the conditions under which they were made."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.fitting import LASTING
from kernelgate.analysis.rules import Scope
from kernelgate.analysis.verdict import SEVERITY
from kernelgate.store.commits import in_order, read_commits
from kernelgate.store.database import Database
from kernelgate.store.gates import gate_links, gate_verdicts, read_gates
from kernelgate.store.history import HistoryReader, Statuses
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import BUILD, Conditions, Gate, Measurement, Run, RunKind, Verdict
from kernelgate.store.selection import (
    BenchmarkResults,
    group_by_benchmark,
    join_shards,
    project_runs,
    standing_for,
)

RECENT_RUNS = 30


class ProjectResults:
    """A project's results, read as they are asked for. Commands and pages both read through it."""

    def __init__(self, database: Database, stored: Sequence[Run]) -> None:
        """`stored` are the project's runs, newest first."""
        self.database, self.stored, self.project = database, stored, stored[0].project
        links = gate_links(database)
        self.shards = _shards_by_first(stored, links)
        self.runs = [shards[0] for shards in self.shards.values()]
        """Newest first. One run stands for each set of shards."""
        standing = {run.uid: first for first, shards in self.shards.items() for run in shards}
        self.links = {
            head: standing[base] for head, base in links.items() if head in self.shards and base in standing
        }
        """The uid of each gate's base run, by that of its head run."""
        self.commits = {each.hash: each for each in in_order(read_commits(database, self.project), stored)}
        """Oldest first."""
        self.order = {commit: at for at, commit in enumerate(self.commits)}
        self.reader = HistoryReader(database, self.project)

    @cached_property
    def histories(self) -> dict[Conditions, list[Run]]:
        return self.by_conditions([run for run in self.runs if run.kind.makes_history])

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """By the uid of each gate's head run. That of a sharded one is the most severe of its shards'."""
        stored = gate_verdicts(self.database)
        return {
            head: max((stored[run.uid] for run in self.shards[head] if run.uid in stored), key=SEVERITY.index)
            for head in self.links
        }

    def gates(self, heads: Sequence[str]) -> list[Gate]:
        """With their geomeans alone. A sharded one is its most severe shard's, with the lists of them all."""
        stored = read_gates(
            self.database, [run.uid for head in heads for run in self.shards[head]], "geomean"
        )
        return [
            _joined([stored[run.uid] for run in self.shards[head] if run.uid in stored]) for head in heads
        ]

    def by_conditions(self, runs: Sequence[Run]) -> dict[Conditions, list[Run]]:
        """Each list has the latest first: by commit for runs that follow a branch, and else by time."""
        found = defaultdict(list)
        for run in runs:
            found[run.conditions].append(run)
        for conditions, own in found.items():
            if conditions.procedure.kind.follows_branch:
                own.sort(key=lambda run: (self.is_dropped(run), -self.order[run.commit]))
        return dict(found)

    def is_dropped(self, run: Run) -> bool:
        return bool(self.commits[run.commit].is_dropped)

    @property
    def last_run(self) -> Run:
        """A nightly measures the tip first, so its last run stands for that of the tip."""
        newest = self.runs[0]
        return self.whole(self.histories[newest.conditions][0] if newest.kind.follows_branch else newest)

    @property
    def has_history(self) -> bool:
        """Whether a regression could have been found: by a night's pairs, or as a lasting step."""
        paired = any(run.kind is RunKind.PAIR and run.uid in self.links for run in self.runs)
        return paired or any(
            len(runs) >= 2 * LASTING and len({run.commit for run in runs}) > 1
            for runs in self.histories.values()
        )

    @cached_property
    def benchmarks(self) -> dict[str, list[int]]:
        """The ids of each one's series, oldest first."""
        found = defaultdict(list)
        for key, case in sorted(self.reader.cases.items()):
            if case.benchmark != BUILD:
                found[case.benchmark].append(key)
        return dict(found)

    def fitting(self, scope: Scope) -> Scope:
        """A folder's settings may be another project's, so a choice that names nothing here is dropped."""
        cases, by_name = self.reader.cases.values(), Scope(bench=scope.bench)
        scope = scope.among(cases)
        has_variant = any(str(case.params.get("variant")) in scope.variants for case in cases)
        has_match = any(by_name.holds(case) for case in cases)
        return Scope(scope.rules, scope.bench if has_match else (), scope.variants if has_variant else ())

    def newest_case(self, benchmark: str) -> Measurement:
        return self.reader.cases[self.benchmarks[benchmark][-1]]

    def parts(self, runs: Sequence[Run]) -> list[Run]:
        return [shard for run in runs for shard in self.shards[run.uid]]

    def whole(self, run: Run) -> Run:
        return standing_for(self.shards[run.uid])

    def read(self, run: Run, benchmarks: Sequence[str] | None = None) -> list[Measurement]:
        return [
            each for part in self.parts([run]) for each in read_measurements(self.database, part, benchmarks)
        ]

    def statuses(self, runs: Sequence[Run], series_ids: Collection[int]) -> Statuses:
        found = self.reader.statuses(self.parts(runs), series_ids)
        wholes = np.repeat(np.arange(len(runs)), [len(self.shards[run.uid]) for run in runs])
        return replace(found, runs=wholes[found.runs])

    def values(self, runs: Sequence[Run], cases: Sequence[Measurement]) -> NDArray[np.float64]:
        """A row for each case, and a column for each run; NaN where that version of it has no value."""
        wanted = {(case.name, case.version): row for row, case in enumerate(cases)}
        rows = {
            key: wanted[case.name, case.version]
            for benchmark in {case.benchmark for case in cases}
            for key in self.benchmarks.get(benchmark, ())
            if ((case := self.reader.cases[key]).name, case.version) in wanted
        }
        row_of = np.zeros(max(rows, default=0) + 1, np.intp)
        row_of[list(rows)] = list(rows.values())
        found, table = self.statuses(runs, rows), np.full((len(cases), len(runs)), np.nan)
        table[row_of[found.series], found.runs] = found.values
        return table

    def latest(self, runs: Sequence[Run], is_wanted: Callable[[Measurement], bool]) -> list[BenchmarkResults]:
        """Each benchmark's wanted cases, from the first of the runs that has any, with their readings."""
        wanted = {
            key: case
            for key, case in self.reader.cases.items()
            if case.benchmark != BUILD and is_wanted(case)
        }
        names = {case.benchmark for case in wanted.values()}
        pending = {key: case.benchmark for key, case in wanted.items() if case.facts.beside not in names}
        found: list[BenchmarkResults] = []
        for start in range(0, len(runs), RECENT_RUNS):
            if not pending:
                break
            recent = runs[start : start + RECENT_RUNS]
            sizes = self._sizes(recent, pending)
            for at in sorted({min(own) for own in sizes.values()}):
                first_here = {name for name, own in sizes.items() if min(own) == at}
                beside = {case.benchmark for case in wanted.values() if case.facts.beside in first_here}
                measurements = filter(is_wanted, self.read(recent[at], sorted(first_here | beside)))
                for each in group_by_benchmark(self.whole(recent[at]), measurements):
                    own = sizes.get(each.benchmark, Counter())
                    fuller = (recent[other] for other in sorted(own) if own[other] > own[at])
                    found.append(replace(each, fuller_run=next(fuller, None)))
            pending = {key: name for key, name in pending.items() if name not in sizes}
        return found

    def latest_of(self, runs: Sequence[Run], benchmark: str) -> BenchmarkResults | None:
        found = self.latest(runs, lambda case: benchmark in (case.benchmark, case.facts.beside))
        return next((each for each in found if each.benchmark == benchmark), None)

    def _sizes(self, runs: Sequence[Run], benchmarks: Mapping[int, str]) -> dict[str, Counter[int]]:
        """How many of those series each benchmark has in each run, by the run's index."""
        found, sizes = self.statuses(runs, benchmarks), defaultdict[str, Counter[int]](Counter)
        for key, at in zip(found.series.tolist(), found.runs.tolist(), strict=True):
            sizes[benchmarks[key]][at] += 1
        return dict(sizes)


def open_projects(database: Database, project: str | None) -> list[ProjectResults]:
    """That project's results, or each one's. The project with the latest run comes first."""
    return by_project(database, project_runs(database, project))


def by_project(database: Database, runs: Sequence[Run]) -> list[ProjectResults]:
    names = dict.fromkeys(run.project for run in runs)
    return [ProjectResults(database, [run for run in runs if run.project == name]) for name in names]


def _joined(shards: Sequence[Gate]) -> Gate:
    return replace(
        max(shards, key=lambda gate: SEVERITY.index(gate.verdict)),
        notes=list(dict.fromkeys(note for gate in shards for note in gate.notes)),
        new_cases=[name for gate in shards for name in gate.new_cases],
        unmeasured_cases=[name for gate in shards for name in gate.unmeasured_cases],
    )


def _shards_by_first(runs: Sequence[Run], links: Mapping[str, str]) -> dict[str, list[Run]]:
    """The shards of a gate's side join only if their other sides are of one commit too."""
    commits = {run.uid: run.commit for run in runs}
    partners = {head: ("after", commits.get(base)) for head, base in links.items()}
    partners |= {base: ("before", commits.get(head)) for head, base in links.items()}
    return {shards[0].uid: shards for shards in join_shards(runs, lambda run: partners.get(run.uid))}
