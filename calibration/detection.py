"""Scores `changes` beside asv's detector: `python -m calibration.detection [--real RESULTS_FOLDER]`."""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from asv.step_detect import detect_steps

from calibration import histories
from kernelgate.analysis.estimates import LEAST_CHANGE
from kernelgate.harness.sources.asv.results.importing import FolderImport
from kernelgate.history.changes import Search, find_changes
from kernelgate.history.results import ProjectResults
from kernelgate.history.series import Series, series_sets
from kernelgate.store.commits import commit_order, describe_commits, read_commits
from kernelgate.store.database import Database
from kernelgate.store.history import HistoryReader
from kernelgate.store.queries import list_runs, read_measurements
from kernelgate.store.records import Testbed
from kernelgate.store.writing import Writer

TOLERANCE = 2
"""A found step matches a planted one of its sign within this many of the series' values."""

GOAL = 0.95
_PROJECT = "scored"
_SHORTEST_SERIES = 30

Key = tuple[Testbed, str]
Steps = Mapping[Key, Sequence[tuple[int, float]]]
"""In each series: the first value at each new level, and a size with the step's sign."""


@dataclass(frozen=True)
class Score:
    right: int = 0
    wrong: int = 0
    missed: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(self.right + other.right, self.wrong + other.wrong, self.missed + other.missed)

    @property
    def f1(self) -> float:
        return 2 * self.right / (2 * self.right + self.wrong + self.missed)

    def cells(self) -> str:
        precision, recall = (self.right / max(self.right + other, 1) for other in (self.wrong, self.missed))
        return f"{self.right + self.missed} | {precision:.3f} | {recall:.3f} | {self.f1:.3f}"


def score(found: Steps, planted: Steps, excused: Steps | None = None) -> Score:
    """A found step counts for nothing if it is no planted one, but is among the `excused`."""
    total = Score()
    for key in {*found, *planted}:
        unplanted = _unmatched(found.get(key, ()), planted.get(key, ()))
        right = len(found.get(key, ())) - len(unplanted)
        wrong = len(_unmatched(unplanted, (excused or {}).get(key, ())))
        total += Score(right, wrong, len(planted.get(key, ())) - right)
    return total


def _unmatched(
    steps: Iterable[tuple[int, float]], others: Iterable[tuple[int, float]]
) -> list[tuple[int, float]]:
    left = list(steps)
    for at, size in others:
        if near := [step for step in left if abs(step[0] - at) <= TOLERANCE and step[1] * size > 0]:
            left.remove(near[0])
    return left


def series_of(database: Database) -> dict[Key, Series]:
    runs = list_runs(database)
    order = commit_order(read_commits(database, _PROJECT), runs)
    found = series_sets(HistoryReader(database, _PROJECT), runs, order)
    return {(each.conditions.testbed, name): own for each in found for name, own in each.series.items()}


def ours(database: Database, series: Mapping[Key, Series]) -> Steps:
    found = defaultdict(list)
    for event in find_changes(ProjectResults(database, list_runs(database)), Search()).events:
        for point in event.points if event.cause != "drift" else ():
            key = point.testbed, point.case.name
            found[key].append((int(np.searchsorted(series[key].commits, point.span.at)), point.size))
    return found


def asvs(database: Database, series: Mapping[Key, Series]) -> Steps:
    """With the same least size as ours, which helps it."""
    found = defaultdict(list)
    for key, own in series.items():
        levels = detect_steps(own.values.tolist())
        for before, after in zip(levels, levels[1:], strict=False):  # noqa: RUF007
            if abs(size := np.log(after[2] / before[2])) >= np.log1p(LEAST_CHANGE):
                found[key].append((after[0], size))
    return found


DETECTORS: dict[str, Callable[[Database, Mapping[Key, Series]], Steps]] = {"kernelgate": ours, "asv": asvs}


def imported(folder: Path, location: Path) -> Database:
    database = Database(str(location), writable=True)
    FolderImport(folder, _PROJECT).run(database, lambda path: None)
    return database


