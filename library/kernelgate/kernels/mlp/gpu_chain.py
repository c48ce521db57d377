"""A small network as one launch on a GPU, in which each group takes its own rows through every layer."""

import itertools
import struct
from collections.abc import Sequence

from kernelgate.kernels.elements import ACTIVATING, ELEMENTS, FLOAT32, DType, element_defines
from kernelgate.kernels.mlp.packing import joined_offsets
from kernelgate.kernels.mlp.problem import MOST_LAYERS, Chain, Network
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div, power_of_two_at_least, power_of_two_at_most
from kernelgate.planning.limits import ACTIVATIONS
from kernelgate.runtime.launcher import Launch
from kernelgate.runtime.programs import KernelSpec, Source, define_options

_SOURCES = ELEMENTS, ACTIVATING, Source(__package__, "gpu_chain.cl")
_WIDEST = 1024
# The fastest on an H200, where the loads in flight bound a layer.
_ROWS, _GROUP_SIZE, _IN_FLIGHT = 2, 1024, 8
# One work-item adds up a column's slices.
_MOST_SLICES = 32
# An H200's compute unit reads about this much of the weights in the time that the host takes over a launch.
_BYTES_A_LAUNCH = 800_000


def may_pay(widths: Sequence[int], dtype: DType, device: DeviceTraits) -> bool:
    """At a small enough batch."""
    saved = len(widths) - 2
    return (
        device.kind == "gpu"
        and 0 < saved < MOST_LAYERS
        and max(widths) <= min(_WIDEST, 4 * _group_size(device))
        and joined_offsets(widths, dtype)[-1] <= saved * _BYTES_A_LAUNCH
    )


def plan_gpu_chain(network: Network, device: DeviceTraits) -> Chain | None:
    """None unless it pays. Each group reads all the weights, so there is at most one to a compute unit."""
    widths, groups, group_size = network.widths, ceil_div(network.batch, _ROWS), _group_size(device)
    if groups > device.compute_units or not may_pay(widths, network.dtype, device):
        return None
    offsets, layers = joined_offsets(widths, network.dtype), bytearray()
    for index, (k, n) in enumerate(itertools.pairwise(widths)):
        lanes = max(power_of_two_at_least(ceil_div(n, 4)), group_size // _MOST_SLICES)
        layers += struct.pack("5i", k, n, lanes, *offsets[2 * index : 2 * index + 2])
    head = struct.pack(
        "2q2i", network.batch, network.x_ld, ACTIVATIONS.index(network.activation), len(widths) - 1
    )
    defines = {
        **element_defines(network.dtype, FLOAT32, network.dtype, device),
        "HAS_ACTIVATIONS": 1,
        "ROWS": _ROWS,
        "GROUP_SIZE": group_size,
        "IN_FLIGHT": _IN_FLIGHT,
        "WIDEST": _WIDEST,
        "MOST_LAYERS": MOST_LAYERS,
    }
    kernel = KernelSpec(_SOURCES, define_options(defines), "chain", "plplpb")
    return Chain(Launch(kernel, groups, group_size, head + layers.ljust(20 * MOST_LAYERS, b"\0")))


def _group_size(device: DeviceTraits) -> int:
    """Only NVIDIA's registers are known to hold the loads in flight of so many work-items."""
    return (
        min(_GROUP_SIZE, power_of_two_at_most(device.max_group_size))
        if device.has_tensor_cores
        else device.group_size
    )
