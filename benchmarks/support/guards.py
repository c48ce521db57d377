"""Memory that shows what a call failed to write, and what it wrote out of bounds."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray

from kernelgate.runtime.launcher import launcher_for

from .backends import Backend, Call, OpenCl
from .workloads import WrongResultError

_POISON = b"\xff"  # A NaN in every float.
_BAND_BYTES = 1 << 16
# Random 16-bit words in this range make numbers near 1 in every float, so no sum rounds one of them away.
_NOISE_WORDS = 0x3F00, 0x4100


class Banded(OpenCl):
    """Within `poisoned_pool`, each of its arrays and results lies between two bands of poison."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        super().__init__(queue)
        self._poison, self._rng, self._has_noise = _POISON, np.random.default_rng(1), False
        self._bands: dict[tuple[cl.Buffer, int], bytes] = {}
        """What each must hold, by its buffer and where in that it starts."""

    def put(self, values: NDArray[Any]) -> cla.Array:
        buffer = self.allocate(values.nbytes)
        array = cla.Array(self.queue, values.shape, values.dtype, data=buffer)
        array.set(np.ascontiguousarray(values))
        return array

    def allocate(self, size: int) -> cl.Buffer:
        """Not from the pool, which would hand the memory out again while a sub-buffer still uses it."""
        total = size + 2 * _BAND_BYTES
        launcher_for(self.queue).check_allocation(total, "an array with its guard bands")
        whole = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, total)
        cl.enqueue_fill_buffer(self.queue, whole, self._poison, 0, total)
        inner = whole.get_sub_region(_BAND_BYTES, size + _BAND_BYTES)
        for band in ((whole, 0), (inner, size)):
            self._bands[band] = self._poison * _BAND_BYTES
            if self._has_noise:
                self._fill(*band)
        return inner

    def change_poison(self, poison: bytes) -> None:
        """Of its bands, which must be intact, and of all that it allocates from now on."""
        self._poison = poison
        self._refill(has_noise=False)

    def require_in_bounds(self, call: Call) -> None:
        """Makes the call with other random numbers in each band.

        Among poison alone, a kernel that runs past all its arrays may write the very bytes that it read.
        """
        self._refill(has_noise=True)
        call()
        self._refill(has_noise=False)

    def require_intact(self) -> None:
        band = np.empty(_BAND_BYTES, np.uint8)
        for (buffer, start), content in self._bands.items():
            cl.enqueue_copy(self.queue, band, buffer, src_offset=start)
            if band.tobytes() != content:
                where = "past the end" if start else "before the start"
                raise WrongResultError(f"it writes {where} of an array")

    def _refill(self, *, has_noise: bool) -> None:
        self.require_intact()
        self._has_noise = has_noise
        for band in self._bands:
            self._fill(*band)

    def _fill(self, buffer: cl.Buffer, start: int) -> None:
        if self._has_noise:
            content = self._rng.integers(*_NOISE_WORDS, _BAND_BYTES // 2, np.uint16).tobytes()
            cl.enqueue_copy(self.queue, buffer, content, dst_offset=start)
        else:
            content = self._poison * _BAND_BYTES
            cl.enqueue_fill_buffer(self.queue, buffer, self._poison, start, _BAND_BYTES)
        self._bands[buffer, start] = content


class _PoisoningPool:
    def __init__(self, backend: OpenCl, pool: Any) -> None:
        self._backend, self._pool = backend, pool

    def allocate(self, size: int) -> Any:
        if isinstance(self._backend, Banded):
            return self._backend.allocate(size)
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


def _poisoned(queue: cl.CommandQueue, pool: Any, size: int) -> Any:
    buffer = pool.allocate(size)
    if size:
        cl.enqueue_fill_buffer(queue, buffer, _POISON, 0, size)
    return buffer
