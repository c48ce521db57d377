"""Memory that shows what a call failed to write, and what it wrote out of bounds."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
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
# An array is held for as long as its bands are watched, and a function may make any number of them.
_MOST_TEMPORARIES = 8

_Band = tuple[cl.Buffer, int]
"""Its buffer, and where in that it starts."""


class Banded(OpenCl):
    """Within `poisoned_pool`, each of its arrays and results lies between two bands of poison."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        super().__init__(queue)
        self._poison, self._rng = _POISON, np.random.default_rng(1)
        self._filling: Callable[[], bytes] = self._poisonous
        self._bands: dict[_Band, bytes] = {}
        """What each must hold."""
        self._temporaries: deque[list[_Band]] = deque()
        self._floats: dict[np.dtype[Any], None] = {}

    def put(self, values: NDArray[Any]) -> cla.Array:
        if (real := values.real.dtype).kind not in "iub":
            self._floats[real] = None
        buffer = self.allocate(values.nbytes)
        array = cla.Array(self.queue, values.shape, values.dtype, data=buffer, allocator=self._temporary)
        array.set(np.ascontiguousarray(values))
        return array

    def allocate(self, size: int) -> cl.Buffer:
        """Not from the pool, which would hand the memory out again while a sub-buffer still uses it."""
        total = size + 2 * _BAND_BYTES
        launcher_for(self.queue).check_allocation(total, "an array with its guard bands")
        whole = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, total)
        cl.enqueue_fill_buffer(self.queue, whole, self._poison, 0, total)
        inner = whole.get_sub_region(_BAND_BYTES, size + _BAND_BYTES)
        self._fill([(whole, 0), (inner, size)])
        return inner

    def change_poison(self, poison: bytes) -> None:
        """Of its bands, which must be intact, and of all that it allocates from now on."""
        self._poison = poison
        self._refill(self._poisonous)

    def require_in_bounds(self, call: Call) -> None:
        """A kernel that runs past its arrays may write the very poison that it read, so this uses others.

        Random numbers show a copy from one band to another. Signalling NaNs show even an added 0.
        """
        nans: list[Callable[[], bytes]] = [partial(_signalling_nans, each) for each in self._floats]
        for filling in (self._noisy, *nans):
            self._refill(filling)
            call()
        self._refill(self._poisonous)

    def require_intact(self) -> None:
        band = np.empty(_BAND_BYTES, np.uint8)
        for (buffer, start), content in self._bands.items():
            cl.enqueue_copy(self.queue, band, buffer, src_offset=start)
            if band.tobytes() != content:
                where = "past the end" if start else "before the start"
                raise WrongResultError(f"it writes {where} of an array")

    def _temporary(self, size: int) -> cl.Buffer:
        """For an array that a function derives from an input, as by `empty_like` or arithmetic."""
        if len(self._temporaries) == _MOST_TEMPORARIES:
            self.require_intact()
            for band in self._temporaries.popleft():
                del self._bands[band]
        buffer = self.allocate(size)
        self._temporaries.append(list(self._bands)[-2:])
        return buffer

    def _refill(self, filling: Callable[[], bytes]) -> None:
        self.require_intact()
        self._filling = filling
        self._fill(list(self._bands))

    def _fill(self, bands: Iterable[_Band]) -> None:
        for buffer, start in bands:
            self._bands[buffer, start] = content = self._filling()
            cl.enqueue_copy(self.queue, buffer, content, dst_offset=start)

    def _poisonous(self) -> bytes:
        return self._poison * _BAND_BYTES

    def _noisy(self) -> bytes:
        return self._rng.integers(*_NOISE_WORDS, _BAND_BYTES // 2, np.uint16).tobytes()


def _signalling_nans(dtype: np.dtype[Any]) -> bytes:
    infinities = np.full(_BAND_BYTES // dtype.itemsize, np.inf, dtype)
    return bytes(infinities.view(f"u{dtype.itemsize}") + 1)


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
