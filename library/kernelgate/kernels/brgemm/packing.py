"""Lays constant weights out in the order that the kernels read them."""

import numpy as np
from numpy.typing import NDArray

from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div

CPU_TILE_VECTORS = 3
"""Registers across a CPU tile. With 4 rows of 16 registers, or 8 of 32, the rest hold B and one A."""

GPU_PANEL_WIDTH = 32
"""Floats in one 128-byte line."""


def panel_width(device: DeviceTraits) -> int:
    return CPU_TILE_VECTORS * device.vector_floats if device.kind == "cpu" else GPU_PANEL_WIDTH


def packed_bytes(k: int, n: int, device: DeviceTraits) -> int:
    width = panel_width(device)
    return ceil_div(n, width) * (k + 1) * width * 4


def pack(
    weights: NDArray[np.float32], bias: NDArray[np.float32] | None, device: DeviceTraits
) -> NDArray[np.float32]:
    """Cuts [k, n] weights into panels [panel, k + 1, width], padded with zeros. Row k is the bias."""
    (k, n), width = weights.shape, panel_width(device)
    packed = np.zeros((ceil_div(n, width), k + 1, width), np.float32)
    whole, rest = divmod(n, width)
    for rows, source in (
        (slice(k), np.asarray(weights)),
        (slice(k, None), None if bias is None else bias[None]),
    ):
        if source is not None:
            packed[:whole, rows] = source[:, : n - rest].reshape(len(source), whole, width).swapaxes(0, 1)
            packed[whole:, rows, :rest] = source[:, n - rest :]
    return packed
