"""Fits the costs in gemm/hopper_choice.py on this GPU, and scores the committed ones on other shapes.

Run it as `python -m calibration.hopper_products`, with a new tile added to that table to try it.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from calibration import fitting
from calibration.tile_sweep import Bench, Shape, build_all, open_hopper, seeded_shapes
from kernelgate.kernels.elements import dtype_named
from kernelgate.kernels.gemm import hopper_choice, launches
from kernelgate.kernels.gemm.hopper_choice import RATES, TILES, Cost, Rates
from kernelgate.kernels.gemm.hopper_launches import hopper_kernel, hopper_launches
from kernelgate.kernels.gemm.hopper_tiles import Schedule, Tile, schedules
from kernelgate.kernels.gemm.problem import Product
from kernelgate.planning import DeviceTraits

Choice = tuple[Product, Schedule]

# How many large shapes of each dtype, and the exponent of their longest side.
_LARGE = {"bfloat16": (48, 13), "float32": (24, 12)}
_SMALL_SHAPES = 24
# A tile with fewer sums than this is never near the best on a C with more.
_SMALL_TILE, _LARGE_RESULT = 128 * 128, 4_000_000


def shapes_for(dtype: str, seed: int) -> list[Shape]:
    """Small, decoding, and large ones. The large ones' lines start on 128, 16 or any bytes."""
    rng, (count, longest) = np.random.default_rng(seed), _LARGE[dtype]
    large = [
        Shape(1, *(multiple * round(size / multiple) for size in 2 ** rng.uniform(9, longest, 3)))
        for multiple in itertools.islice(itertools.cycle((64, 8, 64, 8, 1)), count)
    ]
    steps = 2 ** rng.uniform((0, 5, 5), (6, 7.5, 7.5), (count // 2, 3))
    decoding = [Shape(1, round(m), 64 * round(n), 64 * round(k)) for m, n, k in steps if dtype == "bfloat16"]
    shapes = large + decoding + seeded_shapes(_SMALL_SHAPES, seed)
    return [each._replace(b_transposed=bool(index % 3 == 1)) for index, each in enumerate(shapes)]


def sweep(bench: Bench, shapes: Sequence[Shape], device: DeviceTraits) -> Iterator[dict[Choice, float]]:
    products = [shape.product(bench.dtype) for shape in shapes]
    build_all(
        bench.backend.queue,
        (hopper_kernel(each, device, tile) for each in products for tile in hopper_choice.tiles_for(each)),
    )
    for shape in shapes:
        product = shape.product(bench.dtype)
        least = _SMALL_TILE if min(shape.m, shape.n) >= 1024 and shape.m * shape.n > _LARGE_RESULT else 0
        tiles = [tile for tile in hopper_choice.tiles_for(product) if tile.rows * tile.columns >= least]
        yield {
            (product, each): 1e6
            * bench.checked_seconds(
                shape, launches.Launches((), hopper=hopper_launches(product, device, each))
            )
            for each in schedules(tiles, product, device)
        }


def unpacked(values: Sequence[float]) -> tuple[Rates, dict[Tile, Cost]]:
    rest = iter(values[len(RATES) :])
    costs = {tile: Cost(*itertools.islice(rest, len(Cost._fields))) for tile in TILES}
    return Rates(*values[: len(RATES)]), costs


def fit(timings: fitting.Timings[Choice], device: DeviceTraits) -> tuple[Rates, dict[Tile, Cost]]:
    first = [*RATES, *(value for cost in TILES.values() for value in cost)]
    return unpacked(fitting.fit(timings, lambda values: model(*unpacked(values), device), first))


def model(rates: Rates, costs: dict[Tile, Cost], device: DeviceTraits) -> fitting.Model[Choice]:
    return lambda choice: hopper_choice.microseconds(choice[1], choice[0], device, rates, costs)


def main() -> None:
    backend, device = open_hopper()
    seen: list[dict[Choice, float]] = []
    unseen: list[dict[Choice, float]] = []
    for dtype in _LARGE:
        bench = Bench(backend, dtype_named(dtype))
        seen += sweep(bench, shapes_for(dtype, 0), device)
        unseen += sweep(bench, shapes_for(dtype, 1), device)
    rates, costs = fit(seen, device)
    print(f"RATES = Rates{tuple(rates)}")
    for tile, cost in costs.items():
        print(f"    Tile{tile[: 2 if tile.uses_tensor_cores else 3]}: Cost{tuple(cost)},")
    fitting.print_regrets(unseen, model(rates, costs, device), model(RATES, TILES, device))


if __name__ == "__main__":
    main()
