"""A pool of buffers that threads can share."""

import threading

import pyopencl as cl
from pyopencl.tools import ImmediateAllocator, MemoryPool, PooledBuffer

from kernelgate.runtime import forks


class Pool(MemoryPool):
    """pyopencl enqueues a migration of each new buffer, to learn at once whether it fits.

    NVIDIA's driver crashes if that meets another thread's wait on the same queue, so the pool has its own.
    """

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        queue = cl.CommandQueue(context, device)
        super().__init__(ImmediateAllocator(queue))
        self._queue, self._lock = queue, threading.RLock()  # A signal's handler may allocate too.

    def allocate(self, size: int) -> PooledBuffer:
        if forks.is_dead:
            forks.refuse_if_dead()
        with self._lock:
            managed = self.managed_bytes
            buffer = MemoryPool.allocate(self, size)
            if self.managed_bytes != managed:
                self._queue.finish()  # A late migration could discard what was written.
        return buffer

    __call__ = allocate

    def free_held(self) -> None:
        with self._lock:  # Or `allocate` could miss that the pool has grown.
            MemoryPool.free_held(self)
