"""A table and its labels on the device, in the form that a variant's kernels read."""

import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.tools import PooledBuffer

from kernelgate.forest import fixed_point
from kernelgate.forest.detail import has_fine_detail
from kernelgate.forest.problem import FINE_BINS, WINDOW_BINS, Problem
from kernelgate.forest.programs import RANKED_ROWS, feature_dtype, specialise
from kernelgate.forest.quantiles import find_quantiles, ranking_blocks
from kernelgate.forest.slabs import put, put_table, slabs_of
from kernelgate.forest.variants import FOREST
from kernelgate.planning.integers import ceil_div
from kernelgate.runtime.launcher import Launch, checked_groups, launcher_for

# Of the table. The slab's buffer stays in the pool, and so counts towards a fit's memory.
_SLAB_SHARE = 1 / 16


class TrainingSet:
    """`labels` are the classes' numbers, or for regression the values."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        problem: Problem,
        table: NDArray[Any],
        labels: NDArray[Any],
        variant: str,
    ) -> None:
        self.launcher, self.problem, self.table = launcher_for(queue), problem, table
        self.buffers: dict[str, PooledBuffer] = {}
        if problem.is_adaptive:
            self._store_ranks(self._store_labels(labels), variant)
        else:
            self._store_labels(labels)
            self._store_features(variant)

    @property
    def feature_bytes(self) -> int:
        """Of the table as common.cl lays it out."""
        values = self.problem.rows * self.problem.columns
        if self.problem.is_adaptive:
            return (4 + 1) * values + 4 * self.problem.columns
        return (1 + self.plan.is_binned) * values * feature_dtype(self.problem, self.plan).itemsize

    @property
    def least_decrease_bits(self) -> int:
        """What a node's gain times its rows must exceed, in the kernels' units, as the bits of a float32."""
        with np.errstate(over="ignore"):
            least = np.ldexp(self.problem.min_impurity_decrease * self.problem.samples, -self.gain_exponent)
            return int(np.float32(least).view(np.uint32))

    def launch(self, kernel: str, groups: int, arguments: Sequence[Any], geometry: Sequence[int]) -> None:
        spec, group_size = self.kernels[kernel]
        packed = struct.pack(f"{len(geometry)}q", *geometry)
        self.launcher.launch(Launch(spec, checked_groups(groups, "a level"), group_size, packed), arguments)

    def _store_labels(self, labels: NDArray[Any]) -> NDArray[Any]:
        """Gives them as the kernels read them."""
        problem, logs = self.problem, np.zeros(1, np.int64)
        self.leaf_scale, self.gain_exponent = fixed_point.SHARES, 0
        if not problem.classes:
            self.leaf_scale = fixed_point.label_scale(labels, problem.samples)
            fixed_point.refuse_if_coarse(labels, self.leaf_scale)
            self.gain_exponent = 2 * self.leaf_scale.exponent
            labels = self.leaf_scale.fixed(labels)
        elif problem.criterion == "entropy":
            self.launcher.check_allocation(logs.itemsize * problem.samples, "the table of logarithms")
            logs = fixed_point.log_table(problem.samples)
            self.gain_exponent = fixed_point.log_scale(problem.samples).exponent
        self.buffers["labels"] = put(self.launcher, labels.astype(np.int64, copy=False), "y")
        self.buffers["logs"] = put(self.launcher, logs, "the table of logarithms")
        return labels

    def _make_plan(self, variant: str) -> None:
        self.plan = FOREST.plan(variant, self.problem, self.launcher.traits)
        self.kernels = specialise(self.launcher, self.problem, self.plan)
        self.launcher.check_allocation(self.plan.workspace_bytes, "a histogram of n_bins for each class")

    def _store_features(self, variant: str) -> None:
        launcher, problem = self.launcher, self.problem
        self._make_plan(variant)
        self.buffers["features"] = launcher.allocate(self.feature_bytes, "X")
        self.buffers["quantiles"] = put(launcher, find_quantiles(self.table, problem.bins), "the quantiles")
        span = problem.columns if launcher.traits.kind == "cpu" else 1
        for rows, values in slabs_of(launcher, self.table, share=_SLAB_SHARE):
            groups = ceil_div(len(rows) * problem.columns // span, self.kernels["store_features"].group_size)
            geometry = (problem.rows, problem.columns, problem.bins, rows.start, len(rows), span)
            arguments = (values, self.buffers["quantiles"], self.buffers["features"])
            self.launch("store_features", groups, arguments, geometry)

    def _store_ranks(self, labels: NDArray[Any], variant: str) -> None:
        launcher, table = self.launcher, self.table
        spans = ceil_div(len(table), RANKED_ROWS[launcher.traits.kind])
        features = self.buffers["features"] = launcher.allocate(self.feature_bytes, "X")
        self.buffers["quantiles"] = features  # No kernel reads any.
        with ranking_blocks(table, WINDOW_BINS) as blocks, ThreadPoolExecutor(1) as thread:
            testing = thread.submit(has_fine_detail, table, labels, WINDOW_BINS, not self.problem.classes)
            put_table(launcher, table, features)
            if is_fine := testing.result():
                self.problem = replace(self.problem, bins=FINE_BINS)
            self._make_plan(variant)
            for first, block in blocks:
                groups = ceil_div(spans * len(block), self.kernels["store_ranks"].group_size)
                arguments = (put(launcher, block, "a sorted column"), features)
                self.launch("store_ranks", groups, arguments, (*table.shape, first, len(block), is_fine))
