"""Rough times on a CPU, which decide whether a launch is worth waking the runtime's threads for."""

from kernelgate.planning.traits import DeviceTraits

# Measured on a Zen 5. A slower core takes longer over both the waking and the work.
WAKING_MICROSECONDS = 35
_BYTES_A_MICROSECOND = 50_000
_VECTOR_FLOPS_A_MICROSECOND = 8_000

CACHED_BYTES = 32 << 20
"""The most that is taken to stay in the caches: the last level of a Zen core."""

STRIDED_BYTES = 64
"""What an element counts as when it is not read with its neighbours."""


def one_core_microseconds(device: DeviceTraits, moved_bytes: float, flops: float = 0) -> float:
    """The bytes are in a cache, and the operations are those of float32 in full vectors."""
    return moved_bytes / _BYTES_A_MICROSECOND + flops / (_VECTOR_FLOPS_A_MICROSECOND * device.vector_floats)


def brief_microseconds(device: DeviceTraits) -> float:
    """One core does this much work in the time that it takes to wake all, and have them share it."""
    cores = max(device.compute_units, 2)
    return WAKING_MICROSECONDS * cores / (cores - 1)
