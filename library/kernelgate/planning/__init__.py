"""Rules that choose how to run an operation. Nothing here needs OpenCL."""

from kernelgate.planning.parameters import tunable
from kernelgate.planning.schedule import idle_share
from kernelgate.planning.split import SPLIT_M, split_m
from kernelgate.planning.traits import DeviceTraits
from kernelgate.planning.variants import Operation, UnsupportedError

__all__ = [
    "SPLIT_M",
    "DeviceTraits",
    "Operation",
    "UnsupportedError",
    "idle_share",
    "split_m",
    "tunable",
]
