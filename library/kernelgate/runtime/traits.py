"""Reads off a device what heuristics may know about it."""

import numpy as np
import pyopencl as cl

from kernelgate.planning import DeviceTraits
from kernelgate.runtime.devices import device_kind, is_nvidia
from kernelgate.runtime.programs import KernelSpec, Source, create_kernel

_WIDTH_PROBE = KernelSpec((Source(__package__, "vector_width.cl"),), "", "vector_floats", "p")
# That of CUDA 13.0. The assembler of 12.9 refuses a local array of more than 48 KiB.
_OLDEST_WGMMA_DRIVER = 580


def read_traits(queue: cl.CommandQueue) -> DeviceTraits:
    device = queue.device
    is_cpu = device_kind(device) == "cpu"
    claims_avx512 = is_cpu and device.native_vector_width_float >= 16
    nvidia_generation = device.compute_capability_major_nv if is_nvidia(device) else 0
    return DeviceTraits(
        kind="cpu" if is_cpu else "gpu",
        compute_units=device.max_compute_units,
        max_group_size=min(device.max_work_group_size, device.max_work_item_sizes[0]),
        local_bytes=device.local_mem_size,
        has_float64="cl_khr_fp64" in device.extensions,
        has_device_fence=nvidia_generation >= 7,
        vector_floats=compiled_vector_floats(queue) if claims_avx512 else 8,
        has_tensor_cores=nvidia_generation >= 8,
        has_wgmma=has_wgmma(device),
        name=tuning_name(device),
    )


def tuning_name(device: cl.Device) -> str:
    """It leaves out the driver's version, so that a tuning file outlasts an upgrade."""
    name = f"{device.name} ({device.platform.name}, {device.max_compute_units} compute units)"
    return " ".join(name.replace("#", "").split())


def has_wgmma(device: cl.Device) -> bool:
    """Later generations have other instructions in its place."""
    is_hopper = is_nvidia(device) and device.compute_capability_major_nv == 9
    return is_hopper and int(device.driver_version.partition(".")[0]) >= _OLDEST_WGMMA_DRIVER


def compiled_vector_floats(queue: cl.CommandQueue) -> int:
    """Asks the compiler: on a CPU newer than its LLVM, PoCL reports 16 floats and compiles for 8."""
    idle_queue = cl.CommandQueue(queue.context, queue.device)  # The caller's may be waiting on an event.
    width = np.zeros(1, np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, width.nbytes)
    create_kernel(idle_queue, _WIDTH_PROBE)(idle_queue, (1,), (1,), buffer)
    cl.enqueue_copy(idle_queue, width, buffer)
    return int(width[0])
