"""What inline launches need of PoCL and OpenCL does not offer. Each field is found by its value, and checked.

OpenCL can neither hide a device, nor say whether a queue is idle without waking its threads.
"""

import ctypes

import pyopencl as cl

_WORD_BYTES = 8
# Every struct starts with its dispatch table, a lock and counters, in fewer words than this.
_HEADER_WORDS = 24
# In `struct _cl_command_queue`, from `context` to `command_count`.
_WORDS_TO_COUNT = 5
# `available` lies within this much of a device, which has more.
_SEARCHED_BYTES = 1024

_FALSE = ctypes.c_uint32(0)


def detach(device: cl.Device) -> cl.Device:
    """Makes PoCL's first device unavailable before any use, and gives a working copy that PoCL never lists.

    That device starts an allocation: its own, or in PoCL 5 and earlier that of all devices.
    """
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.malloc_usable_size.restype = ctypes.c_void_p, ctypes.c_size_t
    size = libc.malloc_usable_size(ctypes.c_void_p(device.int_ptr))
    copy = libc.malloc(ctypes.c_size_t(size))  # PoCL may use a device until the process ends.
    ctypes.memmove(copy, device.int_ptr, size)
    _make_unavailable(device)
    return cl.Device.from_int_ptr(copy)


def _make_unavailable(device: cl.Device) -> None:
    """`available` is a flag in PoCL 3, and points to one in later versions."""
    first = _find_words(device.int_ptr, device.type, device.vendor_id | device.max_compute_units << 32)
    if first is None:
        return
    for kind, off in ((ctypes.c_uint32, 0), (ctypes.c_uint64, ctypes.addressof(_FALSE))):
        for offset in range(first, _SEARCHED_BYTES, ctypes.sizeof(kind)):
            field = kind.from_address(device.int_ptr + offset)
            if (kept := field.value) == 1 or off:
                field.value = off
                if not _is_available(device):
                    return
                field.value = kept


def _is_available(device: cl.Device) -> bool:
    try:
        return bool(device.available)
    except cl.RuntimeError:  # PoCL 5 and 6 answer no question about a device that is not.
        return False


def count_of_unfinished(queue: cl.CommandQueue) -> ctypes.c_ulong | None:
    """The queue's own count of its commands, once a spare queue has shown where that lies."""
    context, device = queue.context, queue.device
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
    return (
        ctypes.c_ulong.from_address(queue.int_ptr + offset)
        if [*counts, count.value] == [0, 1, 2, 0]
        else None
    )


def _find_words(address: int, first: int, second: int) -> int | None:
    """The offset in a struct at which these two follow its header. Nothing past them is read."""
    words = (ctypes.c_uint64 * (_HEADER_WORDS + 1)).from_address(address)
    found = (i for i in range(_HEADER_WORDS) if words[i] == first and words[i + 1] == second)
    return next((index * _WORD_BYTES for index in found), None)
