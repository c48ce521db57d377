"""The forest's split kernel alone: the search of one level of real trees, over all their columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
from asv_runner.benchmarks.mark import SkipNotImplemented
from numpy.typing import NDArray

from .support import inputs, resources, tables
from .support.backends import Backend, Call, OpenCl
from .support.suite import Suite
from .support.workloads import Workload, require_close

_CHECKED_NODES = 6


@dataclass(frozen=True)
class _Search:
    data: Any
    batch: Any

    def __call__(self) -> None:
        self.batch.search()


class SplitKernelWorkload(Workload):
    """The case's `depth` is the level's."""

    def __init__(self, case: tables.TableCase) -> None:
        super().__init__()
        self.case = case
        self.table, self.labels = tables.synthetic(case, case.shape[0], seed=1)
        self._known_gains: dict[tuple[bytes, bytes], NDArray[np.float64]] = {}

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        # Not at the top: a version of the library that lacks these must still load the suite, and skip it.
        from kernelgate.forest import growing, levels, problem, training_set

        case, (rows, columns) = self.case, self.case.shape
        asked = problem.Problem(
            criterion="gini" if case.classes else "squared_error",
            rows=rows,
            columns=columns,
            classes=case.classes,
            features=columns,
            bins=tables.BINS,
            draws=rows,
        )
        data = training_set.TrainingSet(backend.queue, asked, self.table, self.labels, variant)
        batch = levels.Batch(data, growing.tree_keys(0, case.trees))
        for _ in range(case.depth):
            batch.advance()
            if not (batch.width and batch.read("nodes", levels.NODE, batch.width)["is_open"].any()):
                raise NotImplementedError(f"its trees end above depth {case.depth}")
        return _Search(data, batch)

    def verify(self, backend: Backend, call: Call) -> None:
        from kernelgate.forest import levels, slabs

        assert isinstance(call, _Search)
        data, batch = call.data, call.batch
        nodes = batch.read("nodes", levels.NODE, batch.width)
        draws = batch.read("draws", levels.DRAW, self.case.trees * len(self.table))
        quantiles = np.empty((self.case.shape[1], tables.BINS), np.float32)
        slabs.fetch(data.launcher, data.buffers["quantiles"], quantiles)
        call()
        records = batch.choose()
        batch.write("nodes", nodes)  # Choosing has closed them.
        by_size = np.flatnonzero(nodes["is_open"])
        by_size = by_size[nodes["count"][by_size].argsort(kind="stable")]
        for index in by_size[inputs.sampled_rows(len(by_size), _CHECKED_NODES)]:
            node, (column, threshold, gain, _) = nodes[index], records[index]
            own = draws[node["start"] :][: node["count"]]
            # The variants have the same nodes, and a large one's reference takes a second.
            key = np.sort(own["row"].astype(np.int64) << 8 | own["low"] & 0xFF).tobytes(), quantiles.tobytes()
            if (gains := self._known_gains.get(key)) is None:
                gains = self._known_gains[key] = self._gains(own, quantiles)
            chosen = gains[column, np.searchsorted(quantiles[column], threshold)] if column >= 0 else 0
            found = np.array([chosen, np.ldexp(float(gain), data.gain_exponent)])
            require_close(found, np.full(2, gains.max()), 1e-4 * gains.max() + 1e-12)

    def _gains(self, draws: NDArray[Any], quantiles: NDArray[np.float32]) -> NDArray[np.float64]:
        """[column, bin], in float64. Gini is the squared error of labels that are one-hot."""
        # Every release keeps a weight in at least the lowest 8 bits, and these cases need no more.
        rows, weights = draws["row"], (draws["low"] & 0xFF).astype(np.float64)
        labels = self.labels[rows]
        targets = [labels == each for each in range(self.case.classes)] or [labels - labels.mean()]
        gains = np.zeros(quantiles.shape)
        for column, values in enumerate(np.ascontiguousarray(self.table[rows].T)):
            bins = np.searchsorted(quantiles[column], values)
            left = np.bincount(bins, weights, tables.BINS).cumsum()
            for target in targets:
                sums = np.bincount(bins, weights * target, tables.BINS).cumsum()
                right = (sums[-1] - sums) ** 2 / np.maximum(left[-1] - left, 1)
                gains[column] += (sums**2 / np.maximum(left, 1) + right - sums[-1] ** 2 / left[-1]) / left[-1]
        return gains


class SplitKernel(Suite):
    operation = "forest"
    varies_host_work = True
    version = "1"
    cases = tables.TableCase.load("forest_split")

    @classmethod
    def workload(cls, case: tables.TableCase) -> Workload:
        return SplitKernelWorkload(case)

    @classmethod
    def library_operations(cls) -> Mapping[str, Any]:
        return tables.forest_operations()

    @property
    def _data(self) -> Any:
        assert isinstance(self._call, _Search)
        return self._call.data

    def track_local_memory(self, case: str, variant: str) -> int:
        data = self._data
        workspace = cl.LocalMemory(data.plan.workspace_bytes) if data.plan.is_local else None
        return resources.local_bytes(data.launcher.queue, data.kernels["search_wide"].spec, workspace)

    def track_spills(self, case: str, variant: str) -> int:
        spilled = resources.stack_bytes(self._data.launcher.queue, self._data.kernels["search_wide"].spec)
        if spilled is None:
            raise SkipNotImplemented("this compiler does not tell")
        return spilled

    track_local_memory.unit = "bytes of local memory for a group"  # type: ignore[attr-defined]
    track_local_memory.beside = "time_call"  # type: ignore[attr-defined]
    track_spills.unit = "bytes spilled by a work-item"  # type: ignore[attr-defined]
    track_spills.beside = "time_call"  # type: ignore[attr-defined]
