"""CuPy, on the library's GPU."""

import functools
import importlib
import importlib.util
from typing import Any

from numpy.typing import NDArray

from ..support.backends import Call, opencl

# About a millisecond, as for OpenCL.
_HOLD_SOURCE = (
    'extern "C" __global__ void hold() { for (long long end = clock64() + 2000000; clock64() < end;); }'
)


class CuPy:
    def __init__(self, cupy: Any) -> None:
        self._cupy, self.put = cupy, cupy.array
        self.finish = cupy.cuda.Device().synchronize
        self._hold = cupy.RawKernel(_HOLD_SOURCE, "hold")

    def get(self, values: Any) -> NDArray[Any]:
        return self._cupy.asnumpy(values)  # type: ignore[no-any-return]

    def spoil(self, values: Any) -> None:
        values.fill(0)

    def device_seconds(self, call: Call) -> float:
        start, end = self._cupy.cuda.Event(), self._cupy.cuda.Event()
        self._hold((1,), (1,), ())
        start.record()
        call()
        end.record()
        self.finish()
        return float(self._cupy.cuda.get_elapsed_time(start, end)) * 1e-3


def backend(*, profiled: bool) -> CuPy:
    return _backend()


@functools.cache
def _backend() -> CuPy:
    name = opencl(profiled=False).queue.device.name
    if opencl(profiled=False).is_cpu:
        raise NotImplementedError(f"CuPy cannot use {name}")
    if importlib.util.find_spec("cupy") is None:
        raise NotImplementedError("CuPy is not installed")
    cuda = (cupy := importlib.import_module("cupy")).cuda
    names = [
        cuda.runtime.getDeviceProperties(at)["name"].decode() for at in range(cuda.runtime.getDeviceCount())
    ]
    if name not in names:
        raise NotImplementedError(f"CuPy cannot use {name}")
    cuda.Device(names.index(name)).use()
    return CuPy(cupy)
