"""Synthetic tables with the shapes of three public data sets. They hold none of those sets' values."""

import importlib.util
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import inputs
from .cases import Case

BINS = 128
_DEEPEST = 1000
_MOST_TREES = 10_000

# covtype's last 44 columns are two one-hot groups.
_ONE_HOT_GROUPS = {"higgs": (), "covtype": (4, 40), "year": ()}
_INFORMATIVE_COLUMNS = 10
_NOISE = 0.5
# Near enough for classes of about one size.
_SIGNAL = statistics.NormalDist(0, 1.6)


@dataclass(frozen=True, kw_only=True)
class TableCase(Case):
    sizes = ("rows", "columns")

    like: Literal["higgs", "covtype", "year"]
    classes: int
    """0 for regression."""
    depth: int
    trees: int

    def check(self) -> None:
        super().check()
        if self.shape[0] < BINS:
            raise ValueError(f"shape needs at least {BINS} rows, one for each bin")
        if self.shape[1] < (least := 3 + sum(_ONE_HOT_GROUPS[self.like])):
            raise ValueError(f"shape needs at least {least} columns in a table like {self.like}")
        if self.classes:
            self.require_range("classes", 2, self.shape[0])
        self.require_range("depth", 0, _DEEPEST)
        self.require_range("trees", 1, _MOST_TREES)

    @property
    def flops(self) -> int:
        return 0  # Counting and comparing, which no ceiling measures.

    @property
    def bytes(self) -> int:
        return self.shape[0] * (self.shape[1] + 1) * self.itemsize


def synthetic(case: TableCase, rows: int, seed: int) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """Labels follow a few columns, their products and noise, so that trees gain from depth and never end."""
    rng = np.random.default_rng(seed + 1000)
    groups = _ONE_HOT_GROUPS[case.like]
    table = inputs.normal((rows, case.shape[1] - sum(groups)), seed)
    first, second, third, *others = table[:, :_INFORMATIVE_COLUMNS].astype(np.float64).T
    signal = first + first * second / 2 + np.sin(2 * third) + _NOISE * rng.standard_normal(rows)
    signal += sum(column / rank for rank, column in enumerate(others, start=2))
    for size in groups:
        member = np.minimum(rng.geometric(min(0.5, 4 / size), rows) - 1, size - 1)
        signal += np.cos(3 * member) / 2
        table = np.hstack([table, member[:, None] == np.arange(size)], dtype=np.float32)
    if not case.classes:
        return table, signal
    return table, np.digitize(signal, [_SIGNAL.inv_cdf(at / case.classes) for at in range(1, case.classes)])


def forest_operations() -> Mapping[str, Any]:
    """A version of the library that has no forest must still load the suites, and skip them."""
    if importlib.util.find_spec("kernelgate.forest") is None:
        return {}
    return {"forest": importlib.import_module("kernelgate.forest").FOREST}
