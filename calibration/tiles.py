"""Fits the costs in gpu_choice.TILES on this GPU, and scores the committed ones on other shapes.

Run it as `python -m calibration.tiles [DTYPE...]`, with a new tile added to that table to try it.
"""

import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence

from benchmarks import dino, gemm, mlp
from calibration import fitting
from calibration.tile_sweep import Shape, Timing, seeded_shapes, sweep
from kernelgate.kernels.elements import DType, dtype_named
from kernelgate.kernels.gemm.gpu_choice import Cost, costs_for, microseconds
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


def model(costs: Mapping[Tile, Cost], dtype: DType, device: DeviceTraits) -> fitting.Model[Choice]:
    def predicted(choice: Choice) -> float:
        shape, tile, parts = choice
        return microseconds(tile, parts, costs[tile], shape.product(dtype), device)

    return predicted


def fit(dtype: DType, device: DeviceTraits) -> None:
    committed, shapes = costs_for(dtype), suite_shapes() + seeded_shapes(_SEEDED_SHAPES, 0)
    tiles = [tile for tile in committed if tile.fits(shapes[0].product(dtype), device)]

    def costs_of(values: Sequence[float]) -> dict[Tile, Cost]:
        return {tile: Cost(*values[3 * index : 3 * index + 3]) for index, tile in enumerate(tiles)}

    first, seen = (
        [value for tile in tiles for value in committed[tile]],
        by_shape(sweep(tiles, shapes, dtype)),
    )
    costs = costs_of(fitting.fit(seen, lambda values: model(costs_of(values), dtype, device), first))
    print(f"{dtype}:")
    for tile, cost in costs.items():
        print(f"    Tile{tile[: None if tile.uses_tensor_cores else -1]}: Cost{tuple(cost)},")
    unseen = by_shape(sweep(tiles, seeded_shapes(_SEEDED_SHAPES, 1), dtype))
    fitting.print_regrets(unseen, model(costs, dtype, device), model(committed, dtype, device))


def main() -> None:
    device = launcher_for(default_queue()).traits
    if device.kind != "gpu":
        raise SystemExit("the tiles are fitted on a GPU, and none is chosen: see `kernelgate devices`")
    for name in sys.argv[1:] or ("float32", "complex64", *["bfloat16"] * device.has_tensor_cores):
        fit(dtype_named(name), device)


if __name__ == "__main__":
    main()
