"""Seeded histories with planted steps, and asv results folders that hold them."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

COLUMNS = (
    "result",
    "params",
    "version",
    "started_at",
    "duration",
    "stats_ci_99_a",
    "stats_ci_99_b",
    "stats_q_25",
    "stats_q_75",
    "stats_number",
    "stats_repeat",
    "samples",
    "profile",
)
FIRST_NIGHT_MS, DAY_MS = 1_700_000_000_000, 86_400_000

_SHARED_NOISE = 0.03
_OWN_NOISE = (0.005, 0.015)
_OUTLIER_CHANCE, _OUTLIER_SIZES = 0.02, (0.05, 0.5)
_STEP_SIZES = (0.02, 0.10)
_STEPS_APART = 10
_MOST_STEPS = 3
_SIZES_A_BENCHMARK = 10

Planted = dict[tuple[int, int], float]
"""Each step's log size, by its series and its first night."""


@dataclass(frozen=True)
class History:
    values: NDArray[np.float64]
    """A row for each series, and a column for each night."""
    steps: Planted


def planted_steps(rng: np.random.Generator, nights: int, most: int = _MOST_STEPS) -> dict[int, float]:
    """Up to `most`, of 2% to 10% either way, apart from each other and from the ends."""
    steps: dict[int, float] = {}
    for night in rng.integers(_STEPS_APART, nights - _STEPS_APART + 1, rng.integers(most + 1)).tolist():
        if all(abs(night - other) >= _STEPS_APART for other in steps):
            steps[night] = math.log1p(rng.uniform(*_STEP_SIZES)) * float(rng.choice((-1, 1)))
    return steps


def seeded(seed: int, series: int = 60, nights: int = 240, *, most_steps: int = _MOST_STEPS) -> History:
    rng, shape = np.random.default_rng(seed), (series, nights)
    logs = rng.normal(-6, 2, (series, 1)) + rng.normal(0, _SHARED_NOISE, nights)
    logs += rng.normal(0, 1, shape) * rng.uniform(*_OWN_NOISE, (series, 1))
    logs += rng.uniform(*_OUTLIER_SIZES, shape) * (rng.random(shape) < _OUTLIER_CHANCE)
    steps = {
        (row, night): size
        for row in range(series)
        for night, size in planted_steps(rng, nights, most_steps).items()
    }
    for (row, night), size in steps.items():
        logs[row, night:] += size
    return History(np.exp(logs), steps)


def _trend(rng: np.random.Generator, nights: int) -> NDArray[np.float64]:
    """A steady move of 5% to 30%, over a quarter of the history or more."""
    length = rng.integers(nights // 4, nights)
    first, size = rng.integers(nights - length), math.log1p(rng.uniform(0.05, 0.3)) * rng.choice((-1, 1))
    return np.asarray(np.interp(range(nights), (first, first + length), (0, size)))


def _wander(rng: np.random.Generator, nights: int) -> NDArray[np.float64]:
    """A random walk of 0.1% to 0.5% a night. In half of the series it is drawn back to its mean."""
    moves = rng.normal(0, rng.uniform(0.001, 0.005), nights)
    return np.asarray(lfilter([1], [1, -rng.choice((1, rng.uniform(0.7, 0.98)))], moves))


def _season(rng: np.random.Generator, nights: int) -> NDArray[np.float64]:
    """Weekends that are 2% to 8% apart, or a wave of 1% to 4% either way every 10 to 50 nights."""
    if rng.random() < 0.5:
        return np.where((np.arange(nights) + rng.integers(7)) % 7 < 2, rng.uniform(0.02, 0.08), 0)
    return rng.uniform(0.01, 0.04) * np.sin(
        2 * np.pi * (np.arange(nights) / rng.uniform(10, 50) + rng.random())
    )


SHAPES = {"trend": _trend, "wander": _wander, "season": _season}
"""What a series may do besides its steps, in logarithms."""


def shaped(seed: int, shape: str, series: int = 60) -> History:
    """The seeded history, with that shape added to each series."""
    history, rng = seeded(seed, series), np.random.default_rng([seed, 1])
    added = np.array([SHAPES[shape](rng, len(row)) for row in history.values])
    return History(history.values * np.exp(added), history.steps)


def commit_of(night: int) -> str:
    return hashlib.sha1(str(night).encode(), usedforsecurity=False).hexdigest()


def case_of(row: int) -> tuple[str, int]:
    """A series' benchmark, and the value of its parameter `size`."""
    return f"suite{row // 100}.time_op{row // _SIZES_A_BENCHMARK}", row % _SIZES_A_BENCHMARK


def result_file(night: int, rows: Mapping[str, Sequence[Any]], **changes: Any) -> dict[str, Any]:
    return {
        "commit_hash": commit_of(night),
        "date": FIRST_NIGHT_MS + night * DAY_MS,
        "params": {"machine": "box", "cpu": "Some CPU", "python": "3.12"},
        "env_name": "virtualenv-py3.12",
        "python": "3.12",
        "requirements": {},
        "env_vars": {},
        "result_columns": COLUMNS,
        "results": rows,
        "durations": {},
        "version": 2,
        **changes,
    }


def write_result(folder: Path, data: Mapping[str, Any]) -> Path:
    path = folder / str(data["params"]["machine"]) / f"{data['commit_hash'][:8]}-{data['env_name']}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data), encoding="utf-8")
    return path


def write_folder(folder: Path, values: NDArray[np.float64], *, with_stats: bool = True) -> Path:
    """One commit a night. asv writes statistics for every timed result, unless it is run with --quick."""
    for night, column in enumerate(values.T):
        write_result(folder, result_file(night, dict(_rows(night, column.tolist(), with_stats))))
    index = {
        name: {"param_names": ["size"], "unit": "seconds"} for name, _ in map(case_of, range(len(values)))
    }
    (folder / "benchmarks.json").write_text(json.dumps({**index, "version": 2}), encoding="utf-8")
    return folder


def _rows(night: int, column: Sequence[float], with_stats: bool) -> Iterator[tuple[str, list[Any]]]:
    for name, rows in itertools.groupby(range(len(column)), lambda row: case_of(row)[0]):
        values = [column[row] for row in rows]
        version = hashlib.sha256(name.encode()).hexdigest()
        row = [values, [list(map(str, range(len(values))))], version, FIRST_NIGHT_MS + night * DAY_MS, 4.25]
        if with_stats:
            row += [[float(f"{value * share:.5g}") for value in values] for share in (0.97, 1.04, 0.99, 1.01)]
            row += [[math.ceil(0.01 / value) for value in values], [10] * len(values)]
        yield name, row
