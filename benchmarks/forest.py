"""Training a random forest from host arrays: cuML's experiment by depth, and our best beside scikit-learn."""

import functools
import importlib
import importlib.util
import math
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from asv_runner.benchmarks.mark import SkipNotImplemented

from .peers import host
from .support import memory, tables
from .support.backends import Backend, Call, Host, OpenCl
from .support.suite import Peer, Suite
from .support.workloads import Workload, WrongResultError

_HELD_OUT_ROWS = 50_000
_GROWTH_ROWS = 200_000


@dataclass(frozen=True, kw_only=True)
class ForestCase(tables.TableCase):
    features: int
    """The columns that each node draws."""
    least_score: float
    """Far above guessing, and below what any sound forest of this size reaches."""

    def check(self) -> None:
        super().check()
        self.require_range("depth", 1)
        self.require_range("features", 1, self.shape[1])
        if not -math.inf < self.least_score <= 1:
            raise ValueError(f"least_score must be a number up to 1, not {self.least_score}")


@dataclass
class _Fit:
    forest: Any
    table: Any
    labels: Any
    held_out_score: float = 0.0

    def __call__(self) -> Any:
        return self.forest.fit(self.table, self.labels)


class ForestWorkload(Workload):
    def __init__(self, case: ForestCase, binning: Mapping[str, int]) -> None:
        super().__init__()
        self.case, self.binning = case, binning
        self.training = tables.synthetic(case, case.shape[0], seed=1)
        self.held_out = tables.synthetic(case, _HELD_OUT_ROWS, seed=2)

    def _fit(self, module: str, **own: Any) -> _Fit:
        case = self.case
        name = "RandomForestClassifier" if case.classes else "RandomForestRegressor"
        forest = getattr(importlib.import_module(module), name)(
            case.trees, max_depth=case.depth, max_features=case.features, random_state=0, **own
        )
        return _Fit(forest, *self.training)

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        return self._fit("kernelgate.forest", variant=variant, **self.binning)

    def sklearn_call(self, backend: Host) -> Call:
        if importlib.util.find_spec("sklearn") is None:
            raise NotImplementedError("scikit-learn is not installed: pip install scikit-learn")
        return self._fit("sklearn.ensemble", n_jobs=-1)

    @functools.cached_property
    def _default_trees(self) -> Any:
        return self._fit("kernelgate.forest", **self.binning)().trees_

    def verify(self, backend: Backend, call: Call) -> None:
        assert isinstance(call, _Fit)
        call.held_out_score = call().score(*self.held_out)
        if not call.held_out_score >= self.case.least_score:
            raise WrongResultError(
                f"it scores {call.held_out_score:.3f} on held-out rows, short of {self.case.least_score}"
            )
        if isinstance(backend, OpenCl) and call.forest.trees_ != self._default_trees:
            raise WrongResultError("its trees are not those of another fit with the default variant")


class _ForestSuite(Suite):
    operation = "forest"
    varies_host_work = True
    binning: Mapping[str, int]
    timeout = 600  # scikit-learn, on a million rows and few cores.
    track_device_time = None  # type: ignore[assignment]  # The host takes part in every level.

    @classmethod
    def workload(cls, case: ForestCase) -> Workload:
        return ForestWorkload(case, cls.binning)

    @classmethod
    def library_operations(cls) -> Mapping[str, Any]:
        return tables.forest_operations()

    def track_accuracy(self, case: str, variant: str) -> float:
        assert isinstance(self._call, _Fit)
        return self._call.held_out_score

    track_accuracy.unit = "held-out accuracy or R²"  # type: ignore[attr-defined]
    track_accuracy.beside = "time_call"  # type: ignore[attr-defined]


class Training(_ForestSuite):
    """With cuML's fixed bins."""

    version = "1"
    binning = {"n_bins": tables.BINS}
    cases = ForestCase.load("forest")


class Fit(_ForestSuite):
    """With the default bins. At these sizes the other variants would take most of an hour on a CPU."""

    version = "2"
    binning = {}
    cases = ForestCase.load("forest_fit")
    peers = {"sklearn": Peer(("cpu", "gpu"), host.backend, ForestWorkload.sklearn_call)}

    @classmethod
    def variants(cls) -> list[str]:
        return [name for name in super().variants() if name == "auto"]

    @classmethod
    def baseline(cls) -> str:
        return "auto"

    def _another_forest(self, **changes: Any) -> Any:
        if not (isinstance(self._call, _Fit) and isinstance(self._backend, OpenCl)):
            raise SkipNotImplemented("it is measured for the library alone")
        return type(self._call.forest)(**self._call.forest.get_params() | changes)

    def _memory(self, forest: Any) -> float:
        assert isinstance(self._call, _Fit)
        peak = memory.peak_bytes(_Fit(forest, self._call.table, self._call.labels))
        return float((peak - sum(tree.nbytes for tree in forest.trees_)) / self._call.table.nbytes)

    def track_memory(self, case: str, variant: str) -> float:
        return self._memory(self._another_forest())

    def track_memory_at_depth_32(self, case: str, variant: str) -> float:
        return self._memory(self._another_forest(max_depth=32))

    def track_time_growth(self, case: str, variant: str) -> float:
        forest = self._another_forest()
        table, labels = tables.synthetic(self.cases[case], 10 * _GROWTH_ROWS, seed=1)
        table = np.array(table)  # Off its file.

        def seconds(rows: int) -> float:
            started = time.perf_counter()
            forest.fit(table[:rows], labels[:rows])
            return time.perf_counter() - started

        earlier, tenfold, later = map(seconds, (_GROWTH_ROWS, 10 * _GROWTH_ROWS, _GROWTH_ROWS))
        return tenfold / statistics.fmean((earlier, later))


_UNITS: dict[Any, str] = {
    Fit.track_memory: "memory beyond the trees, in inputs",
    Fit.track_memory_at_depth_32: "memory beyond the trees at depth 32, in inputs",
    Fit.track_time_growth: "time at 2M rows over that at 200K",
}
for _track, _unit in _UNITS.items():
    _track.unit, _track.beside = _unit, "time_call"
del _track
