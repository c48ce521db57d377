"""Finds OpenCL devices and chooses one."""

import os
import re
import shutil
import sys
import threading
from collections.abc import Sequence

import pyopencl as cl

from kernelgate.runtime import forks, inline
from kernelgate.runtime.embedded import POCL, is_embedded, name_unknown_cpu
from kernelgate.runtime.errors import DeviceError

# pyopencl's queue does not hold its context, and Intel's runtime frees one that nothing holds.
_queues: dict[cl.Device, tuple[cl.Context, cl.CommandQueue]] = {}
_queues_lock = threading.Lock()

_KINDS = ("gpu", "cpu", "accelerator", "simulator")
_CHOSEN_UNNAMED = _KINDS[:2]
# Mesa's llvmpipe ends a loop after 65,535 turns, and gives a wrong result with no error.
_SIMULATORS = re.compile(
    "oclgrind|emulat|simulat|llvmpipe|lavapipe|softpipe|swiftshader|basic render", re.IGNORECASE
)
# Makers count compute units differently. By PCI vendor: NVIDIA's multiprocessor, and Intel's execution unit.
_GPU_LANES_A_UNIT, _USUAL_GPU_LANES = {0x10DE: 128, 0x8086: 8}, 64


def device_kind(device: cl.Device) -> str:
    """One of "gpu", "cpu", "accelerator" and "simulator"."""
    if _SIMULATORS.search(f"{device.platform.name} {device.name}"):
        return "simulator"
    if device.type & cl.device_type.CPU:
        return "cpu"
    return "gpu" if device.type & cl.device_type.GPU else "accelerator"


def runtime_name(device: cl.Device) -> str:
    if device.platform.name != POCL:
        return device.platform.name.strip()
    return "embedded PoCL" if is_embedded(device) else "system PoCL"


def ranked_devices() -> list[cl.Device]:
    """Every device, best first: discrete GPUs, integrated ones, CPU runtimes, and then the rest."""
    with forks.explaining_refusals():
        devices = inline.list_with_inline_devices(
            lambda: [device for platform in _platforms() for device in platform.get_devices()]
        )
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
        matches = [device for device in devices if device_kind(device) in _CHOSEN_UNNAMED]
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
            forks.require_live_driver(chosen)
            context = inline.new_context(chosen)
            _queues[chosen] = context, cl.CommandQueue(context)
        return _queues[chosen][1]


def prepare_compiler(device: cl.Device) -> None:
    name_unknown_cpu(device)
    # The embedded PoCL links each kernel with `ld`, and aborts the process when there is none.
    if is_embedded(device) and shutil.which("ld") is None:
        raise DeviceError("the embedded PoCL needs the linker `ld` on PATH: install the binutils package")


def is_nvidia(device: cl.Device) -> bool:
    return device.platform.name == "NVIDIA CUDA"


def _platforms() -> Sequence[cl.Platform]:
    forks.note_opening()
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
    if (kind := device_kind(device)) != "gpu":
        return _KINDS.index(kind), is_embedded(device), -device.max_compute_units
    lanes = device.max_compute_units * _GPU_LANES_A_UNIT.get(device.vendor_id, _USUAL_GPU_LANES)
    return 0, bool(device.host_unified_memory), -lanes * max(device.max_clock_frequency, 1)


def _label(device: cl.Device) -> str:
    return f"{device.name.strip()} ({device_kind(device)}, {runtime_name(device)} {device.driver_version})"


def _matching(devices: list[cl.Device], wanted: str) -> list[cl.Device]:
    if re.fullmatch("[0-9]{1,2}", wanted):
        return devices[int(wanted) :][:1]
    if wanted in ("cpu", "gpu"):
        return [device for device in devices if device_kind(device) == wanted]
    return [device for device in devices if wanted in f"{_label(device)} {device.platform.name}".lower()]
