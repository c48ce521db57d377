"""Memory that shows what a call failed to write, and what it wrote out of bounds."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray

from kernelgate.runtime.launcher import launcher_for

from .backends import Backend, OpenCl
from .workloads import WrongResultError

_POISON = b"\xff"  # A NaN in every float.
_BAND_BYTES = 1 << 16


class Banded(OpenCl):
    """Within `poisoned_pool`, each of its arrays and results is followed by a band of poison."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        super().__init__(queue)
        self._poison = _POISON
        self._bands: list[tuple[Any, int]] = []

    def put(self, values: NDArray[Any]) -> cla.Array:
        buffer = launcher_for(self.queue).allocate(values.nbytes, "an input")
        array = cla.Array(self.queue, values.shape, values.dtype, data=buffer)
        array.set(np.ascontiguousarray(values))
        return array

    def allocate(self, pool: Any, size: int) -> Any:
        launcher_for(self.queue).check_allocation(size + _BAND_BYTES, "an array with its guard band")
        buffer = _poisoned(self.queue, pool, size + _BAND_BYTES, self._poison)
        self._bands.append((buffer, size))
        return buffer

    def change_poison(self, poison: bytes) -> None:
        """Of its bands, and of all that it allocates from now on."""
        self._poison = poison
        for buffer, size in self._bands:
            cl.enqueue_fill_buffer(self.queue, buffer, poison, size, _BAND_BYTES)

    def require_intact(self) -> None:
        band = np.empty(_BAND_BYTES, np.uint8)
        for buffer, size in self._bands:
            cl.enqueue_copy(self.queue, band, buffer, src_offset=size)
            if band.tobytes() != self._poison * _BAND_BYTES:
                raise WrongResultError("it writes past the end of an array")


class _PoisoningPool:
    def __init__(self, backend: OpenCl, pool: Any) -> None:
        self._backend, self._pool = backend, pool

    def allocate(self, size: int) -> Any:
        if isinstance(self._backend, Banded):
            return self._backend.allocate(self._pool, size)
        return _poisoned(self._backend.queue, self._pool, size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)


@contextlib.contextmanager
def poisoned_pool(backend: Backend) -> Iterator[None]:
    """Results come from a pool, so a call that wrote nothing would pass on what the last one left there."""
    if not isinstance(backend, OpenCl):
        yield
        return
    launcher: Any = launcher_for(backend.queue)
    pool, launcher.pool = launcher.pool, _PoisoningPool(backend, launcher.pool)
    try:
        yield
    finally:
        launcher.pool = pool


def _poisoned(queue: cl.CommandQueue, pool: Any, size: int, poison: bytes = _POISON) -> Any:
    buffer = pool.allocate(size)
    if size:
        cl.enqueue_fill_buffer(queue, buffer, poison, 0, size)
    return buffer
