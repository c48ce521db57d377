"""Launches for C = activation(A @ B + bias), in one kernel or step by step."""

import struct
from typing import NamedTuple

from kernelgate.kernels.brgemm import tiling
from kernelgate.kernels.brgemm.packing import panel_width
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div
from kernelgate.runtime.launcher import Launch
from kernelgate.runtime.programs import KernelSpec, Source, define_options

ACTIVATIONS = ("none", "relu", "sigmoid")
"""In the order of their numbers in common.cl."""

_COMMON = Source(__package__, "common.cl")
# Tens of microseconds of work: worth waking a core for.
_CPU_EPILOGUE_ELEMENTS = 1 << 16


class Product(NamedTuple):
    """C[m, n] from A[m, k] and packed B[k, n]. Leading dimensions count elements."""

    m: int
    n: int
    k: int
    a_ld: int
    c_ld: int


class Epilogue(NamedTuple):
    adds_bias: bool = False
    activation: str = "none"


def product_launch(product: Product, epilogue: Epilogue, device: DeviceTraits) -> Launch:
    """Arguments: A, its offset, packed B, C, its offset."""
    m, n = product.m, product.n
    if device.kind == "gpu":
        return gpu_product_launch(product, epilogue, device, tiling.gpu_tile(m, n, device))
    block = tiling.cpu_block(m, n, device)
    defines = {
        "TILE_ROWS": tiling.cpu_tile_rows(device),
        "BLOCK_DEPTH": tiling.CPU_BLOCK_DEPTH,
        "BLOCK_ROWS": tiling.CPU_BLOCK_ROWS,
        "BLOCK_PANELS": tiling.CPU_BLOCK_PANELS,
    }
    columns = block.panels * panel_width(device)
    return Launch(
        _kernel("cpu.cl", "product", defines, device),
        ceil_div(m, block.rows) * ceil_div(n, columns),
        1,
        _geometry(product, epilogue, block.rows, columns),
    )


def gpu_product_launch(
    product: Product, epilogue: Epilogue, device: DeviceTraits, tile: tiling.GpuTile
) -> Launch:
    defines = {name.upper(): value for name, value in tile._asdict().items()}
    return Launch(
        _kernel("gpu.cl", "product", defines, device),
        ceil_div(product.m, tile.rows) * ceil_div(product.n, tile.columns),
        tile.group_size,
        _geometry(product, epilogue, tile.rows, tile.columns),
    )


def epilogue_launch(product: Product, epilogue: Epilogue, device: DeviceTraits) -> Launch:
    """The epilogue alone, in place on C. It takes the product's arguments, and ignores A."""
    if device.kind == "gpu":
        group_size = device.group_size
        rows, columns = 1, 4 * group_size
    else:
        group_size = 1
        rows, columns = max(_CPU_EPILOGUE_ELEMENTS // product.n, 1), product.n
    return Launch(
        _kernel("epilogue.cl", "epilogue", {"GROUP_SIZE": group_size}, device),
        ceil_div(product.m, rows) * ceil_div(product.n, columns),
        group_size,
        _geometry(product, epilogue, rows, columns),
    )


def _kernel(file: str, name: str, defines: dict[str, int], device: DeviceTraits) -> KernelSpec:
    lanes = device.vector_floats if device.kind == "cpu" else 4
    options = define_options({**defines, "PANEL_WIDTH": panel_width(device), "LANES": lanes})
    return KernelSpec((_COMMON, Source(__package__, file)), options, name, "plpplb")


def _geometry(product: Product, epilogue: Epilogue, rows: int, columns: int) -> bytes:
    activation = ACTIVATIONS.index(epilogue.activation)
    return struct.pack("9q", *product, epilogue.adds_bias, activation, rows, columns)
