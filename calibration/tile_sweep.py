"""Times GPU tiles on many shapes, with each number of groups sharing K, by the device's clock."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from benchmarks.support import backends
from kernelgate.kernels.elements import DType
from kernelgate.kernels.gemm import gpu_choice, gpu_tiles, launches, running
from kernelgate.kernels.gemm.problem import Axis, Operand, Product
from kernelgate.planning import DeviceTraits
from kernelgate.runtime import programs
from kernelgate.runtime.launcher import launcher_for

_POOL_ELEMENTS = 1 << 27
# Weights this large are not in the cache when their layer's turn comes, so each call gets others.
_STREAMED_ELEMENTS = 1 << 23
_CALLS = 5


class Shape(NamedTuple):
    matrices: int
    m: int
    n: int
    k: int
    b_transposed: bool = False

    def product(self, dtype: DType) -> Product:
        matrices, m, n, k = self[:4]
        b = Operand(dtype, k, 1) if self.b_transposed else Operand(dtype, 1, n)
        axes = (Axis(matrices, m * k, k * n, m * n),)
        return Product(m, n, k, Operand(dtype, k, 1), b, dtype, n, axes)


class Timing(NamedTuple):
    shape: Shape
    tile: gpu_tiles.Tile
    parts: int
    seconds: float


def seeded_shapes(count: int, seed: int) -> list[Shape]:
    """Stacks of small matrices, layers at small batches, and single large products, by turns."""
    rng, shapes = np.random.default_rng(seed), list[Shape]()
    ranges = (((4, 12), (4, 9), (4, 9), (4, 9)), ((0, 0), (3, 9), (7, 14), (7, 14)), ((0, 2), *[(7, 12)] * 3))
    while len(shapes) < count:
        matrices, *sizes = (2 ** rng.uniform(*bounds) for bounds in ranges[len(shapes) % 3])
        m, n, k = (8 * round(size / 8) for size in sizes)
        shape = Shape(round(matrices), m, n, k)
        if shape.matrices * math.prod(sorted(shape[1:4])[1:]) <= _POOL_ELEMENTS // 2:
            shapes.append(shape)
    return shapes


def open_hopper() -> tuple[backends.OpenCl, DeviceTraits]:
    backend = backends.opencl(profiled=True)
    device = launcher_for(backend.queue).traits
    if not device.has_wgmma:
        raise SystemExit(
            "these costs are fitted on a Hopper GPU, and none is chosen: see `kernelgate devices`"
        )
    return backend, device


def build_all(queue: cl.CommandQueue, kernels: Iterable[programs.KernelSpec]) -> None:
    build = functools.partial(programs.build_program, queue.context, queue.device)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: build(*each), {(kernel.sources, kernel.options) for kernel in kernels}))


def sweep(tiles: Sequence[gpu_tiles.Tile], shapes: Sequence[Shape], dtype: DType) -> Iterator[Timing]:
    backend = backends.opencl(profiled=True)
    queue, traits = backend.queue, launcher_for(backend.queue).traits
    first = (launches.gpu_launches(shapes[0].product(dtype), traits, tile, 1) for tile in tiles)
    build_all(queue, (each.steps[0].kernel for each in first))
    bench = Bench(backend, dtype)
    for shape in shapes:
        product = shape.product(dtype)
        for tile in tiles:
            for parts in gpu_choice.part_counts(tile, product, traits):
                planned = launches.gpu_launches(product, traits, tile, parts)
                yield Timing(shape, tile, parts, bench.checked_seconds(shape, planned))


class Bench:
    """Seeded operands on the device, from which each shape takes its matrices."""

    def __init__(self, backend: backends.OpenCl, dtype: DType) -> None:
        self.backend, self.dtype = backend, dtype
        block = np.random.default_rng(0).standard_normal(1_000_003, np.float32).astype(dtype)
        self.host = np.resize(block, _POOL_ELEMENTS)
        self.a, self.b = backend.put(self.host), backend.put(self.host)
        self.c = cla.empty_like(self.a)

    def checked_seconds(self, shape: Shape, planned: launches.Launches) -> float:
        (matrices, m, n, k), queue = shape[:4], self.backend.queue
        copies = _POOL_ELEMENTS // (k * n) if matrices == 1 and k * n >= _STREAMED_ELEMENTS else 1
        last_row = self.c[(matrices * m - 1) * n : matrices * m * n]
        last_row.set(np.full(n, np.nan, self.dtype))
        buffers = self.a.data, self.b.data, self.c.data, None, None
        scalars = running.pack_scalars(1, 0, self.dtype)

        def call(turn: int) -> cl.Event:
            at = (0, turn % copies * k * n, 0, m, 1)
            return running.enqueue(launcher_for(queue), planned, buffers, at, scalars, None)

        call(_CALLS)
        seconds = self.backend.device_seconds(lambda: list(map(call, reversed(range(_CALLS))))) / _CALLS
        a_row = self.host[(matrices * m - 1) * k :][:k].astype(complex)
        b = self.host[(matrices - 1) * k * n :][: k * n]
        b_columns = (b.reshape(n, k).T if shape.b_transposed else b.reshape(k, n))[:, -8:].astype(complex)
        np.testing.assert_allclose(last_row.get()[-8:].astype(complex), a_row @ b_columns, 0.01, 0.01)
        return seconds
