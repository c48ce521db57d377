"""Fits the costs in gpu_choice.TILES on this GPU, and scores the committed ones on other shapes.

Run it as `python -m calibration.tiles`, with a new tile added to that table to try it.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from benchmarks import dino, gemm, mlp
from calibration import fitting
from calibration.tile_sweep import Shape, Timing, dtype_of, seeded_shapes, sweep
from kernelgate.kernels.gemm.gpu_choice import TILES, Cost, microseconds
from kernelgate.kernels.gemm.gpu_tiles import Tile
from kernelgate.planning import DeviceTraits
from kernelgate.runtime import default_queue
from kernelgate.runtime.launcher import launcher_for

_SEEDED_SHAPES = 30

Choice = tuple[Shape, Tile, int]


def suite_shapes() -> list[Shape]:
    shapes = [Shape._make((*case.shape, False)) for case in gemm.Gemm.cases.values()]
    for case in mlp.Mlp.cases.values():
        shapes += [Shape(1, case.batch, n, k) for k, n in itertools.pairwise(case.shape)]
    for heads, image, text, width in (case.shape for case in dino.Dino.cases.values()):
        shapes += [Shape(heads, image, text, width), Shape(heads, image, width, text)]
    return list(dict.fromkeys(shapes))


def by_shape(timings: Iterable[Timing]) -> list[dict[Choice, float]]:
    return [
        {(each.shape, each.tile, each.parts): 1e6 * each.seconds for each in own}
        for _, own in itertools.groupby(timings, lambda each: each.shape)
    ]


def fit(timings: fitting.Timings[Choice], tiles: Sequence[Tile], device: DeviceTraits) -> dict[Tile, Cost]:
    def costs_of(values: Sequence[float]) -> dict[Tile, Cost]:
        return {tile: Cost(*values[3 * index : 3 * index + 3]) for index, tile in enumerate(tiles)}

    first = [value for tile in tiles for value in TILES[tile]]
    return costs_of(fitting.fit(timings, lambda values: model(costs_of(values), device), first))


def model(costs: Mapping[Tile, Cost], device: DeviceTraits) -> fitting.Model[Choice]:
    def predicted(choice: Choice) -> float:
        shape, tile, parts = choice
        return microseconds(tile, parts, costs[tile], shape.product(dtype_of(tile)), device)

    return predicted


def main() -> None:
    device = launcher_for(default_queue()).traits
    if device.kind != "gpu":
        raise SystemExit("the tiles are fitted on a GPU, and none is chosen: see `kernelgate devices`")
    for uses_tensor_cores in sorted({False, device.has_tensor_cores}):
        tiles = [tile for tile in TILES if tile.uses_tensor_cores == uses_tensor_cores]
        costs = fit(by_shape(sweep(tiles, suite_shapes() + seeded_shapes(_SEEDED_SHAPES, 0))), tiles, device)
        for tile, cost in costs.items():
            print(f"    Tile{tile[: None if uses_tensor_cores else -1]}: Cost{tuple(cost)},")
        unseen = by_shape(sweep(tiles, seeded_shapes(_SEEDED_SHAPES, 1)))
        fitting.print_regrets(unseen, model(costs, device), model(TILES, device))


if __name__ == "__main__":
    main()
