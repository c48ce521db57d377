"""Puts a product's launches on the queue, with what changes from call to call."""

import functools
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernelgate.kernels.elements import DType, sum_dtype
from kernelgate.kernels.gemm.launches import Launches
from kernelgate.runtime.launcher import Launcher

BIAS_LOAD = 8
"""The most floats of a bias that a kernel reads at once, and so the multiple that it is padded to."""

pack_call = struct.Struct("5q").pack
"""Where A, B and C start, the rows of C to make, and the pairs of blocks to sum."""


def enqueue(
    launcher: Launcher,
    launches: Launches,
    buffers: tuple[Any, Any, Any, Any, Any],
    call: bytes,
    scalars: bytes,
    waited: Sequence[cl.Event] | None,
) -> cl.Event:
    """`buffers` are A, B, C, and the table and the bias or None."""
    steps, scratch_bytes = launches
    scratch = launcher.allocate(scratch_bytes, "the partial sums") if scratch_bytes else None
    arguments = (*buffers, scratch, call, scalars)
    for step in steps:
        event = launcher.launch(step, arguments, waited)
        waited = None
    return event


@functools.lru_cache(maxsize=256)
def pack_scalars(alpha: float, beta: float, dtype: DType) -> bytes:
    return np.array([alpha, beta], sum_dtype(dtype)).tobytes()


def pack_bias(bias: NDArray[Any]) -> NDArray[np.float32]:
    return np.pad(np.asarray(bias, np.float32), (0, -len(bias) % BIAS_LOAD))
