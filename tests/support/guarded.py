"""Device arrays between guard zones, which show stray reads and writes."""

import zlib

import numpy as np
import pyopencl.array as cla

GUARD = 37  # Odd, so the array starts off every vector boundary.


def _poison(host):
    """For floats a signalling NaN, which arithmetic changes. Its payload tells one array's from another's."""
    if host.dtype.kind in "iub":
        return np.array([np.iinfo(host.dtype).max if host.dtype.kind != "b" else True], host.dtype)
    parts = 2 if host.dtype.kind == "c" else 1
    infinity = np.array([complex(np.inf, np.inf) if parts == 2 else np.inf], host.dtype)
    payload = 1 + zlib.crc32(host.flat[:64].tobytes()) % 63
    return (infinity.view(f"u{host.itemsize // parts}") + payload).view(host.dtype)


class Guarded:
    """A copy of `host` on the device. Its guards hold NaN, or the integer type's largest value."""

    def __init__(self, queue, host, guard=GUARD):
        self._before = np.repeat(_poison(host), host.size + 2 * guard)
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
