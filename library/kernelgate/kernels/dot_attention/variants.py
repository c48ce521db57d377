"""The ways to run attention, once its rows are split into tasks."""

import dataclasses

from kernelgate.kernels.dot_attention.gpu_tiles import HEIGHTS
from kernelgate.kernels.dot_attention.launches import Fused, packing_once, reading_in_tasks
from kernelgate.kernels.dot_attention.problem import Attention
from kernelgate.kernels.dot_attention.unfused import Unfused, plan_unfused
from kernelgate.kernels.elements import PACKET_BYTES
from kernelgate.planning import DeviceTraits, Operation
from kernelgate.runtime.programs import KernelSpec

Plan = Fused | Unfused

# From about here, gathering in every task costs more than two further launches.
_TOKENS_WORTH_PACKING = 512

ATTENTION: Operation[Attention, DeviceTraits, Plan] = Operation("attention", baseline="unfused")


@ATTENTION.variant
def unfused(problem: Attention, device: DeviceTraits) -> Plan:
    """A product, a softmax and a product. They tile for themselves, so the split plays no part."""
    return plan_unfused(problem, device) if problem.keys else pack_each(problem, device)


@ATTENTION.variant
def pack_each(problem: Attention, device: DeviceTraits) -> Plan:
    """One launch, in which every task copies each block of K and V for itself."""
    return reading_in_tasks(problem, device)


@ATTENTION.variant
def pack_once(problem: Attention, device: DeviceTraits) -> Plan:
    """K and V are first copied into the order that the tasks read best."""
    return packing_once(problem, device)


@ATTENTION.variant
def portable(problem: Attention, device: DeviceTraits) -> Plan:
    """`auto` in plain OpenCL, as it runs on a device that has no tensor cores."""
    return auto(problem, dataclasses.replace(device, has_tensor_cores=False))


@ATTENTION.variant
def auto(problem: Attention, device: DeviceTraits) -> Plan:
    """`pack_each`, unless a GPU's tasks would each have to gather many keys number by number."""
    packet = PACKET_BYTES // problem.dtype.itemsize
    gathers = any(each.column != 1 or each.row % packet for each in (problem.k, problem.v))
    is_worth_launches = min(problem.m, problem.keys) >= _TOKENS_WORTH_PACKING
    return (pack_once if device.kind == "gpu" and gathers and is_worth_launches else pack_each)(
        problem, device
    )


def kernels_for_any_size(problem: Attention, device: DeviceTraits) -> list[KernelSpec]:
    """All that `auto` can need at these widths."""
    planner = packing_once if device.kind == "gpu" else reading_in_tasks
    return [kernel for rows in HEIGHTS for kernel in planner(problem._replace(kernel_m=rows), device).kernels]
