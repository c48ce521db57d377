"""Builds `.cl` files into programs, once for each context and set of defines."""

import functools
import threading
import warnings
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from kernelgate.planning import UnsupportedError
from kernelgate.runtime import ptx
from kernelgate.runtime.devices import is_nvidia, prepare_compiler

_PROGRAMS_KEPT = 512
_ARGUMENT_TYPES = {"p": None, "l": np.dtype(np.int64), "b": np.dtype("V1")}
_build_lock = threading.Lock()


class Source(NamedTuple):
    """A `.cl` file that lies beside a package's Python."""

    package: str
    name: str

    def read(self) -> str:
        text = resources.files(self.package).joinpath(self.name).read_text(encoding="utf-8")
        return f'#line 1 "{self.name}"\n{text}'


class KernelSpec(NamedTuple):
    sources: tuple[Source | str, ...]
    """Joined in order, in place of #include, which drivers resolve and cache unreliably. A str is source."""
    options: str
    name: str
    signature: str
    """A letter for each argument: p a buffer, l a long, b a value given as bytes."""


def define_options(defines: Mapping[str, object]) -> str:
    return " ".join(f"-D{name}={value}" for name, value in defines.items())


def create_kernel(queue: cl.CommandQueue, spec: KernelSpec) -> cl.Kernel:
    """A new kernel object. It holds argument state, so threads must not share it."""
    with _build_lock:
        kernel = cl.Kernel(build_program(queue.context, queue.device, spec.sources, spec.options), spec.name)
        kernel.set_scalar_arg_dtypes([_ARGUMENT_TYPES[letter] for letter in spec.signature])
    return kernel


def create_kernel_for(queue: cl.CommandQueue, spec: KernelSpec, group_size: int) -> cl.Kernel:
    """For work-groups of that size. A kernel's registers may allow smaller ones than the device does."""

    def info(kernel: cl.Kernel, name: str) -> Any:
        return kernel.get_work_group_info(getattr(cl.kernel_work_group_info, name), queue.device)

    kernel = create_kernel(queue, spec)
    if info(kernel, "WORK_GROUP_SIZE") < group_size and not any(info(kernel, "COMPILE_WORK_GROUP_SIZE")):
        # Told the size, a compiler spends fewer registers on each work-item, or packs them wider.
        required = f"__attribute__((reqd_work_group_size({group_size}, 1, 1)))"
        told = f"#undef kernel\n#define kernel __kernel {required}"
        kernel = create_kernel(queue, spec._replace(sources=(told, *spec.sources)))
    # NVIDIA's driver answers 256 for every kernel, though one that was told its size runs in that.
    if (largest := info(kernel, "WORK_GROUP_SIZE")) < group_size and not is_nvidia(queue.device):
        raise UnsupportedError(
            f"the kernel {spec.name} needs work-groups of {group_size}, "
            f"and this device runs it in groups of at most {largest}"
        )
    return kernel


@functools.lru_cache(maxsize=_PROGRAMS_KEPT)
def build_program(
    context: cl.Context, device: cl.Device, sources: tuple[Source | str, ...], options: str
) -> cl.Program:
    prepare_compiler(device)
    text = "\n".join(each if isinstance(each, str) else each.read() for each in sources)
    with warnings.catch_warnings():
        # NVIDIA's compiler logs a remark for every kernel, which pyopencl turns into a warning.
        warnings.simplefilter("ignore", cl.CompilerWarning)
        if ptx.MARK in text:
            return ptx.build_for_hopper(context, device, text, f"-w {options}")
        program = cl.Program(context, text)
        program.build(f"-w {options}", devices=[device])
    return program
