"""Keeps asv's results folder up to date with the nightly runs, beside whatever asv itself put there."""

import hashlib
import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from kernelgate.harness.drafts import write_whole
from kernelgate.harness.sources.asv.results import files
from kernelgate.harness.sources.asv.results.results import NIGHTLY_KEY, PROTOCOL_KEY, STAT_COLUMNS
from kernelgate.harness.sources.result_files import FileError, read_bytes
from kernelgate.store.commits import read_commits
from kernelgate.store.database import Database
from kernelgate.store.location import make_folder
from kernelgate.store.params import reprs_of
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import BUILD, Measurement, Run, RunKind

Row = dict[str, Any]
"""One benchmark in a result file, by the name of the column."""

_BY_CASE = ("result", *STAT_COLUMNS, "samples")
_COLUMNS = ("result", "params", "version", "started_at", "duration", *_BY_CASE[1:], "profile")
_TYPES = {"time": "time", "memory": "memory", "tracked": "track", "device": "track"}
_LONGEST_ENVIRONMENT = 127


def update_results(
    folder: Path,
    database: Database,
    runs: Sequence[Run],
    environment: Mapping[str, Any],
    index: Mapping[str, Any],
) -> Iterator[str]:
    """`runs` are one testbed's, newest first. Yields what is wrong with each file that it leaves alone."""
    by_commit: dict[str, list[Run]] = defaultdict(list)
    for run in reversed(runs):
        if run.kind is RunKind.NIGHTLY:
            by_commit[run.commit].append(run)
    if not by_commit:
        return
    commits, name = read_commits(database, runs[0].project), runs[0].environment.name
    if len(name) > _LONGEST_ENVIRONMENT:
        name = f"env-{hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()}"
    path = folder / runs[0].machine.name / files.MACHINE
    try:
        machine = _machine(path, runs[0])
        path = folder / files.INDEX
        _update_index(path, index, database, list(by_commit.values()))
    except FileError as error:
        yield f"{path}: {error}"
        return
    for commit, own in by_commit.items():
        path = folder / own[0].machine.name / f"{commit[:8]}-{name}.json"
        about = {
            "commit_hash": commit,
            "date": _milliseconds(commits[commit].authored_at or own[0].started_at),
            **environment,
            "params": {**machine, "python": environment["python"], **environment["requirements"]},
        }
        try:
            _update_file(path, about, database, own)
        except FileError as error:
            yield f"{path}: {error}"


def _machine(path: Path, run: Run) -> dict[str, Any]:
    """An existing description stays, so that asv draws the nights on the lines it already has."""
    if not path.exists():
        details = run.machine.details
        described = {"arch": details["arch"], "cpu": details["cpu"], "num_cpu": str(details["cores"])}
        _write(path, {"machine": run.machine.name, **described, "version": 1})
    return {key: value for key, value in _read(path).items() if key != "version"}


def _update_index(
    path: Path, found: Mapping[str, Any], database: Database, commits: Sequence[list[Run]]
) -> None:
    if not found and path.exists():
        return
    known = _read(path) if path.exists() else {}
    for own in reversed(commits):
        if found:
            break
        # With no commit built tonight, the latest results must tell what the suite holds.
        stored = [each for run in own for each in read_measurements(database, run)]
        found = {
            name: {
                "name": name,
                "code": "",
                "type": _TYPES[cases[0].metric],
                "unit": cases[0].unit,
                "version": _version(cases),
                "param_names": list(cases[0].params),
                "params": _axes(list(map(reprs_of, cases))),
            }
            for name, cases in _by_benchmark(stored).items()
        }
    _write(path, {**known, **found, "version": 2})


