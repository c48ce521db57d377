"""Where a call runs: how to put data there, wait for the call, and read the device's own clock."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray

from kernelgate import runtime
from kernelgate.runtime.launcher import launcher_for

Call = Callable[[], Any]

# Of a case's data: generated as float32, widened to float64 for the reference, and copied for a peer.
_HOST_COPIES = 6

# About a millisecond of dependent arithmetic.
_HOLD_SOURCE = """kernel void hold(global float* value) {
    float x = *value;
    for (int i = 0; i < 400000; i++) x = x * 0.5f + 1;
    *value = x;
}"""


class Backend(Protocol):
    def put(self, values: NDArray[Any]) -> Any: ...

    def get(self, values: Any) -> NDArray[Any]: ...

    def finish(self) -> None: ...

    def device_seconds(self, call: Call) -> float:
        """From the start of the call's first kernel to the end of its last."""
        ...


class Host:
    """numpy and scipy."""

    def put(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.array(values)

    def get(self, values: Any) -> NDArray[Any]:
        return np.asarray(values)

    def finish(self) -> None:
        """These calls are done when they return."""

    def device_seconds(self, call: Call) -> float:
        raise NotImplementedError("it runs on the host, which has no device events")


class OpenCl:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue = queue
        self.is_cpu = bool(queue.device.type & cl.device_type.CPU)

    def require_room(self, held: int, data: int) -> None:
        """Before any input is made. `held` bytes lie on the device, and the case's own are `data`."""
        host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        on_host = _HOST_COPIES * data + held * self.is_cpu
        for place, needed, room in (
            ("device", held, self.queue.device.global_mem_size),
            ("host", on_host, host),
        ):
            if needed > room:
                raise NotImplementedError(
                    f"too large for the {place}: it needs {needed / 1e9:,.1f} GB of {room / 1e9:,.1f} GB"
                )

    def put(self, values: NDArray[Any]) -> cla.Array:
        if values.nbytes > self.queue.device.max_mem_alloc_size:
            raise NotImplementedError(f"an input of {values.nbytes} bytes is too large for the device")
        return cla.to_device(self.queue, values)

    def get(self, values: cla.Array) -> NDArray[Any]:
        return values.get()

    def finish(self) -> None:
        self.queue.finish()

    def device_seconds(self, call: Call) -> float:
        if not self.is_cpu:
            # Behind a busy kernel, all launches are queued before the first starts: the host drops out.
            kernel, value = self._hold
            kernel(self.queue, (1,), (1,), buffer_of(value))
        with runtime.record_launches(self.queue) as events:
            returned = call()
        self.queue.finish()
        if not (events or returned):
            raise NotImplementedError("it gives no event that covers all of its kernels")
        events = events or [returned]  # A call from outside the library returns its event.
        return (events[-1].profile.end - events[0].profile.start) * 1e-9

    @functools.cached_property
    def _hold(self) -> tuple[cl.Kernel, cla.Array]:
        program = cl.Program(self.queue.context, _HOLD_SOURCE).build()
        return cl.Kernel(program, "hold"), self.put(np.zeros(1, np.float32))


class _PoisoningPool:
    def __init__(self, pool: Any, queue: cl.CommandQueue) -> None:
        self._pool, self._queue = pool, queue

    def allocate(self, size: int) -> Any:
        buffer = self._pool.allocate(size)
        if size:
            cl.enqueue_fill_buffer(self._queue, buffer, b"\xff", 0, size)  # A NaN in every float.
        return buffer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)


@contextlib.contextmanager
def poisoned_pool(backend: Backend) -> Iterator[None]:
    """Results come from a pool, so a call that wrote nothing would pass on what the last one left there."""
    if not isinstance(backend, OpenCl):
        yield
        return
    launcher: Any = launcher_for(backend.queue)
    pool, launcher.pool = launcher.pool, _PoisoningPool(launcher.pool, backend.queue)
    try:
        yield
    finally:
        launcher.pool = pool


def buffer_of(array: cla.Array) -> cl.Buffer:
    assert isinstance(array.data, cl.Buffer)
    return array.data


def opencl(*, profiled: bool) -> OpenCl:
    """Profiling slows a GPU's launches, so host times are taken on a queue without it."""
    return _profiled() if profiled or _plain().is_cpu else _plain()


@functools.cache
def _plain() -> OpenCl:
    return OpenCl(runtime.default_queue())


@functools.cache
def _profiled() -> OpenCl:
    profiling = cl.command_queue_properties.PROFILING_ENABLE
    return OpenCl(cl.CommandQueue(_plain().queue.context, properties=profiling))
