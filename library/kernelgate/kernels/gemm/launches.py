"""From a product to its launches: the form, its defines and its grid, together."""

from typing import NamedTuple

from kernelgate.kernels import hopper
from kernelgate.kernels.elements import (
    FLOAT64,
    GPU_COPIES,
    TENSOR_CORES,
)
from kernelgate.kernels.gemm import gpu_choice, gpu_tiles, hopper_choice
from kernelgate.kernels.gemm.cpu_launches import cpu_launch
from kernelgate.kernels.gemm.geometry import Grid, grid_launch, product_kernel
from kernelgate.kernels.gemm.hopper_launches import HopperLaunches, hopper_kernel, hopper_launches
from kernelgate.kernels.gemm.problem import Product
from kernelgate.kernels.gemm.programs import COMMON, sources
from kernelgate.kernels.gemm.tiling import CpuTiling, Tiling
from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.integers import ceil_div, power_of_two_at_least, round_up
from kernelgate.planning.limits import LARGEST_COUNT, SINGLES
from kernelgate.runtime.launcher import Launch
from kernelgate.runtime.programs import KernelSpec

HEIGHTS = (16, 32, 64, 128)
"""Of the blocks of C that work-groups make."""

Blocks = tuple[int, ...] | Tiling | CpuTiling
"""The heights to choose among, or one block."""


class Launches(NamedTuple):
    steps: tuple[Launch, ...]
    scratch_bytes: int = 0
    hopper: HopperLaunches | None = None
    """Runs in place of the steps, unless it does not build or cannot take a call's operands."""

    @property
    def kernels(self) -> list[KernelSpec]:
        return [each.kernel for each in (*self.steps, *([self.hopper.product] if self.hopper else []))]


def plan_launches(product: Product, device: DeviceTraits, blocks: Blocks = HEIGHTS) -> Launches:
    """For a product with at most BATCH_AXES axes. With a k of 0, it is the epilogue alone."""
    if not (product.m and product.n):
        return Launches(())
    # A stride that is never taken may be anything, and must not decide how an operand is read.
    a, b = (
        operand._replace(across=0) if (size == 1 or not product.k) and operand.panel is None else operand
        for operand, size in ((product.a, product.m), (product.b, product.n))
    )
    product = product._replace(a=a, b=b)
    if device.kind == "cpu":
        return Launches((cpu_launch(product, device, blocks),))
    if isinstance(blocks, Tiling):
        return gpu_launches(product, device, blocks.gpu_tile(product, device), blocks.parts)
    tile, parts = gpu_choice.choose_tile(product, device, blocks)
    launches = gpu_launches(product, device, tile, parts)
    usual = gpu_choice.microseconds(tile, parts, gpu_choice.TILES[tile], product, device)
    if blocks == HEIGHTS and (schedule := hopper_choice.faster_than(usual, parts, product, device)):
        return launches._replace(hopper=hopper_launches(product, device, schedule))
    return launches


def plan_hopper(product: Product, device: DeviceTraits) -> Launches:
    """The Hopper form, with nothing to fall back on."""
    if reason := hopper_choice.obstacle(product, device):
        raise UnsupportedError(f"variant 'hopper' needs {reason}")
    return Launches(
        (), hopper=hopper_launches(product, device, hopper_choice.choose_schedule(product, device))
    )


def gpu_launches(product: Product, device: DeviceTraits, tile: gpu_tiles.Tile, parts: int) -> Launches:
    """`parts` groups share K."""
    kernel = _gpu_kernel(product, device, tile)
    part_depth = round_up(ceil_div(product.k, parts), tile.depth)
    if part_depth > LARGEST_COUNT:
        raise UnsupportedError(f"k is {product.k}; a GPU sums at most {LARGEST_COUNT} terms")
    parts = ceil_div(product.k, part_depth) if product.k else 0
    steps = []
    if parts:
        grid = Grid(tile.rows, tile.columns, parts, part_depth)
        steps.append(grid_launch(kernel, product, grid, parts, tile.group_size))
    if parts == 1:
        return Launches(tuple(steps))
    quads = min(power_of_two_at_least(ceil_div(product.n, 4)), device.group_size)
    grid = Grid(device.group_size // quads, 4 * quads, parts)
    steps.append(grid_launch(kernel._replace(name="join"), product, grid, 1, device.group_size))
    return Launches(tuple(steps), parts * gpu_choice.partial_bytes(product))


def gpu_kernels(product: Product, device: DeviceTraits) -> list[KernelSpec]:
    """All that a product of these dtypes and fixed orders can need, whatever its sizes."""
    kernels = [_gpu_kernel(product, device, tile) for tile in gpu_choice.TILES if tile.fits(product, device)]
    if hopper.obstacle(product.a.dtype, SINGLES, device):
        return kernels
    return kernels + [hopper_kernel(product, device, tile) for tile in hopper_choice.tiles_for(product)]


def _gpu_kernel(product: Product, device: DeviceTraits, tile: gpu_tiles.Tile) -> KernelSpec:
    shared = [TENSOR_CORES] if tile.uses_tensor_cores else []
    multiplier = ["gpu_fragments", "gpu_tensor"] if tile.uses_tensor_cores else ["gpu_portable"]
    if device.has_tensor_cores and product.a.dtype == FLOAT64 and tile.has_whole_warps:
        multiplier = ["gpu_fragments", "gpu_doubles"]
    files = (COMMON, GPU_COPIES, *shared, *sources("gpu_quads", "gpu_staging", *multiplier, "gpu"))
    defines = {**tile.defines(product), "COPIES_ASYNCHRONOUSLY": int(device.has_tensor_cores)}
    return product_kernel(product, device, files, defines)