def _update_file(path: Path, about: Mapping[str, Any], database: Database, runs: Sequence[Run]) -> None:
    data: dict[str, Any] = (
        _read(path) if path.exists() else {"version": 2, "result_columns": [], "results": {}, "durations": {}}
    )
    if data["version"] != 2:
        raise FileError("it is in format 1: run `asv update`")
    if not (pending := [run for run in runs if run.uid not in data.get(NIGHTLY_KEY, ())]):
        return
    try:
        rows = {
            name: dict(zip(data["result_columns"], row, strict=False))
            for name, row in data["results"].items()
        }
        for run in pending:
            for name, cases in _by_benchmark(read_measurements(database, run)).items():
                rows[name] = _merged(rows.get(name, {}), cases, _milliseconds(run.started_at))
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise FileError(f"it is malformed ({type(error).__name__}: {error})") from error
    results = {name: [row.get(column) for column in _COLUMNS] for name, row in rows.items()}
    written = [*data.get(NIGHTLY_KEY, ()), *(run.uid for run in pending if run.finished_at)]
    protocols = {run.protocol for run in pending} | ({data.get(PROTOCOL_KEY)} if data["results"] else set())
    own = {NIGHTLY_KEY: written, PROTOCOL_KEY: protocols.pop() if len(protocols) == 1 else None}
    _write(path, {**about, **data, "result_columns": _COLUMNS, "results": results, **own})


def _by_benchmark(measurements: Sequence[Measurement]) -> dict[str, list[Measurement]]:
    groups = defaultdict(list)
    for each in measurements:
        if each.benchmark != BUILD and (each.unit or each.version):  # A module's failure has neither.
            groups[each.benchmark].append(each)
    return groups


def _version(cases: Sequence[Measurement]) -> str:
    """asv has one for all of a benchmark's cases, so it knows nothing of their editions."""
    return cases[0].version.removesuffix(f"+{cases[0].facts.edition}")


def _merged(row: Row, cases: Sequence[Measurement], started_at: int) -> Row:
    """Where both have a case, the later stands. A gap in the grid is NaN, as asv writes it."""
    is_later = started_at >= (row.get("started_at") or 0)
    if row.get("version") != _version(cases):
        if not is_later:
            return row
        row = {}
    theirs = {
        case: [(row.get(column) or [None] * (at + 1))[at] for column in _BY_CASE]
        for at, case in enumerate(itertools.product(*row.get("params") or ()) if row else ())
    }
    theirs = {case: cell for case, cell in theirs.items() if cell[0] == cell[0]}
    ours = {reprs_of(each): _cell(each) for each in cases}
    cells = theirs | ours if is_later else ours | theirs
    axes, gap = (
        _axes([case for case in cells if len(case) == len(cases[0].params)]),
        [math.nan] + [None] * (len(_BY_CASE) - 1),
    )
    columns = zip(*(cells.get(case, gap) for case in itertools.product(*axes)), strict=True)
    return {
        **row,
        **{
            name: list(values) if any(each is not None for each in values) else None
            for name, values in zip(_BY_CASE, columns, strict=True)
        },
        "params": axes,
        "version": _version(cases),
        "started_at": max(started_at, row.get("started_at") or 0),
    }


def _cell(each: Measurement) -> list[Any]:
    """Its values for `_BY_CASE`. Each round is one sample, since those within it are not independent."""
    rounds = each.round_values
    if each.value is None or len(rounds) < 2 or each.metric != "time":
        return [math.nan if each.status == "skipped" else each.value] + [None] * (len(_BY_CASE) - 1)
    reach = float(stdtrit(len(rounds) - 1, 0.995) * np.std(rounds, ddof=1)) / math.sqrt(len(rounds))
    quartiles = np.quantile(rounds, (0.25, 0.75)).tolist()
    return [each.value, max(each.value - reach, 0), each.value + reach, *quartiles, 1, len(rounds), rounds]


def _axes(cases: Sequence[tuple[str, ...]]) -> list[list[str]]:
    return [list(dict.fromkeys(values)) for values in zip(*cases, strict=True)]


def _milliseconds(moment: datetime) -> int:
    return round(moment.replace(tzinfo=UTC).timestamp() * 1000)


def _read(path: Path) -> dict[str, Any]:
    return files.parse(read_bytes(path))


def _write(path: Path, data: Mapping[str, Any]) -> None:
    try:
        make_folder(path.parent)
        write_whole(path, json.dumps(data))
    except OSError as error:
        raise FileError(f"it cannot be written ({error.strerror})") from error
