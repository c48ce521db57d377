"""The facts about a device that are stored with its results."""

import ctypes

import pyopencl as cl

from kernelgate.runtime.devices import device_kind, is_nvidia, runtime_name

_CUDA_L2_CACHE_SIZE = 38  # CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE in cuda.h


def describe_device(device: cl.Device) -> dict[str, str | int]:
    return {
        "name": device.name.strip(),
        "kind": device_kind(device),
        "runtime": runtime_name(device),
        "driver": device.driver_version,
        "platform_version": device.platform.version.strip(),
        "compute_units": device.max_compute_units,
        "cache_bytes": _last_level_cache_bytes(device),
    }


def _last_level_cache_bytes(device: cl.Device) -> int:
    if not is_nvidia(device):
        return device.global_mem_cache_size
    # NVIDIA's OpenCL reports the first-level caches; the same driver's CUDA side knows the L2.
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.cuInit(0)
    count, size, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    cuda.cuDeviceGetCount(ctypes.byref(count))
    for ordinal in range(count.value):
        cuda.cuDeviceGetName(name, len(name), ordinal)
        if name.value.decode() == device.name:
            cuda.cuDeviceGetAttribute(ctypes.byref(size), _CUDA_L2_CACHE_SIZE, ordinal)
    return size.value or device.global_mem_cache_size
