"""Rules that choose how to run an operation. Nothing here needs OpenCL."""

from kernelgate.planning.decompose import preliminary_axes
from kernelgate.planning.traits import DeviceTraits
from kernelgate.planning.variants import Operation, UnsupportedError

__all__ = ["DeviceTraits", "Operation", "UnsupportedError", "preliminary_axes"]
