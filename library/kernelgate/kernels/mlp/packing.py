"""Lays constant weights out in the order that the kernels read them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelgate.kernels.elements import FLOAT32, PACKET_BYTES, DType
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


def pack_joined(weights: Sequence[NDArray[Any]], biases: Sequence[NDArray[Any] | None]) -> NDArray[np.uint8]:
    """All layers in one array, for a GPU's single launch."""
    dtype = weights[0].dtype
    offsets = joined_offsets([len(weights[0]), *(layer.shape[1] for layer in weights)], dtype)
    parts = np.split(packed := np.zeros(offsets[-1], np.uint8), offsets[1:-1])
    for layer, bias, own_weights, own_bias in zip(weights, biases, parts[::2], parts[1::2], strict=True):
        k, n = layer.shape
        own_weights.view(dtype).reshape(k, -1)[:, :n] = layer
        own_bias.view(FLOAT32)[:n] = 0 if bias is None else bias
    return packed


def joined_offsets(widths: Sequence[int], dtype: DType) -> list[int]:
    """Where each layer's weights and then its bias start, and last where they all end."""
    sizes = (
        size
        for k, n in itertools.pairwise(widths)
        for size in (k * round_up(n * dtype.itemsize, PACKET_BYTES), 4 * n)
    )
    return [0, *itertools.accumulate(round_up(size, PACKET_BYTES) for size in sizes)]


def _width(n: int, dtype: DType, device: DeviceTraits) -> int:
    return panel_width(dtype, device) if device.kind == "cpu" else round_up(n, PACKET_BYTES // dtype.itemsize)
