"""Device choice, program building and launches."""

from kernelgate.runtime.devices import DeviceError, default_queue
from kernelgate.runtime.launcher import record_launches, release_memory

__all__ = ["DeviceError", "default_queue", "record_launches", "release_memory"]
