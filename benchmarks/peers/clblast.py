"""CLBlast's C API, with the tuning that it ships with."""

import ctypes
import functools

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from ..support.backends import Call, OpenCl, buffer_of, opencl


def backend(*, profiled: bool) -> OpenCl:
    _library()
    return opencl(profiled=profiled)


def saxpy_batched(
    queue: cl.CommandQueue,
    n: int,
    x: Array,
    y: Array,
    alphas: NDArray[np.float32],
    x_offsets: NDArray[np.int64],
    y_offsets: NDArray[np.int64],
) -> Call:
    size, pointer = ctypes.c_size_t, ctypes.c_void_p
    routine = _library().CLBlastSaxpyBatched
    routine.argtypes = [size, pointer, pointer, pointer, size, pointer, pointer, size, size, pointer, pointer]
    queue_handle, event = pointer(queue.int_ptr), pointer()
    # data_as keeps each array alive for as long as its pointer.
    arguments = (
        n, alphas.ctypes.data_as(pointer), buffer_of(x).int_ptr, x_offsets.ctypes.data_as(pointer), 1,
        buffer_of(y).int_ptr, y_offsets.ctypes.data_as(pointer), 1, len(alphas),
        ctypes.byref(queue_handle), ctypes.byref(event),
    )  # fmt: skip

    def call() -> cl.Event:
        if status := routine(*arguments):
            raise RuntimeError(f"CLBlastSaxpyBatched returned {status}")
        return cl.Event.from_int_ptr(event.value or 0, retain=False)

    return call


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libclblast.so.1")
    except OSError as error:
        raise NotImplementedError("CLBlast is not installed (apt install libclblast1)") from error
