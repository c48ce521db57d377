"""What a kernel takes of a device, as its driver and its compiler tell."""

import re
import secrets
from typing import Any

import pyopencl as cl

from kernelgate.runtime import devices, programs


def local_bytes(queue: cl.CommandQueue, spec: programs.KernelSpec, last_buffer: Any) -> int:
    """For a work-group. The kernel's last buffer argument may be a cl.LocalMemory, which then counts."""
    kernel = programs.create_kernel(queue, spec)
    if last_buffer is not None:
        kernel.set_arg(spec.signature.rindex("p"), last_buffer)
    return int(kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, queue.device))


def stack_bytes(queue: cl.CommandQueue, spec: programs.KernelSpec) -> int | None:
    """What a work-item keeps in memory for want of registers, or because it must. Only NVIDIA tells."""
    if not devices.is_nvidia(queue.device):
        return None
    # A build from the driver's cache has no log.
    options = f"{spec.options} -cl-nv-verbose -DBUILD_{secrets.token_hex(8)}"
    program = programs.build_program(queue.context, queue.device, spec.sources, options)
    log = program.get_build_info(queue.device, cl.program_build_info.LOG)  # type: ignore[no-untyped-call]
    return stack_in_log(log, spec.name)


def stack_in_log(log: str, kernel: str) -> int | None:
    found = re.search(rf"Function properties for {kernel}\n\D*(\d+) bytes stack frame", log)
    return int(found[1]) if found else None
