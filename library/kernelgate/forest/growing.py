"""Grows a forest in batches of trees that fit a budget of memory."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelgate.forest.levels import DRAW, Batch, Level
from kernelgate.forest.problem import Problem
from kernelgate.forest.training_set import TrainingSet
from kernelgate.forest.trees import Tree
from kernelgate.planning.integers import ceil_div

# A batch may take this many times the table's memory, by whether the bins are adaptive: ranks take more
# room than fixed bins do.
_BUDGET_TABLES = {False: 2.0, True: 1.5}
# Or this much, so that small trees share their launches.
_LEAST_BUDGET_BYTES = 4 << 20
_MOST_BATCH_DRAWS = 1 << 26
# A level's buffers for one node, besides its totals, with what rounding and the pool add.
_NODE_BYTES = 300
# The widest level of a fully grown tree on noisy labels holds about a node for this many samples.
_SAMPLES_PER_NODE = 8
_HOST_THREADS = 8


def tree_keys(seed: int, trees: int) -> NDArray[np.uint64]:
    """A tree's key does not depend on how many follow it."""
    return np.random.SeedSequence(seed).generate_state(trees, np.uint64).astype(np.uint64)


def grow(data: TrainingSet, keys: NDArray[np.uint64]) -> tuple[Tree, ...]:
    """While the device grows a level, other threads finish the levels and batches before it."""
    trees: list[Tree] = []

    def finish(levels: list[Future[Level]]) -> None:
        for records, leaves in _by_tree([level.result() for level in levels]):
            trees.append(Tree(records, leaves, data.leaf_scale, data.gain_exponent))

    with ThreadPoolExecutor(_HOST_THREADS) as threads:
        finishing = threads.submit(lambda: None)
        size, room, is_first = _batch_size(data.problem), 0, True
        while len(keys):
            count = ceil_div(len(keys), ceil_div(len(keys), size))
            batch, levels, widest = Batch(data, keys[:count], room := max(room, count)), [], 0
            while batch.width:
                widest = max(widest, batch.width)
                levels.append(threads.submit(_with_thresholds, batch.advance(), data.table))
            del batch  # The next one takes over its buffers.
            keys = keys[count:]
            if is_first:  # Later batches are sized by how wide its trees really were.
                size, is_first = max(size, _batch_size(data.problem, ceil_div(widest, count))), False
            finishing.result()
            finishing = threads.submit(finish, levels)
        finishing.result()
    return tuple(trees)


def _batch_size(problem: Problem, widest: int | None = None) -> int:
    """`widest` is the nodes in a tree's widest level."""
    widest = widest or ceil_div(problem.samples, _SAMPLES_PER_NODE)
    if problem.max_depth is not None:
        widest = min(widest, 2 ** min(problem.max_depth, 32))
    node_bytes = _NODE_BYTES + 6 * problem.planes * problem.sum_bytes
    draw_bytes = (2 * DRAW.itemsize + 4 * problem.is_adaptive) * problem.rows
    tree_bytes = draw_bytes + widest * node_bytes
    budget = max(
        _LEAST_BUDGET_BYTES, int(_BUDGET_TABLES[problem.is_adaptive] * 4 * problem.rows * problem.columns)
    )
    return max(1, min(budget // tree_bytes, _MOST_BATCH_DRAWS // max(problem.rows, problem.samples)))


def _with_thresholds(level: Level, table: NDArray[Any]) -> Level:
    """Each is the middle of its split's gap, or the gap's lower end if float32 has no number between."""
    if not len(level.gaps):
        return level
    splits = np.flatnonzero(level.records["column"] >= 0)
    below, above = table[level.gaps.T, level.records["column"][splits]].astype(np.float32, copy=False)
    middle = below / 2 + above / 2
    level.records["threshold"][splits] = np.where((below <= middle) & (middle < above), middle, below)
    return level


def _by_tree(levels: Sequence[Level]) -> Iterator[tuple[NDArray[Any], NDArray[np.int64]]]:
    starts = np.arange(len(levels[0].records) + 1)
    pieces = []
    for level in levels:
        splits = np.where(starts, level.ranks[starts - 1], 0).astype(np.int64)
        # As plain bytes, numpy joins records without looking at their fields.
        records = level.records.view(f"V{level.records.itemsize}")
        pieces.append((np.split(records, starts[1:-1]), np.split(level.leaves, (starts - splits)[1:-1])))
        starts = 2 * splits
    for tree in range(len(starts) - 1):
        joined = np.concatenate([records[tree] for records, _ in pieces]).view(levels[0].records.dtype)
        yield joined, np.concatenate([leaves[tree] for _, leaves in pieces])
