"""What a kernel takes of a device, as its driver and its compiler tell."""

import re
import secrets
import warnings
from typing import Any

import numpy as np
import pyopencl as cl

from kernelgate.runtime import devices, programs

from . import inputs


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
    source = "\n".join(each if isinstance(each, str) else each.read() for each in spec.sources)
    key = (source, spec.options, queue.device.name, queue.device.driver_version)
    log = inputs.cached(key, lambda: np.array([_verbose_log(queue, source, spec.options)]))
    return stack_in_log(str(log[0]), spec.name)


def _verbose_log(queue: cl.CommandQueue, source: str, options: str) -> str:
    """The driver caches by the PTX, and logs nothing for a hit. A kernel with a new name prevents one."""
    program = cl.Program(queue.context, f"{source}\nkernel void unique_{secrets.token_hex(8)}() {{}}")
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        program.build(f"{options} -cl-nv-verbose", devices=[queue.device])
    return str(program.get_build_info(queue.device, cl.program_build_info.LOG))  # type: ignore[no-untyped-call]


def stack_in_log(log: str, kernel: str) -> int | None:
    found = re.search(rf"Function properties for {kernel}\n\D*(\d+) bytes stack frame", log)
    return int(found[1]) if found else None
