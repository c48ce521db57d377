"""Fits the costs in gpu_choice.TILES on this GPU, and scores the committed ones on other shapes.

Run it as `python -m calibration.tiles`, with a new tile added to that table to try it.
"""

import itertools
from collections.abc import Mapping, Sequence
from statistics import geometric_mean

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from benchmarks import dino, gemm, mlp
from calibration.tile_sweep import Shape, Timing, dtype_of, seeded_shapes, sweep
from kernelgate.kernels.gemm.gpu_choice import TILES, Cost, microseconds
from kernelgate.kernels.gemm.gpu_tiles import Tile
from kernelgate.planning import DeviceTraits
from kernelgate.runtime import default_queue
from kernelgate.runtime.launcher import launcher_for

_SEEDED_SHAPES = 30
_LAUNCH_MICROSECONDS = 4.5


def suite_shapes() -> list[Shape]:
    shapes = [Shape(*case.shape) for case in gemm.Gemm.cases.values()]
    for case in mlp.Mlp.cases.values():
        shapes += [Shape(1, case.batch, n, k) for k, n in itertools.pairwise(case.shape)]
    for heads, image, text, width in (case.shape for case in dino.Dino.cases.values()):
        shapes += [Shape(heads, image, text, width), Shape(heads, image, width, text)]
    return list(dict.fromkeys(shapes))


def fit(timings: Sequence[Timing], device: DeviceTraits) -> dict[Tile, Cost]:
    """For one dtype. A tile's cost need only be right on the shapes where it comes near the best."""
    best = {shape: min(each.seconds for each in own) for shape, own in _by_shape(timings).items()}

    def fitted(own: Sequence[Timing]) -> Cost:
        def errors(logs: NDArray[np.float64]) -> list[float]:
            cost = Cost(*np.exp(logs))
            return [
                (best[each.shape] / each.seconds) ** 2 * np.log(_predicted(each, cost, device) / each.seconds)
                for each in own
            ]

        return Cost(*(float(f"{value:.3g}") for value in np.exp(least_squares(errors, [0.7, -1, -1.5]).x)))

    tiles = dict.fromkeys(each.tile for each in timings)
    return {tile: fitted([each for each in timings if each.tile == tile]) for tile in tiles}


def regret(timings: Sequence[Timing], costs: Mapping[Tile, Cost], device: DeviceTraits) -> str:
    ratios = [
        min(own, key=lambda each: _predicted(each, costs[each.tile], device)).seconds
        / min(each.seconds for each in own)
        for own in _by_shape(timings).values()
    ]
    return f"{geometric_mean(ratios):.3f} in geomean, {max(ratios):.2f} at worst"


def _predicted(timing: Timing, cost: Cost, device: DeviceTraits) -> float:
    product = timing.shape.product(dtype_of(timing.tile))
    return 1e-6 * (_LAUNCH_MICROSECONDS + microseconds(timing.tile, timing.parts, cost, product, device))


def _by_shape(timings: Sequence[Timing]) -> dict[Shape, list[Timing]]:
    return {shape: list(own) for shape, own in itertools.groupby(timings, lambda each: each.shape)}


def main() -> None:
    device = launcher_for(default_queue()).traits
    if device.kind != "gpu":
        raise SystemExit("the tiles are fitted on a GPU, and none is chosen: see `kernelgate devices`")
    for uses_tensor_cores in sorted({False, device.has_tensor_cores}):
        tiles = [tile for tile in TILES if tile.uses_tensor_cores == uses_tensor_cores]
        costs = fit(list(sweep(tiles, suite_shapes() + seeded_shapes(_SEEDED_SHAPES, 0))), device)
        for tile, cost in costs.items():
            print(f"    Tile{tile[: None if uses_tensor_cores else -1]}: Cost{tuple(cost)},")
        unseen = list(sweep(tiles, seeded_shapes(_SEEDED_SHAPES, 1)))
        print(f"Regret on other shapes, with these costs: {regret(unseen, costs, device)}")
        print(f"With the committed costs: {regret(unseen, TILES, device)}")


if __name__ == "__main__":
    main()
