"""The Hopper form's tiles, and the choice among them by a model of the time that each would take."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from kernelgate.kernels import hopper
from kernelgate.kernels.dot_attention import gpu_parts
from kernelgate.kernels.dot_attention.problem import Attention
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div, round_up
from kernelgate.runtime.launcher import TICKET_COUNTERS

_PART_COUNTS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
# Two fours for each work-item of a consumer.
_MOST_SELF_JOINED = 1024


class Tile(NamedTuple):
    """A group takes 64 rows for each consumer, and `keys` keys at a turn."""

    consumers: int
    keys: int

    @property
    def rows(self) -> int:
        return self.consumers * hopper.CONSUMER_ROWS

    def count(self, problem: Attention) -> int:
        return problem.matrices * ceil_div(problem.m, self.rows)

    def joins_itself(self, problem: Attention) -> bool:
        """Whether a matrix's result is so small that its last part finishes it, in the same launch."""
        is_small = problem.m <= self.rows and problem.m * problem.value_width <= _MOST_SELF_JOINED
        return self.consumers == 1 and is_small and problem.matrices < TICKET_COUNTERS

    def part_keys(self, problem: Attention, parts: int) -> int:
        return round_up(ceil_div(problem.keys, parts), self.keys)


class Costs(NamedTuple):
    """In microseconds. Products and stores are counted at widths of 128, and a turn at 128 keys."""

    weighing_1: float
    multiplying_1: float
    """Of a turn, with one consumer. The next two pairs are for two and three."""
    weighing_2: float
    multiplying_2: float
    weighing_3: float
    multiplying_3: float
    start: float
    job: float
    job_consumer: float
    megabyte: float
    """Of K and V, from memory."""
    join: float
    own_join: float
    joined_part: float
    joined_megabyte: float


# Fitted on an H200 by `python -m calibration.hopper_attention`.
COSTS = Costs(0.603, 0.462, 0.78, 0.68, 1.36, 0.0458, 1.58, 1.32, 0.666, 0.279, 5.27, 0.874, 0.086, 0.455)


def tiles(problem: Attention) -> list[Tile]:
    """Those whose scores, weights and sums fit the registers, and whose blocks fit local memory."""
    widest = max(problem.width, problem.value_width)
    most_consumers = 3 if widest <= 64 else 2
    return [Tile(consumers, 128 if widest <= 128 else 64) for consumers in range(1, most_consumers + 1)]


def choices(problem: Attention, device: DeviceTraits) -> Iterator[tuple[Tile, int]]:
    """Each tile, with each number of parts. Under causality, a part could be left with no keys."""
    for tile in tiles(problem):
        yield tile, 1
        most = 0 if problem.is_causal else 4 * device.compute_units // tile.count(problem)
        counts = {
            ceil_div(problem.keys, tile.part_keys(problem, each)) for each in _PART_COUNTS if each <= most
        }
        for parts in sorted(counts - {1}):
            if gpu_parts.partial_bytes(problem, parts) <= gpu_parts.MOST_PARTIAL_BYTES:
                yield tile, parts


def choose_tile(problem: Attention, device: DeviceTraits) -> tuple[Tile, int]:
    return min(
        choices(problem, device), key=lambda choice: microseconds(choice[0], choice[1], problem, device)
    )


def microseconds(
    tile: Tile, parts: int, problem: Attention, device: DeviceTraits, costs: Costs = COSTS
) -> float:
    """Beyond the launch."""
    columns = (problem.width + problem.value_width) / 256
    weighing, multiplying = costs[2 * tile.consumers - 2 : 2 * tile.consumers]
    turn = (weighing + multiplying * columns) * tile.keys / 128
    finish = costs.job + costs.job_consumer * tile.consumers * columns
    longest, jobs = tile.part_keys(problem, parts) / tile.keys * turn + finish, tile.count(problem) * parts
    working = ceil_div(jobs, device.compute_units) * longest
    if problem.is_causal:
        # The longest jobs start first, and the short ones fill the gaps.
        mean_keys = min((problem.m + tile.rows) / 2, problem.keys)
        working = hopper.overlapped(
            longest, jobs * (mean_keys / tile.keys * turn + finish) / device.compute_units
        )
    key_matrices = math.prod(
        size for size, stride in zip(problem.batch, problem.k.batch, strict=True) if stride
    )
    reading = key_matrices * problem.keys * columns * 512 / 1e6 * costs.megabyte
    joining = (
        (costs.own_join if tile.joins_itself(problem) else costs.join)
        + parts * costs.joined_part
        + gpu_parts.partial_bytes(problem, parts) / 1e6 * costs.joined_megabyte
    )
    return costs.start + hopper.overlapped(working, reading) + (joining if parts > 1 else 0)
