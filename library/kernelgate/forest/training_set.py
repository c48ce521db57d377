"""A table and its labels on the device, in the form that a variant's kernels read."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernelgate.forest import fixed_point
from kernelgate.forest.problem import Problem
from kernelgate.forest.programs import RANKED_ROWS, feature_dtype, specialise
from kernelgate.forest.quantiles import find_quantiles, ranking_blocks
from kernelgate.forest.slabs import put, put_table, slabs_of
from kernelgate.forest.variants import FOREST
from kernelgate.planning.integers import ceil_div
from kernelgate.runtime.launcher import Launch, checked_groups, launcher_for

# Of the table. The slab's buffer stays in the pool, and so counts towards a fit's memory.
_SLAB_SHARE = 1 / 16
# Short columns are ranked several at a time, to save launches.
_RANKED_VALUES = 1 << 17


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
        self.launcher = launcher = launcher_for(queue)
        self.problem, self.table = problem, table
        self.plan = FOREST.plan(variant, problem, launcher.traits)
        self.kernels = specialise(launcher, problem, self.plan)
        launcher.check_allocation(self.plan.workspace_bytes, "a histogram of n_bins for each class")

        self.leaf_scale, self.gain_exponent = fixed_point.SHARES, 0
        logs = np.zeros(1, np.int64)
        if not problem.classes:
            self.leaf_scale = fixed_point.label_scale(labels, problem.samples)
            fixed_point.refuse_if_coarse(labels, self.leaf_scale)
            self.gain_exponent = 2 * self.leaf_scale.exponent
            labels = self.leaf_scale.fixed(labels)
        elif problem.criterion == "entropy":
            logs = fixed_point.log_table(problem.samples)
            self.gain_exponent = fixed_point.log_scale(problem.samples).exponent
        quantiles = np.zeros(1, np.float32) if problem.is_adaptive else find_quantiles(table, problem.bins)
        self.buffers = {
            "features": launcher.allocate(self.feature_bytes, "X"),
            "labels": put(launcher, labels.astype(np.int64, copy=False), "y"),
            "quantiles": put(launcher, quantiles, "the quantiles"),
            "logs": put(launcher, logs, "the table of logarithms"),
        }
        if problem.is_adaptive:
            self._store_ranks(table)
        else:
            self._store(table)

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

    def _store(self, table: NDArray[Any]) -> None:
        problem = self.problem
        span = problem.columns if self.launcher.traits.kind == "cpu" else 1
        for rows, values in slabs_of(self.launcher, table, share=_SLAB_SHARE):
            groups = ceil_div(len(rows) * problem.columns // span, self.kernels["store_features"].group_size)
            geometry = (problem.rows, problem.columns, problem.bins, rows.start, len(rows), span)
            arguments = (values, self.buffers["quantiles"], self.buffers["features"])
            self.launch("store_features", groups, arguments, geometry)

    def _store_ranks(self, table: NDArray[Any]) -> None:
        rows, columns = table.shape
        features, step = self.buffers["features"], ceil_div(_RANKED_VALUES, rows)
        put_table(self.launcher, table, features)
        spans = ceil_div(rows, RANKED_ROWS[self.launcher.traits.kind])
        blocks = ranking_blocks(table, self.problem.bins, step)
        for first, block in zip(range(0, columns, step), blocks, strict=True):
            groups = ceil_div(spans * len(block), self.kernels["store_ranks"].group_size)
            ordered = put(self.launcher, block, "a sorted column")
            self.launch("store_ranks", groups, (ordered, features), (rows, columns, first, len(block)))
