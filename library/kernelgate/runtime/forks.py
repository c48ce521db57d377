"""Refuses OpenCL in a process that was forked after a driver had started.

The driver's threads do not survive a fork, so the first command would wait for ever.
"""

import functools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyopencl as cl

from kernelgate.runtime.errors import DeviceError

_MESSAGE = (
    "this process was forked from one that had opened OpenCL: "
    "start it with multiprocessing's 'spawn' or 'forkserver' method"
)
_PROBE_SECONDS = 10
# In the flags of /proc/self/stat, which are its seventh field after the program's name.
_FORKED_WITHOUT_EXEC = 0x40

_is_open = _is_forked = is_dead = False


def refuse_if_dead() -> None:
    if is_dead:
        raise DeviceError(_MESSAGE)


def note_opening() -> None:
    """For before the first use of a driver."""
    global _is_open
    refuse_if_dead()
    _is_open = True


@contextmanager
def explaining_refusals() -> Iterator[None]:
    """NVIDIA's driver refuses a forked process, where PoCL waits."""
    try:
        yield
    except cl.Error as error:
        if _was_forked():
            raise DeviceError(_MESSAGE) from error
        raise


@functools.cache
def require_live_driver(device: cl.Device) -> None:
    """The parent may have opened OpenCL without this library, so a forked process tries one command."""
    global is_dead
    if not _was_forked():
        return
    with explaining_refusals():
        context = cl.Context([device])
        queue, buffer = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    event = cl.enqueue_fill_buffer(queue, buffer, np.uint32(0), 0, 4)  # type: ignore[arg-type]
    queue.flush()
    deadline = time.monotonic() + _PROBE_SECONDS
    while event.command_execution_status > cl.command_execution_status.COMPLETE:
        is_dead = time.monotonic() > deadline
        refuse_if_dead()
        time.sleep(0.001)


def _was_forked() -> bool:
    """Only Linux can tell of a fork that came before this module was imported."""
    with suppress(OSError):
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        return _is_forked or bool(flags & _FORKED_WITHOUT_EXEC)
    return _is_forked


def _after_fork() -> None:
    global _is_forked, is_dead
    _is_forked, is_dead = True, _is_open


os.register_at_fork(after_in_child=_after_fork)
