"""Fits the costs in dot_attention/hopper_tiles.py on this GPU, and scores the committed ones on other shapes.

Run it as `python -m calibration.hopper_attention`.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from calibration import fitting
from calibration.tile_sweep import Bench, open_hopper
from kernelgate.kernels.broadcasting import View
from kernelgate.kernels.dot_attention import hopper_tiles
from kernelgate.kernels.dot_attention.hopper_launches import hopper_launches
from kernelgate.kernels.dot_attention.hopper_tiles import COSTS, Costs, Tile
from kernelgate.kernels.dot_attention.problem import Attention, describe, with_heads_as_rows
from kernelgate.kernels.elements import dtype_named
from kernelgate.planning import DeviceTraits
from kernelgate.runtime.arrays import dense_strides
from kernelgate.runtime.launcher import launcher_for

Choice = tuple[Attention, Tile, int]

_DTYPE = dtype_named("bfloat16")
_PROBLEMS, _CALLS = 120, 4
_MOST_PRODUCTS, _MOST_ELEMENTS = 1e11, 1 << 26


def seeded_problems(seed: int) -> Iterator[Attention]:
    """A third are causal, and a sixth decode one query."""
    rng, count = np.random.default_rng(seed), 0
    while count < _PROBLEMS:
        batch, key_heads, m, keys = (
            round(size) for size in 2 ** rng.uniform((0, 0, 5, 6), (2.5, 4.5, 13, 14))
        )
        heads, width = key_heads * int(rng.choice([1, 1, 4])), int(rng.choice([40, 64, 80, 128, 128, 256]))
        is_causal, m = count % 3 == 0, 1 if count % 6 == 1 else m
        keys = m if is_causal else keys
        if (
            batch * heads * width * m * keys > _MOST_PRODUCTS
            or batch * heads * width * max(m, keys) > _MOST_ELEMENTS
        ):
            continue
        q, k = (
            View(each, dense_strides(each))
            for each in ((batch, heads, m, width), (batch, key_heads, keys, width))
        )
        problem = describe([q, k, k], q.shape, _DTYPE, width**-0.5, m, is_causal=is_causal)
        count += 1
        yield (with_heads_as_rows(problem) if m == 1 else None) or problem


def sweep(bench: Bench, seed: int) -> list[dict[Choice, float]]:
    launcher = launcher_for(bench.backend.queue)
    buffers, starts = [bench.a.data, bench.b.data, bench.a.data, bench.c.data], [0, 64, _MOST_ELEMENTS, 0]

    def microseconds(problem: Attention, tile: Tile, parts: int) -> float:
        plan = hopper_launches(problem, launcher.traits, tile, parts)

        def calls() -> object:
            return [plan.enqueue(launcher, buffers, starts, []) for _ in range(_CALLS)]

        calls()
        return 1e6 * bench.backend.device_seconds(calls) / _CALLS

    return [
        {
            (problem, *each): microseconds(problem, *each)
            for each in hopper_tiles.choices(problem, launcher.traits)
        }
        for problem in seeded_problems(seed)
    ]


def model(values: Sequence[float], device: DeviceTraits) -> fitting.Model[Choice]:
    costs = Costs(*values)
    return lambda choice: hopper_tiles.microseconds(choice[1], choice[2], choice[0], device, costs)


def main() -> None:
    backend, device = open_hopper()
    bench = Bench(backend, _DTYPE)
    costs, unseen = fitting.fit(sweep(bench, 0), lambda values: model(values, device), COSTS), sweep(bench, 1)
    print(f"COSTS = Costs{tuple(costs)}")
    fitting.print_regrets(unseen, model(costs, device), model(COSTS, device))


if __name__ == "__main__":
    main()
