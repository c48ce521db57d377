"""A network of 16-bit floats as one launch on the tensor cores, whose groups hand each layer on."""

import itertools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from kernelgate.kernels.elements import (
    ACTIVATING,
    ELEMENTS,
    FLOAT32,
    PACKET_BYTES,
    TENSOR_CORES,
    TICKETS,
    DType,
    element_defines,
    uses_tensor_cores,
)
from kernelgate.kernels.mlp.packing import joined_offsets
from kernelgate.kernels.mlp.problem import MOST_LAYERS, Chain, Network
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div
from kernelgate.planning.limits import ACTIVATIONS
from kernelgate.runtime.launcher import TICKET_COUNTERS, Launch
from kernelgate.runtime.programs import KernelSpec, Source, define_options

_SOURCES = (
    ELEMENTS,
    ACTIVATING,
    TICKETS,
    TENSOR_CORES,
    *(Source(__package__, f"{name}.cl") for name in ("relay_tile", "relay")),
)
_LAYER = struct.Struct("6i")
_OTHER_COUNTERS = 2
_PACKET_NUMBERS = PACKET_BYTES // 2
# A wider layer takes so long that a launch of its own costs little, and that may share K among groups.
_WIDEST = 2048


class Tile(NamedTuple):
    """A group makes rows x columns of a layer. Each warp loads `steps` steps along K before it uses any."""

    rows: int
    columns: int
    warps: int
    steps: int


# With the most groups that a layer may give a compute unit. On an H100, the first that fits is fastest.
TILES = {Tile(16, 32, 8, 4): 1, Tile(32, 32, 8, 2): 1, Tile(32, 64, 8, 2): 2}


def may_pay(widths: Sequence[int], dtype: DType, device: DeviceTraits) -> bool:
    """At a small enough batch."""
    has_packets = not any(width % _PACKET_NUMBERS for width in widths[:-1])
    is_small = 1 < len(widths) - 1 <= MOST_LAYERS and max(widths) <= _WIDEST
    return has_packets and is_small and uses_tensor_cores(dtype, device)


def plan_relay(network: Network, device: DeviceTraits) -> Chain | None:
    """None unless it pays."""
    widths, is_aligned = network.widths, network.starts_on_packet and not network.x_ld % _PACKET_NUMBERS
    if not (is_aligned and may_pay(widths, network.dtype, device)):
        return None
    for tile, most in TILES.items():
        bands = ceil_div(network.batch, tile.rows)
        has_counters = _OTHER_COUNTERS + bands * (len(widths) - 2) <= TICKET_COUNTERS
        if has_counters and bands * ceil_div(max(widths[1:]), tile.columns) <= most * device.compute_units:
            return _launch(network, device, tile)
    return None


def _launch(network: Network, device: DeviceTraits, tile: Tile) -> Chain:
    widths, rows, dtype = network.widths, network.batch, network.dtype
    offsets, layers, hidden, jobs = joined_offsets(widths, dtype), b"", 0, 0
    for index, (k, n) in enumerate(itertools.pairwise(widths)):
        layers += _LAYER.pack(k, n, *offsets[2 * index : 2 * index + 2], hidden, jobs)
        hidden, jobs = hidden + rows * n, jobs + ceil_div(rows, tile.rows) * ceil_div(n, tile.columns)
    activation = ACTIVATIONS.index(network.activation)
    head = struct.pack("q4i", network.x_ld, rows, activation, len(widths) - 1, jobs)
    defines = {
        **element_defines(dtype, FLOAT32, dtype, device),
        **{name.upper(): value for name, value in tile._asdict().items()},
        "HAS_ACTIVATIONS": 1,
        "MOST_LAYERS": MOST_LAYERS,
    }
    kernel = KernelSpec(_SOURCES, define_options(defines), "relay", "plplpppb")
    launch = Launch(kernel, jobs, 32 * tile.warps, head + layers.ljust(_LAYER.size * MOST_LAYERS, b"\0"))
    return Chain(launch, rows * sum(widths[1:-1]) * dtype.itemsize, takes_tickets=True)
