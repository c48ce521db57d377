"""Device choice, program building and launches."""

from kernelgate.runtime.devices import default_queue
from kernelgate.runtime.errors import DeviceError
from kernelgate.runtime.launcher import record_launches, release_memory

__all__ = ["DeviceError", "default_queue", "record_launches", "release_memory"]
