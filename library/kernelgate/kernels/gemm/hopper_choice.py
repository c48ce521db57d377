"""Chooses the Hopper form's schedule, by a model of the time that each would take."""

from collections.abc import Mapping
from typing import NamedTuple

from kernelgate.kernels import hopper
from kernelgate.kernels.elements import FLOAT32
from kernelgate.kernels.gemm.hopper_tiles import Schedule, Tile, schedules, turns
from kernelgate.kernels.gemm.hopper_views import OUTER_AXES, placements, stores_by_map
from kernelgate.kernels.gemm.problem import Product
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div, round_up
from kernelgate.planning.limits import LARGEST_COUNT, SINGLES


class Cost(NamedTuple):
    """A tile's own, in microseconds."""

    turn: float
    store: float


class Rates(NamedTuple):
    """What all tiles share, in microseconds."""

    start: float
    request: float
    """Of one group to the cache, when it is alone."""
    crowded_request: float
    """When every compute unit has a group."""
    padding: float
    """For each copied row that lies past A's last, which is slower to fill with zeros than to load."""
    megabyte: float
    """Of the operands, from memory."""
    meeting: float
    met_megabyte: float
    """Of the partial sums that one group reads or writes."""
    copy: float
    copied_megabyte: float
    transposed_line: float
    """What a turn in float32 takes longer for each row or column whose line runs along K."""
    stored_by_lanes: float
    """For a million sums, where the copy engine cannot store them."""


# Fitted by `python -m calibration.hopper_products`, on an H200, and for float32 on an H100.
RATES = Rates(2.62, 0.000572, 0.00125, 0.00287, 0.277, 1.69, 7.67, 6.35, 0.626, 0.000592, 126.0)
TILES = {
    Tile(64, 64): Cost(0.0505, 0.332),
    Tile(64, 128): Cost(0.074, 0.38),
    Tile(64, 256): Cost(0.257, 0.639),
    Tile(128, 128): Cost(0.347, 0.454),
    Tile(128, 192): Cost(0.475, 0.752),
    Tile(128, 256): Cost(0.639, 0.931),
    Tile(192, 128): Cost(0.502, 0.553),
    Tile(192, 192): Cost(0.733, 1.15),
    Tile(256, 128): Cost(0.674, 0.849),
    Tile(256, 192): Cost(0.958, 1.85),
    Tile(64, 64, False): Cost(0.85, 1.09),
    Tile(64, 128, False): Cost(1.5, 1.65),
    Tile(128, 128, False): Cost(2.73, 1.92),
    Tile(128, 192, False): Cost(3.78, 3.41),
    Tile(192, 128, False): Cost(4.06, 2.74),
    Tile(128, 256, False): Cost(5.18, 3.94),
}
# The host's time for this form's further arguments, and that of a second launch which the first cannot hide.
_ARGUMENTS_MICROSECONDS, _LAUNCH_MICROSECONDS = 1.0, 2.0
# The other form's model leaves out its time to read a megabyte from memory, and its loss on each operand
# that is not aligned, which goes by the bytes in a number.
_USUAL_MEGABYTE, _GATHERING_SHARES = 0.38, {2: 1.5, 4: 0.25}


def obstacle(product: Product, device: DeviceTraits) -> str:
    """What the Hopper form would need for this product, or nothing if it can run."""
    if reason := hopper.obstacle(product.a.dtype, SINGLES, device):
        return reason
    if product.is_listed or len(product.axes) > OUTER_AXES:
        return f"evenly spaced matrices, on at most {OUTER_AXES} axes"
    if not min(product[:3]) or max(*product[:3], min(TILES).count(product)) > LARGEST_COUNT:
        return f"sizes, and a count of tiles, from 1 to {LARGEST_COUNT}"
    return ""


def tiles_for(product: Product) -> list[Tile]:
    return [tile for tile in TILES if tile.uses_tensor_cores == (product.a.dtype != FLOAT32)]


def choose_schedule(product: Product, device: DeviceTraits) -> Schedule:
    choices = schedules(tiles_for(product), product, device)
    return min(choices, key=lambda each: microseconds(each, product, device))


def faster_than(usual: float, parts: int, product: Product, device: DeviceTraits) -> Schedule | None:
    """The best schedule, if it beats the `usual` microseconds of the other form, in which `parts` share K."""
    if obstacle(product, device):
        return None
    itemsize = product.a.dtype.itemsize
    if product.k * itemsize < hopper.LINE_BYTES:  # Its one turn would mostly multiply zeros.
        return None
    copies = sum(each.needs_copy for each in placements(product))
    loss = _GATHERING_SHARES[itemsize] * copies
    reading = product.operand_bytes / 1e6 * _USUAL_MEGABYTE
    usual = hopper.overlapped(usual * (1 + loss), reading) + _LAUNCH_MICROSECONDS * (parts > 1)
    if usual < RATES.start + _ARGUMENTS_MICROSECONDS:
        return None
    schedule = choose_schedule(product, device)
    own = microseconds(schedule, product, device) + _ARGUMENTS_MICROSECONDS
    return schedule if own + _LAUNCH_MICROSECONDS * bool(copies) < usual else None


def microseconds(
    schedule: Schedule,
    product: Product,
    device: DeviceTraits,
    rates: Rates = RATES,
    costs: Mapping[Tile, Cost] = TILES,
) -> float:
    """Beyond the launch, for operands that start on a cache line."""
    (tile, whole, shared, parts), placed = schedule, placements(product)
    cost, sums = costs[tile], tile.rows * tile.columns / 1e6
    sides = list(zip(tile[:2], product[:2], (product.a, product.b), placed, strict=True))
    requests = sum(
        (min(size, extent) if operand.runs_along_k else size)
        * (1 if each.needs_copy else each.requests_a_line)
        for size, extent, operand, each in sides
    )
    store = cost.store + (0 if stores_by_map(product) else sums * rates.stored_by_lanes)
    along_k = sum(size for size, _, operand, _ in sides if operand.runs_along_k)
    turn = cost.turn + (0 if tile.uses_tensor_cores else along_k * rates.transposed_line)
    copied_rows = min(round_up(product.m, 8), tile.rows) if product.a.runs_along_k else tile.rows
    padding = max(copied_rows - product.m, 0) * rates.padding

    def wave(groups: int, depth: int) -> float:
        request = max(rates.request, rates.crowded_request * groups / device.compute_units)
        return depth * hopper.overlapped(turn, requests * request + padding) + store if groups else 0

    waves, rest = divmod(whole, device.compute_units)
    working = waves * wave(device.compute_units, turns(product)) + wave(rest, turns(product))
    working += wave(shared * parts, ceil_div(turns(product), parts))
    filled = 4 * sums * min(product.m / tile.rows, 1)
    meeting = rates.meeting + (parts + 1) * filled * rates.met_megabyte if shared else 0
    copied = sum(each.copy_bytes for each in placed if each.needs_copy)
    copying = rates.copy + copied / 1e6 * rates.copied_megabyte if copied else 0
    reading = product.operand_bytes / 1e6 * rates.megabyte
    return rates.start + copying + hopper.overlapped(working, reading) + meeting
