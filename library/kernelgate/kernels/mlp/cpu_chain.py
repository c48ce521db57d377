"""A network as one launch on a CPU, where that is quicker than a launch for each layer."""

import struct
from collections.abc import Sequence

from kernelgate.kernels.gemm import cpu_blocks
from kernelgate.kernels.gemm.cpu_launches import cpu_kernel
from kernelgate.kernels.gemm.problem import Product
from kernelgate.kernels.mlp.problem import MOST_LAYERS, Chain, Network
from kernelgate.planning import DeviceTraits
from kernelgate.planning.cpu_times import CACHED_BYTES, WAKING_MICROSECONDS, brief_microseconds
from kernelgate.planning.integers import ceil_div, round_up
from kernelgate.planning.limits import ACTIVATIONS
from kernelgate.runtime.launcher import Launch
from kernelgate.runtime.programs import Source

_SOURCE = Source(__package__, "cpu_chain.cl")
_LAYER = struct.Struct("5q")


def plan_cpu_chain(network: Network, layers: Sequence[Product], device: DeviceTraits) -> Chain | None:
    """None unless it pays."""

    def one_core(rows: int) -> float:
        products = (layer._replace(m=rows) for layer in layers)
        return sum(cpu_blocks.microseconds(each, device, cpu_blocks.Form.TILES) for each in products)

    batch, cores, whole = network.batch, device.compute_units, one_core(network.batch)
    hidden_bytes = batch * sum(layer.c_ld for layer in layers[:-1]) * network.dtype.itemsize
    if not 1 < len(layers) <= MOST_LAYERS or hidden_bytes > CACHED_BYTES:
        return None
    waves = ceil_div(batch, cores * cpu_blocks.BLOCK_ROWS)
    task_rows = round_up(ceil_div(batch, waves * cores), cpu_blocks.tile_rows(device))
    saved = (len(layers) - 1) * WAKING_MICROSECONDS
    if whole >= brief_microseconds(device) and waves * one_core(task_rows) > whole / cores + saved:
        return None

    block = cpu_blocks.Block(task_rows, cpu_blocks.BLOCK_PANELS)
    _, pace = cpu_blocks.prefetching(layers[0], block, device)
    activation = ACTIVATIONS.index(network.activation)
    fields, hidden = struct.pack("6q", batch, task_rows, network.x_ld, activation, pace, len(layers)), 0
    for layer in layers:
        fields += _LAYER.pack(layer.k, layer.n, layer.c_ld, hidden, cpu_blocks.reads_a_in_place(layer, block))
        hidden += batch * layer.c_ld
    fields += bytes(_LAYER.size * (MOST_LAYERS - len(layers)))
    kernel = cpu_kernel(layers[0], device, _SOURCE, has_thin_forms=False)
    kernel = kernel._replace(
        options=f"{kernel.options} -DMOST_LAYERS={MOST_LAYERS}",
        name="chain",
        signature=f"plplp{'pp' * MOST_LAYERS}b",
    )
    return Chain(Launch(kernel, ceil_div(batch, task_rows), 1, fields, whole), hidden_bytes)
