"""The tasks and tiles that `kernelgate tune` searches for attention."""

from collections.abc import Iterator

from kernelgate.kernels.dot_attention import gpu_parts, gpu_tiles, hopper_tiles
from kernelgate.kernels.dot_attention.choice import sharing_reads
from kernelgate.kernels.dot_attention.hopper_launches import hopper_launches, obstacle
from kernelgate.kernels.dot_attention.launches import (
    gpu_launches,
    packing_once,
    reading_in_tasks,
    sharing_keys,
)
from kernelgate.kernels.dot_attention.problem import Attention
from kernelgate.kernels.dot_attention.variants import ATTENTION, Plan
from kernelgate.kernels.elements import uses_tensor_cores
from kernelgate.planning import DeviceTraits, UnsupportedError, tunable
from kernelgate.planning.parameters import Values

_ITEM_ROWS = {False: (2, 4, 8), True: (16, 32)}


def _may_choose_tasks(problem: Attention) -> bool:
    return not problem.keeps_tasks


def _in_tasks_of(rows: int, problem: Attention, device: DeviceTraits) -> Attention:
    problem = sharing_reads(problem, device)
    return problem._replace(kernel_m=min(rows, problem.m))


@ATTENTION.family
@tunable(
    rows=(16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024),
    packs_once=(False, True),
    where=(lambda device: device.kind == "cpu", _may_choose_tasks),
)
def cpu_tasks(problem: Attention, device: DeviceTraits, rows: int = 128, packs_once: bool = False) -> Plan:
    return (packing_once if packs_once else reading_in_tasks)(_in_tasks_of(rows, problem, device), device)


def _gpu_starts(problem: Attention, device: DeviceTraits) -> Iterator[Values]:
    for tile in (*gpu_tiles.TILES, gpu_tiles.DENSE_TILE):
        if tile.fits(problem, device) and tile.keys == 64:
            parts = gpu_parts.choose_parts(_in_tasks_of(tile.rows, problem, device), device, tile)
            sizes = {"rows": tile.rows, "item_rows": tile.item_rows, "keys": tile.keys, "depth": tile.depth}
            yield {**sizes, "parts": max(each for each in gpu_parts.PART_COUNTS if each <= parts)}


@ATTENTION.family
@tunable(
    rows=gpu_tiles.HEIGHTS,
    item_rows=(2, 4, 8, 16, 32),
    keys=(16, 32, 64),
    depth=(16, 32),
    parts=gpu_parts.PART_COUNTS,
    where=(
        lambda device: device.kind == "gpu",
        _may_choose_tasks,
        lambda problem, device, item_rows: item_rows in _ITEM_ROWS[uses_tensor_cores(problem.dtype, device)],
        # Without tensor cores, four rows of work-items run in step.
        lambda rows, item_rows: rows >= item_rows * (1 if item_rows >= 16 else 4),
        lambda item_rows, keys, depth: depth == 16 if item_rows >= 16 else keys == 64,
        lambda problem, keys, parts: parts == 1 or parts * keys <= problem.keys,
    ),
    starts=_gpu_starts,
)
def gpu_tiling(
    problem: Attention, device: DeviceTraits, rows: int, item_rows: int, keys: int, depth: int, parts: int
) -> Plan:
    """`parts` groups share a task's keys."""
    problem = _in_tasks_of(rows, problem, device)
    tile = gpu_tiles.Tile(rows, item_rows, keys, uses_tensor_cores(problem.dtype, device), depth)
    is_too_split = parts > 1 and gpu_parts.partial_bytes(problem, parts) > gpu_parts.MOST_PARTIAL_BYTES
    if not tile.fits(problem, device) or is_too_split:
        raise UnsupportedError("that tile of attention does not fit this device")
    return gpu_launches(problem, device, tile, parts)


@ATTENTION.family
@tunable(
    consumers=(1, 2, 3),
    parts=range(1, max(gpu_parts.PART_COUNTS) + 1),
    where=(lambda device: device.has_wgmma, _may_choose_tasks),
    starts=lambda problem, device: [{"consumers": consumers, "parts": 1} for consumers in (1, 2, 3)],
)
def hopper_tiling(problem: Attention, device: DeviceTraits, consumers: int, parts: int) -> Plan:
    """A group takes 64 rows for each consumer."""
    if reason := obstacle(problem := sharing_reads(problem, device), device):
        raise UnsupportedError(f"the Hopper form needs {reason}")
    for tile, own_parts in hopper_tiles.choices(problem, device):
        if (tile.consumers, own_parts) == (consumers, parts):
            return hopper_launches(problem, device, tile, parts)._replace(
                fallback=sharing_keys(problem, device)
            )
    raise UnsupportedError(f"the Hopper form has no tile of {consumers} consumers in {parts} parts here")
