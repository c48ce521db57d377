"""The ways to run attention, once its rows are split into tasks."""

import dataclasses

from kernelgate.kernels.dot_attention.launches import Fused, packing_once, reading_in_tasks, sharing_keys
from kernelgate.kernels.dot_attention.problem import Attention
from kernelgate.kernels.dot_attention.unfused import Unfused, plan_unfused
from kernelgate.planning import DeviceTraits, Operation

Plan = Fused | Unfused

ATTENTION: Operation[Attention, DeviceTraits, Plan] = Operation("attention", baseline="unfused", gives=Plan)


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
    return auto(problem, dataclasses.replace(device, has_tensor_cores=False))


@ATTENTION.variant
def auto(problem: Attention, device: DeviceTraits) -> Plan:
    """`pack_each`, with the keys shared out where its tasks would not fill a GPU."""
    return sharing_keys(problem, device)
