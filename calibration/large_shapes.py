"""Times `auto` beside PyTorch on a GPU, on large shapes drawn from a seed.

`kernelgate peers` makes and checks each case's own inputs, which takes seconds at these sizes. Here all
shapes are views of one array, each result is checked against PyTorch's, and both run in one process by turns.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from benchmarks.peers import pytorch
from benchmarks.support import backends
from benchmarks.support.backends import Backend, Call
from kernelgate.kernels import attention, matmul
from kernelgate.kernels.elements import dtype_named

Draw = np.random.Generator

_POOL_ELEMENTS = 1 << 27
_ROUNDS, _TURN_SECONDS = 7, 0.005
_CHECKED = 4096


class Pair(NamedTuple):
    """One call in both libraries."""

    label: str
    ours: Call
    theirs: Call


class Pool:
    """The same seeded values in both libraries."""

    def __init__(self, dtype: str) -> None:
        block = np.random.default_rng(0).standard_normal(1_000_003, np.float32).astype(dtype_named(dtype))
        theirs = pytorch.backend(profiled=False)
        self.torch = theirs.torch
        self.backends: list[Backend] = [backends.opencl(profiled=False), theirs]
        self._arrays = [each.put(np.resize(block, 3 * _POOL_ELEMENTS)) for each in self.backends]

    def views(self, *shapes: tuple[int, ...]) -> list[list[Any]]:
        """Ours, and then PyTorch's."""
        return [
            [
                array[place * _POOL_ELEMENTS :][: math.prod(shape)].reshape(shape)
                for place, shape in enumerate(shapes)
            ]
            for array in self._arrays
        ]


def _size(draw: Draw, least: int, most: int, multiple: int = 1) -> int:
    return multiple * round(math.exp(draw.uniform(math.log(least), math.log(most))) / multiple)


def _product(draw: Draw, pool: Pool, multiple: int, longest: int, most_rows: int = 0) -> Pair:
    m, n, k = (_size(draw, 2048 if most_rows else 512, longest, multiple) for _ in "mnk")
    m = _size(draw, 1, most_rows) if most_rows else m
    is_transposed = draw.random() < 0.5
    (a, b, c), (x, y, z) = pool.views((m, k), (n, k) if is_transposed else (k, n), (m, n))
    b, y, torch = b.T if is_transposed else b, y.T if is_transposed else y, pool.torch
    label = f"{m} x {n} x {k}{', B transposed' if is_transposed else ''}"
    return Pair(label, partial(matmul, a, b, out=cla.empty_like(c)), partial(torch.mm, x, y, out=z.clone()))


def _attention(draw: Draw, pool: Pool, *, decodes: bool) -> Pair:
    batch, key_heads, keys = _size(draw, 1, 8 if decodes else 2), _size(draw, 4, 16), _size(draw, 1024, 8192)
    heads, width = key_heads * int(draw.choice([1, 4])), int(draw.choice([64, 128]))
    is_causal = not decodes and draw.random() < 0.5
    shape = batch, heads, 1 if decodes else keys, width
    ours, theirs = pool.views(shape, *[(batch, key_heads, keys, width)] * 2)
    fused = pool.torch.nn.functional.scaled_dot_product_attention
    return Pair(
        f"{list(shape)} on {key_heads} x {keys} keys{', causal' if is_causal else ''}",
        partial(attention, *ours, is_causal=is_causal),
        partial(fused, *theirs, is_causal=is_causal, enable_gqa=heads > key_heads),
    )


_FAMILIES: dict[str, dict[str, Callable[[Draw, Pool], Pair]]] = {
    "bfloat16": {
        "products, multiples of 64": partial(_product, multiple=64, longest=8192),
        "products, multiples of 8": partial(_product, multiple=8, longest=8192),
        "products, any sizes": partial(_product, multiple=1, longest=8192),
        "products of 1 to 32 rows": partial(_product, multiple=64, longest=11_520, most_rows=32),
        "attention over 1,024 keys or more": partial(_attention, decodes=False),
        "attention with one query": partial(_attention, decodes=True),
    },
    "float32": {
        "products, multiples of 64": partial(_product, multiple=64, longest=4096),
        "products, any sizes": partial(_product, multiple=1, longest=4096),
    },
}


def _turn(call: Call, backend: Backend) -> float:
    """The mean time of a call through to completion."""
    started, calls = time.perf_counter(), 0
    while (taken := time.perf_counter() - started) < _TURN_SECONDS or not calls:
        call()
        backend.finish()
        calls += 1
    return taken / calls


def speed_up(pair: Pair, pool: Pool) -> float:
    sides = list(zip(pair[1:], pool.backends, strict=True))
    ours, theirs = (backend.get(call().reshape(-1)[-_CHECKED:]).astype(float) for call, backend in sides)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=0.02 * np.abs(theirs).max(), err_msg=pair.label)
    seconds = np.array([[_turn(*side) for side in sides] for _ in range(_ROUNDS + 1)])[1:].sum(axis=0)
    return float(seconds[1] / seconds[0])


def table(seed: int, count: int) -> Iterator[str]:
    yield "| Shapes | Geomean | Worst | Its shape |\n|---|---|---|---|"
    for dtype, families in _FAMILIES.items():
        pool = Pool(dtype)
        for name, draw_pair in families.items():
            draw = np.random.default_rng([seed, *name.encode()])
            pairs = (draw_pair(draw, pool) for _ in range(count))
            ratios = {pair.label: speed_up(pair, pool) for pair in pairs}
            worst, geomean = min(ratios, key=ratios.__getitem__), statistics.geometric_mean(ratios.values())
            yield f"| {dtype} {name} | {geomean:.2f}x | {ratios[worst]:.2f}x | {worst} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m calibration.large_shapes", description=__doc__)
    parser.add_argument("seed", type=int, help="the same seed gives the same shapes")
    parser.add_argument("--count", type=int, default=12, help="shapes of each kind")
    options = parser.parse_args()
    if options.seed < 0 or options.count < 1:
        parser.error("the seed must be at least 0, and --count at least 1")
    if backends.opencl(profiled=False).is_cpu:
        parser.error("these shapes are sized for a GPU, and none is chosen: see `kernelgate devices`")
    for line in table(options.seed, options.count):
        print(line, flush=True)


if __name__ == "__main__":
    main()
