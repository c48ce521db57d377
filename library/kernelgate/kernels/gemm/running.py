"""Puts a product's launches on the queue, with what changes from call to call."""

import functools
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernelgate.kernels.elements import DType, sum_dtype
from kernelgate.kernels.gemm.launches import Launches
from kernelgate.kernels.gemm.programs import Call, pack_call
from kernelgate.runtime.launcher import Launching, Waited
from kernelgate.runtime.ptx import HopperBuildError

BIAS_LOAD = 8
"""The most floats of a bias that a kernel reads at once, and so the multiple that it is padded to."""

# Past this much scratch for one operand, a call takes the form that needs no copy.
_MOST_COPY_BYTES = 1 << 30


def enqueue(
    launcher: Launching,
    launches: Launches,
    buffers: tuple[Any, Any, Any, Any, Any],
    call: Call,
    scalars: bytes,
    waited: Waited,
) -> cl.Event:
    """`buffers` are A, B, C, and the table and the bias or None."""
    steps, scratch_bytes, on_hopper = launches
    if on_hopper and not steps:
        return on_hopper.enqueue(launcher, buffers, call, scalars, waited, on_hopper.copy_sizes(call))
    if (
        on_hopper
        and launcher.builds_for_hopper
        and max(sizes := on_hopper.copy_sizes(call)) <= _MOST_COPY_BYTES
    ):
        try:
            return on_hopper.enqueue(launcher, buffers, call, scalars, waited, sizes)
        except HopperBuildError as error:
            launcher.give_up_hopper(error)
    scratch = launcher.allocate(scratch_bytes, "the partial sums") if scratch_bytes else None
    arguments = (*buffers, scratch, pack_call(*call), scalars)
    for step in steps:
        event = launcher.launch(step, arguments, waited, call[4])
        waited = None
    return event


@functools.lru_cache(maxsize=256)
def pack_scalars(alpha: float, beta: float, dtype: DType) -> bytes:
    return np.array([alpha, beta], sum_dtype(dtype)).tobytes()


def pack_bias(bias: NDArray[Any]) -> NDArray[np.float32]:
    return np.pad(np.asarray(bias, np.float32), (0, -len(bias) % BIAS_LOAD))
