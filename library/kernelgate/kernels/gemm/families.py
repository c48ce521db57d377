"""The tilings that `kernelgate tune` searches for a product."""

from collections.abc import Iterator

from kernelgate.kernels.elements import uses_tensor_cores
from kernelgate.kernels.gemm import cpu_blocks, gpu_choice, hopper_choice, hopper_tiles
from kernelgate.kernels.gemm.hopper_launches import hopper_launches
from kernelgate.kernels.gemm.launches import HEIGHTS
from kernelgate.kernels.gemm.problem import Product
from kernelgate.kernels.gemm.tiling import CpuTiling, Tiling
from kernelgate.kernels.gemm.variants import GEMM, Plan, stacked, tiled
from kernelgate.kernels.hopper import without_wgmma
from kernelgate.planning import DeviceTraits, UnsupportedError, tunable
from kernelgate.planning.parameters import Values

# The sums of a work-item, and on tensor cores those of a warp.
_ITEMS = {False: ((4, 4), (8, 4), (8, 8)), True: ((16, 16), (32, 32), (64, 32))}
_STARTS = 8


def _cpu_starts(product: Product, device: DeviceTraits) -> Iterator[Values]:
    depth = cpu_blocks.BLOCK_DEPTH
    for rows, panels in ((128, 8), (128, 2), (64, 4), (32, 8)):
        yield {"rows": rows, "panels": panels, "depth": depth, "copies_a": False}


@GEMM.family
@tunable(
    rows=(8, 16, 24, 32, 48, 64, 80, 96, 112, 128),
    panels=range(1, cpu_blocks.BLOCK_PANELS + 1),
    depth=(cpu_blocks.BLOCK_DEPTH, 128, 96, 64, 32),
    copies_a=(False, True),
    where=lambda device: device.kind == "cpu",
    starts=_cpu_starts,
)
def cpu_tiling(
    product: Product, device: DeviceTraits, rows: int, panels: int, depth: int, copies_a: bool
) -> Plan:
    return tiled(product, device, CpuTiling(rows, panels, depth, copies_a))


def _gpu_starts(product: Product, device: DeviceTraits) -> Iterator[Values]:
    """The fitted tiles that the cost model likes best."""
    product, costs = stacked(product), gpu_choice.costs_for(product.a.dtype)
    choices = [
        (gpu_choice.microseconds(tile, parts, cost, product, device), tile, parts)
        for tile, cost in costs.items()
        if tile.fits(product, device)
        for parts in gpu_choice.part_counts(tile, product, device)
    ]
    for _, tile, parts in sorted(choices)[:_STARTS]:
        sizes = {name: getattr(tile, name) for name in ("rows", "columns", "item_rows", "item_columns")}
        yield {
            **sizes,
            "depth": tile.slice_depth,
            "slices": tile.slices,
            "stages": tile.stages,
            "parts": parts,
        }


def _splits_usefully(problem: Product, device: DeviceTraits, rows: int, columns: int, parts: int) -> bool:
    return parts <= gpu_choice.most_parts(rows, columns, stacked(problem), device) or parts == 1


@GEMM.family
@tunable(
    rows=HEIGHTS,
    columns=(8, 16, 32, 64, 128),
    parts=gpu_choice.PART_COUNTS,
    item_rows=(4, 8, 16, 32, 64),
    item_columns=(4, 8, 16, 32),
    depth=(8, 16, 32, 64),
    slices=(1, 2, 4, 8, 16),
    stages=(2, 3, 4),
    where=(
        lambda device: device.kind == "gpu",
        _splits_usefully,
        lambda problem, device, item_rows, item_columns: (
            (item_rows, item_columns) in _ITEMS[uses_tensor_cores(problem.a.dtype, device)]
        ),
        lambda rows, columns, item_rows, item_columns: item_rows <= rows and item_columns <= columns,
        lambda depth, slices: depth * slices <= 128,
    ),
    starts=_gpu_starts,
)
def gpu_tiling(product: Product, device: DeviceTraits, **sizes: int) -> Plan:
    return tiled(product, device, Tiling(**sizes))


def _hopper_starts(product: Product, device: DeviceTraits) -> Iterator[Values]:
    if hopper_choice.obstacle(product := stacked(product), device):
        return
    schedules = hopper_tiles.schedules(hopper_choice.tiles_for(product), product, device)
    for each in sorted(schedules, key=lambda each: hopper_choice.microseconds(each, product, device))[
        :_STARTS
    ]:
        yield {"rows": each.tile.rows, "columns": each.tile.columns, "parts": each.parts}


@GEMM.family
@tunable(
    rows=(64, 128, 192, 256),
    columns=(64, 128, 192, 256),
    parts=range(1, hopper_tiles.MOST_PARTS + 1),
    where=lambda device: device.has_wgmma,
    starts=_hopper_starts,
)
def hopper_tiling(product: Product, device: DeviceTraits, rows: int, columns: int, parts: int) -> Plan:
    """`parts` groups share each tile of the last wave."""
    if reason := hopper_choice.obstacle(product := stacked(product), device):
        raise UnsupportedError(f"the Hopper form needs {reason}")
    tile = next((each for each in hopper_choice.tiles_for(product) if each[:2] == (rows, columns)), None)
    if tile is None or parts > hopper_tiles.most_parts(tile, product, device):
        raise UnsupportedError(f"the Hopper form has no tile of {rows} x {columns} in {parts} parts here")
    usual = tiled(product, without_wgmma(device), HEIGHTS)
    launches = hopper_launches(product, device, hopper_tiles.schedule_of(tile, parts, product, device))
    return usual._replace(launches=usual.launches._replace(hopper=launches))
