"""Finds OpenCL devices and chooses one."""

import functools
import os
import re
import shutil
import sys
import threading
from collections.abc import Sequence

import pyopencl as cl

from kernelgate.runtime.embedded import POCL, is_embedded, name_unknown_cpu

_queues: dict[cl.Device, cl.CommandQueue] = {}
_queues_lock = threading.Lock()


class DeviceError(RuntimeError):
    """No usable OpenCL device. The message gives the remedy."""


def device_kind(device: cl.Device) -> str:
    """One of "gpu", "cpu" and "simulator"."""
    if "oclgrind" in device.platform.name.lower():
        return "simulator"
    return "cpu" if device.type & cl.device_type.CPU else "gpu"


def runtime_name(device: cl.Device) -> str:
    if device.platform.name != POCL:
        return device.platform.name.strip()
    return "embedded PoCL" if is_embedded(device) else "system PoCL"


def ranked_devices() -> list[cl.Device]:
    """Every device, best first: GPUs, a system CPU runtime, the embedded PoCL, simulators."""
    devices = [device for platform in _platforms() for device in platform.get_devices()]
    return sorted(devices, key=_preference)


def choose_device(text: str | None = None) -> cl.Device:
    """The best device that `text`, or else $KERNELGATE_DEVICE, describes."""
    wanted = (text or os.environ.get("KERNELGATE_DEVICE", "")).strip()
    devices = ranked_devices()
    if wanted and devices:
        matches = _matching(devices, wanted.lower())
        if not matches:
            known = "; ".join(f"{number}: {_label(device)}" for number, device in enumerate(devices))
            raise DeviceError(f"no OpenCL device matches {wanted!r}: give a number or a part of {known}")
    else:
        matches = [device for device in devices if device_kind(device) != "simulator"]
    if not devices and any(platform.name == POCL for platform in _platforms()):
        raise DeviceError(
            "PoCL offers no device, as when it cannot write its cache: set POCL_CACHE_DIR to a folder"
        )
    if not matches:
        raise DeviceError(
            "no OpenCL device found: install your GPU's driver, or a CPU runtime "
            "(pip install pocl-binary-distribution, or apt install pocl-opencl-icd)"
        )
    return matches[0]


def default_queue(device: str | None = None) -> cl.CommandQueue:
    """The process's in-order queue on the chosen device."""
    chosen = choose_device(device)
    prepare_compiler(chosen)
    with _queues_lock:
        if chosen not in _queues:
            _queues[chosen] = cl.CommandQueue(cl.Context([chosen]))
        return _queues[chosen]


def prepare_compiler(device: cl.Device) -> None:
    name_unknown_cpu(device)
    # The embedded PoCL links each kernel with `ld`, and aborts the process when there is none.
    if is_embedded(device) and shutil.which("ld") is None:
        raise DeviceError("the embedded PoCL needs the linker `ld` on PATH: install the binutils package")


def is_nvidia(device: cl.Device) -> bool:
    return device.platform.name == "NVIDIA CUDA"


@functools.cache
def _first_process() -> int:
    return os.getpid()


def _platforms() -> Sequence[cl.Platform]:
    # A driver's threads do not survive a fork, so the first launch would wait for ever.
    if _first_process() != os.getpid():
        raise DeviceError(
            "this process was forked from one that had opened OpenCL: "
            "start it with multiprocessing's 'spawn' or 'forkserver' method"
        )
    _pin_pocl_threads()
    try:
        return cl.get_platforms()
    except cl.LogicError:  # The loader reports "no platform" as an error.
        return []


def _pin_pocl_threads() -> None:
    """Left alone, Linux wakes PoCL's threads on one core, and a short kernel takes up to twice as long."""
    # PoCL pins thread i to core i, which is right only for a process with a thread on every core.
    has_own_count = {"POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"} & os.environ.keys()
    if not has_own_count and sys.platform == "linux" and len(os.sched_getaffinity(0)) == os.cpu_count():
        os.environ.setdefault("POCL_AFFINITY", "1")


def _preference(device: cl.Device) -> tuple[int, bool, int]:
    kind_order = ("gpu", "cpu", "simulator").index(device_kind(device))
    return kind_order, is_embedded(device), -device.max_compute_units


def _label(device: cl.Device) -> str:
    return f"{device.name.strip()} ({device_kind(device)}, {runtime_name(device)} {device.driver_version})"


def _matching(devices: list[cl.Device], wanted: str) -> list[cl.Device]:
    if re.fullmatch("[0-9]{1,2}", wanted):
        return devices[int(wanted) :][:1]
    if wanted in ("cpu", "gpu"):
        return [device for device in devices if device_kind(device) == wanted]
    return [device for device in devices if wanted in f"{_label(device)} {device.platform.name}".lower()]
