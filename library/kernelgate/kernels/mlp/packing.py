"""Lays constant weights out in the order that the kernels read them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelgate.kernels.elements import PACKET_BYTES, DType
from kernelgate.kernels.gemm.cpu_blocks import panel_width
from kernelgate.kernels.gemm.problem import Operand
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div, round_up


def packed_operand(k: int, n: int, dtype: DType, device: DeviceTraits) -> Operand:
    width = _width(n, dtype, device)
    return Operand(dtype, 1, width, panel=k * width if device.kind == "cpu" else None)


def packed_bytes(weights: NDArray[Any], device: DeviceTraits) -> int:
    k, n = weights.shape
    return int(k * round_up(n, _width(n, weights.dtype, device)) * weights.itemsize)


def pack(weights: NDArray[Any], device: DeviceTraits) -> NDArray[np.uint8]:
    """Cuts [k, n] weights into panels [panel, k, width], padded with zeros. A GPU has one panel."""
    (k, n), source = weights.shape, np.asarray(weights)
    width = _width(n, weights.dtype, device)
    packed = np.zeros((ceil_div(n, width), k, width), weights.dtype)
    whole, rest = divmod(n, width)
    packed[:whole] = source[:, : n - rest].reshape(k, whole, width).swapaxes(0, 1)
    packed[whole:, :, :rest] = source[:, n - rest :]
    return packed.view(np.uint8)


def _width(n: int, dtype: DType, device: DeviceTraits) -> int:
    return panel_width(dtype, device) if device.kind == "cpu" else round_up(n, PACKET_BYTES // dtype.itemsize)
