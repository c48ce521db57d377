"""Gives a PoCL queue a second one, which runs a kernel on the calling thread.

PoCL's usual device wakes its threads for each launch, and then wakes the caller. Its `basic` device wakes
nobody, and in one context the two share their buffers. A launch keeps its place among the first queue's
commands if that queue has none unfinished.
"""

import ctypes
import itertools
import os
import sys
import threading
from collections.abc import Callable
from typing import NamedTuple

import pyopencl as cl

from kernelgate.runtime import pocl_structs
from kernelgate.runtime.embedded import POCL, name_unknown_cpu

_SETTING = "POCL_DEVICES"
# The CPU kernels keep up to half a megabyte of private arrays, which lie on the running thread's stack.
_LEAST_STACK_BYTES = 2 << 20

_inline_devices: dict[cl.Device, cl.Device] = {}
"""By the usual device of the same PoCL."""
_has_listed = False
_listing_lock = threading.Lock()

IN_USE = threading.Lock()
"""Held for each inline command, since PoCL 3's `basic` device deadlocks if one has to wait for another."""


class InlineQueue(NamedTuple):
    """A queue on PoCL's `basic` device, and what shows whether another queue is idle."""

    queue: cl.CommandQueue
    unfinished: ctypes.c_ulong
    """The other queue's own count of its commands. It is valid for as long as that queue exists."""


def list_with_inline_devices(list_devices: Callable[[], list[cl.Device]]) -> list[cl.Device]:
    """PoCL starts its devices when they are first listed. Those that this adds are left out of the list."""
    global _has_listed
    with _listing_lock:
        is_first, _has_listed = not _has_listed, True
        if not (is_first and _may_add_device()):
            return list_devices()
        os.environ[_SETTING] = "pthread basic"
        try:
            devices = list_devices()
        finally:
            del os.environ[_SETTING]  # Child processes start as they would have.
        # PoCL lists it first, so the program's own contexts would get its single thread.
        for device, following in itertools.pairwise(devices):
            if _is_basic(device) and following.platform == device.platform:
                _inline_devices[following] = pocl_structs.detach(device)
        return list_devices()


def new_context(device: cl.Device) -> cl.Context:
    """It also holds the inline device that goes with this one, if there is any."""
    if (inline := _inline_devices.get(device)) is None:
        return cl.Context([device])
    name_unknown_cpu(inline)  # The program's own builds are for both.
    return cl.Context([device, inline])


def inline_queue_for(queue: cl.CommandQueue) -> InlineQueue | None:
    """None unless the queue is in such a context, and its count can be read."""
    if queue.device in _inline_devices.values():
        raise ValueError("queue is on the device for inline launches: make it on default_queue().device")
    device = _inline_devices.get(queue.device)
    if device is None or device not in queue.context.devices:
        return None
    if (unfinished := pocl_structs.count_of_unfinished(queue)) is None:
        return None
    return InlineQueue(cl.CommandQueue(queue.context, device, queue.properties), unfinished)


def has_stack_for_kernels() -> bool:
    """Of the calling thread."""
    libc, size = ctypes.CDLL(None), ctypes.c_size_t()
    attributes = (ctypes.c_uint64 * 16)()  # More than any `pthread_attr_t`.
    if libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes) == 0:
        libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
    return size.value >= _LEAST_STACK_BYTES


def _is_basic(device: cl.Device) -> bool:
    return device.platform.name == POCL and device.name.startswith(("basic", "cpu-minimal"))


def _may_add_device() -> bool:
    """The setting turns off every device that it does not name, and PoCL may also drive NVIDIA's GPUs."""
    if sys.platform != "linux" or _SETTING in os.environ:
        return False
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return True
    return False
