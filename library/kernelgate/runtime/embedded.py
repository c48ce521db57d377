"""Recognises the PoCL that comes with the install, and mends its blindness to newer CPUs."""

import ctypes

import pyopencl as cl

POCL = "Portable Computing Language"
# The driver version of the pinned pocl-binary-distribution, which no distribution ships.
_DRIVER = "3.0-rc2"
_LLVM_CPU_OFFSET = 0x280  # Of `llvm_cpu` in that build's `struct _cl_device_id`.
# By the floats in a vector, which is also how PoCL chooses its library of built-ins.
_OLDEST_CPUS = {16: b"skylake-avx512", 8: b"haswell", 4: b"x86-64"}


def is_embedded(device: cl.Device) -> bool:
    return device.platform.name == POCL and device.driver_version == _DRIVER


def name_unknown_cpu(device: cl.Device) -> None:
    """Its LLVM calls a CPU such as Zen 5 "generic", then refuses that name. No setting overrides it."""
    if is_embedded(device) and "x86_64-unknown-linux-gnu" in device.version:
        name = ctypes.c_char_p.from_address(device.int_ptr + _LLVM_CPU_OFFSET)
        if name.value == b"generic":
            name.value = _OLDEST_CPUS[device.native_vector_width_float]
