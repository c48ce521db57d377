"""Turns one result file into columns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from kernelgate.harness.sources.result_files import FileError
from kernelgate.store.records import PROTOCOL, STATS, Described, Protocol
from kernelgate.store.writing import Columns

MEASUREMENTS_LIMIT = 200_000

NIGHTLY_KEY = "kernelgate_runs"
"""Lists the uids of the nightly runs that a file holds. asv ignores it."""

PROTOCOL_KEY = "kernelgate_protocol"
"""Names the protocol of a file that nightlies alone have filled, and by that one alone."""

_EPOCH = datetime(1970, 1, 1)
STAT_COLUMNS = tuple(f"stats_{name}" for name in STATS)
_COLUMNS = ("result", "params", "version", "started_at", "samples", *STAT_COLUMNS)


class Grid(NamedTuple):
    """A benchmark as one file had it. The last parameter varies fastest."""

    benchmark: str
    version: str
    axes: tuple[tuple[str, ...], ...]


@dataclass
class ResultFile:
    """What one of asv's result files holds."""

    commit: str
    authored_at: datetime | None
    started_at: datetime
    machine: Described
    environment: Described
    grids: list[Grid] = field(default_factory=list)
    columns: Columns = field(default_factory=Columns)
    """The measurements of one grid after another."""
    is_from_nightly: bool = False
    protocol: Protocol = "asv"


def read_result(data: Mapping[str, Any], folder_name: str) -> ResultFile:
    if not isinstance(data.get("commit_hash"), str) or not isinstance(data.get("results"), dict):
        raise FileError("it is not an asv result file: it has no commit_hash and results")
    try:
        return _result_file(data, folder_name)
    except (TypeError, ValueError, KeyError, IndexError, AttributeError, OverflowError) as error:
        raise FileError(f"it is malformed ({type(error).__name__}: {error})") from error


def _result_file(data: Mapping[str, Any], folder_name: str) -> ResultFile:
    grids: list[Grid] = []
    results: list[Any] = []
    stats: list[list[Any]] = [[] for _ in STATS]
    starts, columns = [], Columns()
    for name, (result, params, version, started, samples, *own_stats) in _rows(data):
        if not isinstance(params or [], list) or not all(type(axis) is list for axis in params or ()):
            raise FileError(f"it is malformed: the params of {name} are no lists of values")
        axes = tuple(map(tuple, params)) if params and (params != [[]] or not result) else ()
        count, first = math.prod(map(len, axes)), len(results)
        if first + count > MEASUREMENTS_LIMIT:
            raise FileError(f"it holds more than {MEASUREMENTS_LIMIT:,} measurements")
        for values in (result, samples, *own_stats):
            if values is not None and (type(values) is not list or len(values) != count):
                raise FileError(
                    f"it is malformed: {name} does not have {count} values, as its params call for"
                )
        grids.append(Grid(name, str(version or ""), axes))
        results += result or [None] * count
        for column, values in zip(stats, own_stats, strict=True):
            if values:
                column += [None] * (first - len(column))
                column += values
        for at, values in enumerate(samples or (), first):
            if values:
                columns.rounds[at] = [_numbers(values)]
        if started:
            starts.append(started)
    if not {type(text) for grid in grids for axis in grid.axes for text in axis} <= {str}:
        raise FileError("it is malformed: a parameter's value is not the text of a repr")
    _fill(columns, results, stats)
    authored = _moment(data["date"]) if data.get("date") is not None else None
    started = _moment(min(starts)) if starts else authored or _EPOCH
    setting = _setting(data, folder_name)
    protocol = PROTOCOL if data.get(PROTOCOL_KEY) == PROTOCOL else "asv"
    return ResultFile(
        data["commit_hash"], authored, started, *setting, grids, columns, NIGHTLY_KEY in data, protocol
    )


def _rows(data: Mapping[str, Any]) -> Iterator[tuple[str, Sequence[Any]]]:
    """Each benchmark's values for `_COLUMNS`."""
    if data["version"] == 1:
        yield from ((name, _first_format(data, name, value)) for name, value in data["results"].items())
        return
    names = data["result_columns"]
    places = [names.index(name) if name in names else len(names) for name in _COLUMNS]
    padding = [None] * (len(names) + 1)  # Trailing nulls are dropped.
    for name, row in data["results"].items():
        padded = (row or [])[: len(names)] + padding
        yield name, [padded[at] for at in places]


def _first_format(data: Mapping[str, Any], name: str, value: Any) -> list[Any]:
    """A value is a bare number, null or an object, and has no lists where there are no parameters."""
    row = value if isinstance(value, dict) else {"result": value}

    def listed(one_or_many: Any) -> Any:
        return one_or_many if one_or_many is None or isinstance(one_or_many, list) else [one_or_many]

    samples = row.get("samples")
    if samples and not any(each is None or isinstance(each, list) for each in samples):
        samples = [samples]
    flat: list[dict[str, Any]] = [
        dict(zip(STATS, each.get("ci_99") or (), strict=False)) | each if each else {}
        for each in listed(row.get("stats")) or ()
    ]
    version, started = ((data.get(key) or {}).get(name) for key in ("benchmark_version", "started_at"))
    stats = [[each.get(key) for each in flat] or None for key in STATS]
    return [listed(row["result"]), row.get("params"), version, started, samples, *stats]


def _fill(columns: Columns, results: list[Any], stats: Sequence[list[Any]]) -> None:
    """null is failed, and NaN is skipped."""
    kinds = set(map(type, results))
    if not kinds <= {float, int, bool, type(None)}:
        for at, value in enumerate(results):
            if isinstance(value, str | list | dict):
                results[at], columns.reasons[at] = None, f"its result is not a number: {value!r}"
    columns.values = _numbers(results)
    columns.statuses = ["failed" if each is None else "ok" if each == each else "skipped" for each in results]
    for name, column in zip(STATS, stats, strict=True):
        if column:
            columns.stats[name] = _numbers(column) + [math.nan] * (len(results) - len(column))


def _numbers(values: list[Any]) -> list[float]:
    try:
        return list(map(float, values))
    except TypeError:
        return [math.nan if each is None else float(each) for each in values]


def _moment(milliseconds: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def _setting(data: Mapping[str, Any], folder_name: str) -> tuple[Described, Described]:
    """The file's own account of its machine and environment: machine.json describes only the latest."""
    params, required = dict(data.get("params") or {}), dict(data.get("requirements") or {})
    python = data.get("python") or params.get("python")
    variables = {f"env-{name}": value for name, value in (data.get("env_vars") or {}).items()}
    # The oldest files have no name for the environment, and asv makes one up as this does.
    name = data.get("env_name") or "-".join(
        [f"py{python}", *(f"{k}{v or ''}" for k, v in sorted(required.items()))]
    )
    machine = {key: value for key, value in params.items() if key not in (*required, "python", "machine")}
    return (
        Described(str(params.get("machine") or folder_name), machine),
        Described(str(name), {**required, **variables, "python": python}),
    )
