"""The memory that a call of the library takes."""

import tracemalloc

from kernelgate import runtime
from kernelgate.runtime.launcher import launcher_for

from .backends import Call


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
