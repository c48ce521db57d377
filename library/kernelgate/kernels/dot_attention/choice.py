"""Which fused form `auto` runs."""

from kernelgate.kernels.dot_attention import hopper_tiles
from kernelgate.kernels.dot_attention.gpu_tiles import HEIGHTS, special_tiles
from kernelgate.kernels.dot_attention.hopper_launches import (
    OnHopper,
    hopper_kernel,
    hopper_launches,
    obstacle,
)
from kernelgate.kernels.dot_attention.launches import Fused, gpu_launches, reading_in_tasks, sharing_keys
from kernelgate.kernels.dot_attention.problem import Attention, with_heads_as_rows
from kernelgate.planning import DeviceTraits
from kernelgate.runtime.programs import KernelSpec


def best_fused(problem: Attention, device: DeviceTraits) -> Fused | OnHopper:
    problem = sharing_reads(problem, device)
    usual = sharing_keys(problem, device)
    is_free = not problem.keeps_tasks or problem.m == problem.kernel_m <= max(HEIGHTS)
    if is_free and not obstacle(problem, device):
        plan = hopper_launches(problem, device, *hopper_tiles.choose_tile(problem, device))
        return plan._replace(fallback=usual)
    return usual


def sharing_reads(problem: Attention, device: DeviceTraits) -> Attention:
    """In decoding, the heads that share their keys make one task. A CPU keeps a task for each core."""
    stacked = None if problem.keeps_tasks else with_heads_as_rows(problem)
    if stacked is None or stacked.m > max(HEIGHTS):
        return problem
    return stacked if device.kind == "gpu" or stacked.matrices >= device.compute_units else problem


def kernels_for_any_size(problem: Attention, device: DeviceTraits) -> list[KernelSpec]:
    """All that `best_fused` can need at these widths."""
    heights = (problem._replace(kernel_m=rows) for rows in HEIGHTS)
    tiles = [] if obstacle(problem, device) else hopper_tiles.tiles(problem)
    special = [] if problem.keeps_tasks else special_tiles(problem, device)
    return [
        *(gpu_launches(problem, device, tile, 1).launch.kernel for tile in special),
        *(reading_in_tasks(each, device).launch.kernel for each in heights),
        *(hopper_kernel(problem, device, tile) for tile in tiles),
    ]