def on_seeded(seeds: Iterable[int], scratch: Path, shape: str | None = None) -> dict[str, Score]:
    """`shape` is one of `histories.SHAPES`."""
    scores = dict.fromkeys(DETECTORS, Score())
    for seed in seeds:
        history = histories.shaped(seed, shape) if shape else histories.seeded(seed)
        name = f"{shape}-{seed}"
        with imported(
            histories.write_folder(scratch / name, history.values), scratch / f"{name}.sqlite"
        ) as database:
            series = series_of(database)
            keys = {(own.case.benchmark, own.case.params["size"]): key for key, own in series.items()}
            planted = defaultdict(list)
            for (row, night), size in history.steps.items():
                planted[keys[histories.case_of(row)]].append((night, size))
            for name, detector in DETECTORS.items():
                scores[name] += score(detector(database, series), planted)
    return scores


def on_real(folder: Path, seed: int, scratch: Path) -> dict[str, tuple[Score, Score]]:
    """The history has real steps too. The first score excuses what a detector found before the planting."""
    rng = np.random.default_rng(seed)
    with (
        imported(folder, scratch / "real.sqlite") as real,
        Database(str(scratch / "planted.sqlite"), writable=True) as copy,
    ):
        series = {key: own for key, own in series_of(real).items() if len(own.values) >= _SHORTEST_SERIES}
        planted = {
            key: list(histories.planted_steps(rng, len(own.values), 1).items()) for key, own in series.items()
        }
        _plant(real, copy, series, planted)
        scores = {}
        for name, detector in DETECTORS.items():
            before, after = (detector(database, series_of(database)) for database in (real, copy))
            found = {key: after.get(key, ()) for key in series}
            scores[name] = score(found, planted, before), score(found, planted)
        return scores


def _plant(real: Database, copy: Database, series: Mapping[Key, Series], planted: Steps) -> None:
    runs, commits = list_runs(real), read_commits(real, _PROJECT)
    order = commit_order(commits, runs)
    with Writer(copy).transaction() as batch:
        describe_commits(batch, _PROJECT, list(commits.values()))
        for run in runs:
            changed = []
            for each in read_measurements(real, run):
                key = run.testbed, each.name
                planted_size = sum(
                    size for at, size in planted.get(key, ()) if series[key].commits[at] <= order[run.commit]
                )
                changed.append(
                    replace(each, stated=each.stated and each.stated * float(np.exp(planted_size)))
                )
            batch.save(run, changed)


def _report(real: Path | None, seeds: range, scratch: Path) -> Iterator[tuple[str, dict[str, Score], float]]:
    yield f"{len(seeds)} seeded", on_seeded(seeds, scratch), GOAL
    for shape in histories.SHAPES:
        yield f"The same, with a {shape}", on_seeded(seeds, scratch, shape), 0
    if real:
        scores = on_real(real, seeds[0], scratch)
        for at, title in enumerate((real.name, f"{real.name}, its own steps counted as false")):
            yield title, {name: both[at] for name, both in scores.items()}, 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.detection", description=__doc__)
    parser.add_argument("--real", type=Path, help="an asv results folder to plant steps into")
    parser.add_argument("--seed", type=int, default=100, help="the first of ten")
    options = parser.parse_args()
    is_met = True
    print("| History | Detector | Steps | Precision | Recall | F1 |", "| --- " * 6 + "|", sep="\n")
    with tempfile.TemporaryDirectory(prefix="kernelgate-detection-") as scratch:
        for title, scores, goal in _report(
            options.real, range(options.seed, options.seed + 10), Path(scratch)
        ):
            print(*(f"| {title} | {name} | {each.cells()} |" for name, each in scores.items()), sep="\n")
            is_met &= goal <= scores["kernelgate"].f1 > scores["asv"].f1
    print(
        "\nmet" if is_met else "\nMISSED",
        f"an F1 above asv's, and of at least {GOAL} on steps alone",
        sep=": ",
    )
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
