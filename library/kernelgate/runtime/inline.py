"""Gives a PoCL queue a second one, which runs a kernel on the calling thread.

PoCL's usual device wakes its threads for each launch, and then wakes the caller. Its `basic` device wakes
nobody, and in one context the two share their buffers. A launch keeps its place among the first queue's
commands if that queue has none unfinished.

OpenCL can neither leave a device out of a list, nor ask whether a queue is idle without waking its threads.
So both go through PoCL's own structs, whose fields are found by their values.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from typing import NamedTuple

import pyopencl as cl

from kernelgate.runtime.embedded import POCL

_SETTING = "POCL_DEVICES"

# Every struct starts with a lock and counters, of fewer words than this.
_HEADER_WORDS = 24
_WORD_BYTES = 8
# In `struct _cl_command_queue`, from `context` to `command_count`.
_WORDS_TO_COUNT = 5
# The CPU kernels keep up to half a megabyte of private arrays, which lie on the running thread's stack.
_LEAST_STACK_BYTES = 2 << 20

_inline_devices: dict[cl.Platform, cl.Device] = {}
_has_listed = False
_listing_lock = threading.Lock()


class InlineQueue(NamedTuple):
    """A queue on PoCL's `basic` device, and what shows whether another queue is idle."""

    queue: cl.CommandQueue
    unfinished: ctypes.c_ulong
    """The other queue's own count of its commands. It is valid for as long as that queue exists."""


def list_with_inline_devices(list_devices: Callable[[], list[cl.Device]]) -> list[cl.Device]:
    """PoCL starts its devices when they are first listed. Those that this adds are left out of the list."""
    global _has_listed
    with _listing_lock:
        adds = not _has_listed and _may_add_device()
        if adds:
            os.environ[_SETTING] = "pthread basic"
        try:
            devices, _has_listed = list_devices(), True
        finally:
            if adds:
                del os.environ[_SETTING]  # Child processes start as they would have.
        for device in filter(_is_inline_device, devices):
            _inline_devices[device.platform] = device
            if adds:
                _unlist(device)
    return [device for device in devices if device.type]


def new_context(device: cl.Device) -> cl.Context:
    """It also holds the inline device that goes with this one, if there is any."""
    inline = _inline_devices.get(device.platform)
    return cl.Context([device, inline] if inline and _is_threaded_device(device) else [device])


def is_pocl_cpu(device: cl.Device) -> bool:
    """A device that was taken off the lists has no type, but a program may still get it as the default."""
    return _is_inline_device(device) or _is_threaded_device(device)


def inline_queue_for(queue: cl.CommandQueue) -> InlineQueue | None:
    """None unless the queue's context has both of PoCL's devices, and the queue's count can be read."""
    device = next(filter(_is_inline_device, queue.context.devices), None)
    if device is None or not _is_threaded_device(queue.device) or sys.platform != "linux":
        return None
    offset = _count_offset(queue.context, queue.device)
    if offset is None:
        return None
    inline = cl.CommandQueue(queue.context, device, queue.properties)
    return InlineQueue(inline, ctypes.c_ulong.from_address(queue.int_ptr + offset))


def has_stack_for_kernels() -> bool:
    """Of the calling thread."""
    libc, size = ctypes.CDLL(None), ctypes.c_size_t()
    attributes = (ctypes.c_uint64 * 16)()  # More than any `pthread_attr_t`.
    if libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes) == 0:
        libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
    return size.value >= _LEAST_STACK_BYTES


def _is_inline_device(device: cl.Device) -> bool:
    return device.platform.name == POCL and device.name.startswith(("basic", "cpu-minimal"))


def _is_threaded_device(device: cl.Device) -> bool:
    is_cpu = device.platform.name == POCL and device.name.startswith(("pthread", "cpu"))
    return is_cpu and not _is_inline_device(device)


def _may_add_device() -> bool:
    """The setting turns off every device that it does not name, and PoCL may also drive NVIDIA's GPUs."""
    if sys.platform != "linux" or _SETTING in os.environ:
        return False
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return True
    return False


def _unlist(device: cl.Device) -> None:
    """PoCL lists it first, so the program's own contexts would get one thread. It lists devices by type."""
    following = device.vendor_id | device.max_compute_units << 32
    if (offset := _find_words(device.int_ptr, device.type, following)) is not None:
        ctypes.c_uint64.from_address(device.int_ptr + offset).value = 0


def _count_offset(context: cl.Context, device: cl.Device) -> int | None:
    """Where a queue counts its unfinished commands, once a spare queue has shown that it does."""
    spare = cl.CommandQueue(context, device)
    if (offset := _find_words(spare.int_ptr, context.int_ptr, device.int_ptr)) is None:
        return None
    offset += _WORDS_TO_COUNT * _WORD_BYTES
    count, gate = ctypes.c_ulong.from_address(spare.int_ptr + offset), cl.UserEvent(context)
    counts = [count.value]
    for _ in range(2):
        cl.enqueue_marker(spare, wait_for=[gate])
        counts.append(count.value)
    gate.set_status(cl.command_execution_status.COMPLETE)
    spare.finish()
    return offset if [*counts, count.value] == [0, 1, 2, 0] else None


def _find_words(address: int, first: int, second: int) -> int | None:
    """The offset in a struct at which these two follow its header. Nothing past them is read."""
    words = (ctypes.c_uint64 * (_HEADER_WORDS + 1)).from_address(address)
    found = (i for i in range(_HEADER_WORDS) if words[i] == first and words[i + 1] == second)
    return next((index * _WORD_BYTES for index in found), None)
