"""What a search tries next."""

import itertools
import math
import random

import pytest

from kernelgate.harness.tuning.optimiser import Optimiser


def least_found(values, cost, seed, *, tries, batch):
    """In a space of three parameters that each take those values."""
    points = {f"t(x={x}, y={y}, z={z})": (x, y, z) for x, y, z in itertools.product(values, repeat=3)}
    choices = {"t": {key: list(map(str, values)) for key in "xyz"}}
    optimiser, costs = Optimiser(list(points), choices, [], random.Random(seed)), {}
    while len(costs) < tries:
        costs |= {name: cost(points[name]) for name in optimiser.propose(costs, [], batch)}
    return min(costs.values())


@pytest.mark.parametrize("seed", range(3))
def test_the_optimiser_needs_a_small_part_of_a_smooth_space(seed):
    def cost(point):
        return 1 + 0.03 * sum((math.log2(a) - b) ** 2 for a, b in zip(point, (2, 7, 4), strict=True))

    assert least_found([2**power for power in range(10)], cost, seed, tries=60, batch=6) == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_optimiser_finds_a_lone_dip_beside_the_leader(seed):
    def cost(point):
        return 0.8 if point == (5, 2, 0) else 1 + 0.05 * math.dist(point, (5, 2, 6))

    assert least_found(range(8), cost, seed, tries=108, batch=12) == 0.8
