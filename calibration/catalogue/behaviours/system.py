"""A threaded BLAS, files, and an OpenCL device's queue."""

import itertools
import tempfile

from . import Call

_KERNEL = """kernel void walk(global uint *x, uint steps) {
    uint value = x[0];
    for (uint i = 0; i < steps; i++) value = (value ^ value >> 7) * 2654435761u + i;
    x[0] = value;
}"""


def _product(depth: int) -> Call:
    import numpy as np

    a, out = np.ones((384, depth), np.float32), np.empty((384, 384), np.float32)
    b = a.T.copy()
    return lambda: np.matmul(a, b, out=out)


def blas(changed: bool) -> Call:
    """Nothing changes in a threaded BLAS product"""
    return _product(384)


def blas_deeper(changed: bool) -> Call:
    """Doubles the depth of a threaded BLAS product"""
    return _product(768 if changed else 384)


def unbuffered(changed: bool) -> Call:
    """Writes a file's records with no buffer"""
    file = tempfile.TemporaryFile(buffering=0 if changed else 1 << 16)  # noqa: SIM115 - open for all calls

    def call() -> None:
        for _ in range(100):
            file.write(b"a record\n" * 4)
        if file.tell() > 1 << 20:
            file.seek(0)

    return call


def rotates(changed: bool) -> Call:
    """Reads its file back whenever that reaches 1 MiB"""
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - open for all calls

    def call() -> None:
        file.write(b"a record\n" * 400)
        if file.tell() > 1 << 20:
            file.seek(0)
            if changed:
                file.read().count(b"record")
                file.seek(0)

    return call


def _enqueueing(steps: int, depth: int) -> Call:
    import numpy as np
    import pyopencl as cl

    queue = cl.CommandQueue(context := cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    walk = cl.Program(context, _KERNEL).build().walk
    state, calls = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4), itertools.count(1)

    def call() -> None:
        walk(queue, (1,), (1,), state, np.uint32(steps))
        if next(calls) % depth == 0:
            queue.finish()

    return call


def device_call(changed: bool) -> Call:
    """Waits for a kernel that is twice as long"""
    return _enqueueing(400_000 if changed else 200_000, 1)


def device_queue(changed: bool) -> Call:
    """Enqueues a kernel that is twice as long, and waits on one call in 16"""
    return _enqueueing(400_000 if changed else 200_000, 16)
