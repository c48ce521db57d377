"""Device arrays between guard zones, which show stray reads and writes."""

import itertools

import numpy as np
import pyopencl.array as cla

GUARD = 37  # Odd, so the array starts off every vector boundary.
_MARKS = itertools.cycle(range(7))


def _poison(dtype):
    """Arrays that are made in a row get different ones, so a copy from one's guards to another's shows."""
    mark = next(_MARKS)
    if dtype.kind in "iub":
        return np.array([True if dtype.kind == "b" else np.iinfo(dtype).max - mark], dtype)
    infinity = np.array([complex(np.inf, np.inf) if dtype.kind == "c" else np.inf], dtype)
    return (infinity.view(f"u{infinity.real.itemsize}") + 1 + mark).view(dtype)


class Guarded:
    """A copy of `host` on the device. Its guards hold a huge integer, or a NaN that arithmetic changes."""

    def __init__(self, queue, host, guard=GUARD):
        self._before = np.repeat(_poison(host.dtype), host.size + 2 * guard)
        self._inside = slice(guard, guard + host.size)
        self._before[self._inside] = host.ravel()
        self._whole = cla.to_device(queue, self._before)
        self.host = self._before[self._inside].reshape(host.shape)
        self.array = self.view(self.host)

    def view(self, host_view):
        """The device's counterpart of a numpy view of `self.host`."""
        offset = host_view.ctypes.data - self._before.ctypes.data if host_view.size else 0
        return cla.Array(
            self._whole.queue,
            host_view.shape,
            host_view.dtype,
            data=self._whole.base_data,
            offset=offset,
            strides=host_view.strides,
            events=self._whole.events,
        )

    def read(self):
        """The array's contents, once the guards are seen to be intact."""
        after = self._whole.get()
        for zone in (slice(self._inside.start), slice(self._inside.stop, None)):
            assert after[zone].tobytes() == self._before[zone].tobytes(), "a guard zone was overwritten"
        return after[self._inside].reshape(self.host.shape)

    def is_untouched(self):
        return self._whole.get().tobytes() == self._before.tobytes()
