"""Where a call runs: how to put data there, wait for the call, and read the device's own clock."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray

from kernelgate import runtime

Call = Callable[[], Any]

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

    def spoil(self, values: Any) -> None:
        """Overwrites an array."""
        ...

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

    def spoil(self, values: Any) -> None:
        if isinstance(values, np.ndarray) and (values.flags.writeable or values.flags.owndata):
            values.setflags(write=True)
            values.fill(0)

    def device_seconds(self, call: Call) -> float:
        raise NotImplementedError("it runs on the host, which has no device events")


class OpenCl:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue = queue
        self.is_cpu = bool(queue.device.type & cl.device_type.CPU)

    def put(self, values: NDArray[Any]) -> cla.Array:
        if values.nbytes > self.queue.device.max_mem_alloc_size:
            raise NotImplementedError(f"an input of {values.nbytes} bytes is too large for the device")
        return cla.to_device(self.queue, values)

    def get(self, values: cla.Array) -> NDArray[Any]:
        return values.get()

    def finish(self) -> None:
        self.queue.finish()

    def spoil(self, values: cla.Array) -> None:
        cl.enqueue_fill_buffer(self.queue, values.base_data, b"\xff", values.offset, values.nbytes).wait()  # type: ignore[arg-type]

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
