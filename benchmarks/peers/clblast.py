"""CLBlast's C API, with the tuning that it ships with."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from ..support.backends import Call, OpenCl, buffer_of, opencl

_LAYOUTS = {"row": 101, "col": 102}
_TRANSPOSES = {False: 111, True: 112}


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
        n,
        alphas.ctypes.data_as(pointer),
        buffer_of(x).int_ptr,
        x_offsets.ctypes.data_as(pointer),
        1,
        buffer_of(y).int_ptr,
        y_offsets.ctypes.data_as(pointer),
        1,
        len(alphas),
        ctypes.byref(queue_handle),
        ctypes.byref(event),
    )

    return _caller(routine, arguments, event)


def sgemm_strided_batched(
    queue: cl.CommandQueue,
    sizes: tuple[int, int, int],
    count: int,
    operands: Sequence[tuple[Array, int, int, int]],
    *,
    alpha: float = 1,
    beta: float = 0,
    layout: str = "row",
    a_transposed: bool = False,
    b_transposed: bool = False,
) -> Call:
    """`sizes` are m, n and k. Each of the three operands has its offset, leading dimension and stride."""
    size, pointer, real = ctypes.c_size_t, ctypes.c_void_p, ctypes.c_float
    routine = _library().CLBlastSgemmStridedBatched
    matrix: list[Any] = [pointer, size, size, size]
    form: list[Any] = [ctypes.c_int] * 3 + [size] * 3
    routine.argtypes = [*form, real, *matrix, *matrix, real, *matrix, size, pointer, pointer]
    a, b, c = ((buffer_of(array).int_ptr, *placing) for array, *placing in operands)
    queue_handle, event = pointer(queue.int_ptr), pointer()
    arguments = (
        _LAYOUTS[layout],
        _TRANSPOSES[a_transposed],
        _TRANSPOSES[b_transposed],
        *sizes,
        alpha,
        *a,
        *b,
        beta,
        *c,
        count,
        ctypes.byref(queue_handle),
        ctypes.byref(event),
    )
    return _caller(routine, arguments, event)


def sgemm_batched(
    queue: cl.CommandQueue,
    sizes: tuple[int, int, int],
    scalars: tuple[NDArray[np.float32], NDArray[np.float32]],
    operands: Sequence[tuple[Array, NDArray[np.int64], int]],
    *,
    b_transposed: bool,
) -> Call:
    """Row-major. Each of the three operands has its offsets and its leading dimension."""
    size, pointer = ctypes.c_size_t, ctypes.c_void_p
    routine = _library().CLBlastSgemmBatched
    matrix: list[Any] = [pointer, pointer, size]
    form: list[Any] = [ctypes.c_int] * 3 + [size] * 3
    routine.argtypes = [*form, pointer, *matrix, *matrix, pointer, *matrix, size, pointer, pointer]
    a, b, c = ((buffer_of(array).int_ptr, at.ctypes.data_as(pointer), ld) for array, at, ld in operands)
    alphas, betas = (each.ctypes.data_as(pointer) for each in scalars)
    queue_handle, event = pointer(queue.int_ptr), pointer()
    arguments = (
        _LAYOUTS["row"],
        _TRANSPOSES[False],
        _TRANSPOSES[b_transposed],
        *sizes,
        alphas,
        *a,
        *b,
        betas,
        *c,
        len(scalars[0]),
        ctypes.byref(queue_handle),
        ctypes.byref(event),
    )
    return _caller(routine, arguments, event)


def _caller(routine: Any, arguments: tuple[Any, ...], event: ctypes.c_void_p) -> Call:
    def call() -> cl.Event:
        if status := routine(*arguments):
            raise RuntimeError(f"{routine.__name__} returned {status}")
        return cl.Event.from_int_ptr(event.value or 0, retain=False)

    return call


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libclblast.so.1")
    except OSError as error:
        raise NotImplementedError("CLBlast is not installed (apt install libclblast1)") from error
