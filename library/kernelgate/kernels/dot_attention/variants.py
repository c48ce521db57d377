"""The ways to run attention, once its rows are split into tasks."""

import math

from kernelgate.kernels.dot_attention import hopper_tiles
from kernelgate.kernels.dot_attention.choice import best_fused, sharing_reads
from kernelgate.kernels.dot_attention.hopper_launches import OnHopper, hopper_launches, obstacle
from kernelgate.kernels.dot_attention.launches import Fused, packing_once, reading_in_tasks
from kernelgate.kernels.dot_attention.problem import Attention
from kernelgate.kernels.dot_attention.unfused import Unfused, plan_unfused
from kernelgate.kernels.elements import dtype_name
from kernelgate.kernels.hopper import without_tensor_cores, without_wgmma
from kernelgate.planning import DeviceTraits, Operation, UnsupportedError
from kernelgate.planning.limits import SINGLES
from kernelgate.planning.variants import Keying

Plan = Fused | OnHopper | Unfused


def _key_values(problem: Attention) -> tuple[str | int, ...]:
    mask = "none" if problem.mask is None else "full" if problem.mask.row else "padding"
    sharing = math.prod(
        size for size, stride in zip(problem.batch, problem.k.batch, strict=True) if not stride
    )
    words = dtype_name(problem.dtype), mask, "yes" if problem.is_causal else "no"
    return *words, problem.width, problem.value_width, sharing, problem.matrices, problem.m, problem.keys


_KEYING = Keying(
    {
        "dtype": SINGLES,
        "mask": ("none", "padding", "full"),
        "causal": ("no", "yes"),
        **dict.fromkeys(("width", "value_width", "sharing", "matrices", "m", "keys"), int),
    },
    _key_values,
)

ATTENTION: Operation[Attention, DeviceTraits, Plan] = Operation(
    "attention", baseline="unfused", gives=Plan, keying=_KEYING
)


@ATTENTION.variant
def unfused(problem: Attention, device: DeviceTraits) -> Plan:
    """A product, a softmax, a product. They tile for themselves, so the split plays no part."""
    return plan_unfused(problem, device) if problem.keys else pack_each(problem, device)


@ATTENTION.variant
def pack_each(problem: Attention, device: DeviceTraits) -> Plan:
    """One launch, in which a task copies each block of K and V for itself, unless it has few rows."""
    return reading_in_tasks(problem, device)


@ATTENTION.variant
def pack_once(problem: Attention, device: DeviceTraits) -> Plan:
    """K and V are first copied into the order that the tasks read best."""
    return packing_once(problem, device)


@ATTENTION.variant
def portable(problem: Attention, device: DeviceTraits) -> Plan:
    """`auto` in plain OpenCL, as it runs on a device that has no tensor cores."""
    return auto(problem, without_tensor_cores(device))


@ATTENTION.variant
def ampere(problem: Attention, device: DeviceTraits) -> Plan:
    """`auto` without the Hopper form, as it runs on NVIDIA's other GPUs."""
    return auto(problem, without_wgmma(device))


@ATTENTION.variant
def hopper(problem: Attention, device: DeviceTraits) -> Plan:
    """Hopper's wgmma and tensor copies, for 16-bit floats at any size. It tiles for itself."""
    problem = sharing_reads(problem._replace(keeps_tasks=False), device)
    if reason := obstacle(problem, device):
        raise UnsupportedError(f"variant 'hopper' needs {reason}")
    return hopper_launches(problem, device, *hopper_tiles.choose_tile(problem, device))


@ATTENTION.variant
def auto(problem: Attention, device: DeviceTraits) -> Plan:
    """`hopper` where it can run; else `pack_each`, with the keys shared out to fill a GPU."""
    return best_fused(problem, device)
