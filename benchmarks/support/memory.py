"""The memory that a call takes, and whether a case has room."""

import os
import tracemalloc

from kernelgate import runtime
from kernelgate.runtime.launcher import launcher_for

from .backends import Call, OpenCl
from .cases import Case

# Of a case's data: generated as float32, widened to float64 for the reference, and copied for a peer.
_HOST_COPIES = 6


def peak_bytes(call: Call) -> int:
    """Python's and numpy's peak, plus every buffer that it takes from the default queue's emptied pool."""
    queue = runtime.default_queue()
    pool = launcher_for(queue).pool
    runtime.release_memory(queue)
    before = pool.managed_bytes
    tracemalloc.start()
    try:
        call()
        return int(tracemalloc.get_traced_memory()[1] + pool.managed_bytes - before)
    finally:
        tracemalloc.stop()


def require_room(backend: OpenCl, case: Case) -> None:
    """Before any input is made."""
    on_host = _HOST_COPIES * case.host_bytes + case.device_bytes * backend.is_cpu
    for place, needed, room in (
        ("device", case.device_bytes, backend.queue.device.global_mem_size),
        ("host", on_host, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")),
    ):
        if needed > room:
            raise NotImplementedError(
                f"too large for the {place}: it needs {needed / 1e9:,.1f} GB of {room / 1e9:,.1f} GB"
            )
