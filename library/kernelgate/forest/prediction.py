"""Runs rows down a forest on the device."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.tools import PooledBuffer

from kernelgate.forest.slabs import clear, fetch, put, slabs_of
from kernelgate.forest.trees import Tree
from kernelgate.planning.integers import ceil_div
from kernelgate.runtime.launcher import Launch, launcher_for
from kernelgate.runtime.programs import KernelSpec, Source

_STEP = np.dtype([("column", "i4"), ("threshold", "f4"), ("next", "u4")])
"""As in prediction.cl."""

# Half of the least that OpenCL lets a device's largest allocation be.
_GROVE_BYTES = 64 << 20
_CPU_WIDTH = 8
# A core takes this many rows through a tree while the tree is in its cache.
_CPU_SPAN = 4096


class _Grove(NamedTuple):
    trees: int
    buffers: tuple[PooledBuffer, ...]


class Predictor:
    """Keeps the trees on the device."""

    def __init__(self, queue: cl.CommandQueue, trees: Sequence[Tree]) -> None:
        self._launcher = launcher_for(queue)
        self._trees = len(trees)
        self._scale, self._outputs = trees[0]._leaf_scale, trees[0]._leaves.shape[1]
        self._groves = [self._upload(grove) for grove in _groves_of(trees)]

    def mean_leaves(self, table: NDArray[Any]) -> NDArray[np.float64]:
        """[row, output]."""
        launcher, traits = self._launcher, self._launcher.traits
        is_cpu = traits.kind == "cpu"
        options = f"-DWIDTH={_CPU_WIDTH if is_cpu else 1}"
        spec = KernelSpec((Source(__package__, "prediction.cl"),), options, "add_leaves", "pppppb")
        group_size = 1 if is_cpu else traits.group_size
        means = np.empty((len(table), self._outputs))
        for rows, values in slabs_of(launcher, table, other_row_bytes=8 * self._outputs):
            sums = np.empty((len(rows), self._outputs), np.int64)
            on_device = launcher.allocate(sums.nbytes, "the predictions")
            clear(launcher, on_device, sums.nbytes)
            span = min(_CPU_SPAN, ceil_div(len(rows), traits.compute_units)) if is_cpu else 1
            for grove in self._groves:
                geometry = struct.pack("5q", len(rows), table.shape[1], self._outputs, grove.trees, span)
                launch = Launch(spec, ceil_div(len(rows), span * group_size), group_size, geometry)
                launcher.launch(launch, (values, *grove.buffers, on_device))
            whole, rest = np.divmod(fetch(launcher, on_device, sums), self._trees)  # A sum may pass 53 bits.
            means[rows.start : rows.stop] = self._scale.real(whole + rest / self._trees)
        return means

    def _upload(self, trees: Sequence[Tree]) -> _Grove:
        roots = np.cumsum([0, *(len(tree._records) for tree in trees)], dtype=np.int64)
        steps, first_leaf = np.empty(roots[-1], _STEP), 0
        for tree, root, own in zip(trees, roots, np.split(steps, roots[1:-1]), strict=False):
            own["column"], own["threshold"] = tree.column, tree.threshold
            is_leaf = own["column"] < 0
            own["next"] = np.where(is_leaf, first_leaf + np.cumsum(is_leaf) - 1, root + tree.left)
            first_leaf += len(tree._leaves)
        arrays = (steps, roots.astype(np.uint32), np.concatenate([tree._leaves for tree in trees]))
        return _Grove(len(trees), tuple(put(self._launcher, each, "a tree") for each in arrays))


def _groves_of(trees: Sequence[Tree]) -> Iterator[Sequence[Tree]]:
    first, size = 0, 0
    for index, tree in enumerate(trees):
        if size and size + tree.nbytes > _GROVE_BYTES:
            yield trees[first:index]
            first, size = index, 0
        size += tree.nbytes
    yield trees[first:]
