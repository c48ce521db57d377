"""The public multilayer perceptron: pack once, plan once for each batch, launch."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from kernelgate.kernels.brgemm.launches import ACTIVATIONS
from kernelgate.kernels.brgemm.packing import pack, packed_bytes
from kernelgate.kernels.elements import FLOAT32, require_dtype
from kernelgate.kernels.mlp.variants import MLP, Network, Plan
from kernelgate.planning import DeviceTraits
from kernelgate.runtime import arrays
from kernelgate.runtime.launcher import launcher_for

Floats = NDArray[np.float32]

_PLANS_KEPT = 1024


class Mlp:
    """Layers of `activation(x @ weights[i] + biases[i])` in float32.

    The weights, each [in, out], are packed and copied to the device here. A bias, or all, may be None.
    `variant` is the default for calls.
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        weights: Sequence[Floats],
        biases: Sequence[Floats | None] | None,
        activation: str | None = "relu",
        *,
        variant: str = "auto",
    ) -> None:
        self._launcher = launcher = launcher_for(queue)
        self._activation = "none" if activation is None else activation
        if self._activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}")
        MLP.check(variant)
        self._variant = variant
        self._widths = _checked_widths(weights)
        biases = _checked_biases(biases, self._widths)
        self._biased = tuple(bias is not None for bias in biases)
        for index, (k, n) in enumerate(layer.shape for layer in weights):
            launcher.check_allocation(packed_bytes(k, n, launcher.traits), f"weights[{index}]")
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        self._packed = [
            cl.Buffer(launcher.context, flags, hostbuf=pack(layer, bias, launcher.traits))
            for layer, bias in zip(weights, biases, strict=True)
        ]

    def __call__(
        self,
        x: Array,
        *,
        out: Array | None = None,
        variant: str | None = None,
        wait_for: Sequence[cl.Event] | None = None,
    ) -> Array:
        """Runs the layers on `x` of shape [..., in], on the queue that the weights were given."""
        launcher = self._launcher
        offset = arrays.element_offset(x, "x", launcher)
        require_dtype(x.dtype, ("float32",), "x")
        layout, layers = _plan(
            x.shape, x.strides, self._widths, self._biased, self._activation,
            self._variant if variant is None else variant, launcher.traits,
        )  # fmt: skip
        result = arrays.result_array(launcher, layout, out, x)
        waited = arrays.dependencies(wait_for, x, result)
        if not layers:
            arrays.mark_written(result, cl.enqueue_marker(launcher.queue, wait_for=waited), waited)
            return result

        for layer in layers:
            launcher.check_allocation(layer.output_bytes, "a hidden layer at this batch size")
        source, pending = (x.base_data, offset), waited
        for layer, packed in zip(layers, self._packed, strict=True):
            if layer is layers[-1]:
                target = (result.base_data, result.offset // FLOAT32.itemsize)
            else:
                target = (launcher.pool.allocate(layer.output_bytes), 0)
            for launch in layer.launches:
                event = launcher.launch(launch, (*source, packed, *target), pending)
                pending = []
            source = target
        arrays.mark_written(result, event, waited)
        return result


def _checked_widths(weights: Sequence[Floats]) -> tuple[int, ...]:
    if not isinstance(weights, Sequence):
        raise TypeError(f"weights must be a list of numpy arrays, not {type(weights).__name__}")
    if not weights:
        raise ValueError("weights must hold at least one layer")
    for index, layer in enumerate(weights):
        _require_floats(layer, f"weights[{index}]")
        if layer.ndim != 2 or layer.size == 0:
            raise ValueError(f"weights[{index}] must be a matrix [in, out] with elements, not {layer.shape}")
        if index and layer.shape[0] != weights[index - 1].shape[1]:
            raise ValueError(
                f"weights[{index}] takes {layer.shape[0]} inputs, "
                f"but weights[{index - 1}] gives {weights[index - 1].shape[1]}"
            )
    return (weights[0].shape[0], *(layer.shape[1] for layer in weights))


def _checked_biases(
    biases: Sequence[Floats | None] | None, widths: tuple[int, ...]
) -> Sequence[Floats | None]:
    if biases is None:
        return [None] * len(widths[1:])
    if not isinstance(biases, Sequence):
        raise TypeError(f"biases must be a list of numpy arrays, not {type(biases).__name__}")
    if len(biases) != len(widths[1:]):
        raise ValueError(f"biases has {len(biases)} entries, but weights has {len(widths[1:])}")
    for index, (bias, width) in enumerate(zip(biases, widths[1:], strict=True)):
        if bias is not None:
            _require_floats(bias, f"biases[{index}]")
            if bias.shape != (width,):
                raise ValueError(f"biases[{index}] must have shape ({width},), not {bias.shape}")
    return biases


def _require_floats(values: Floats, name: str) -> None:
    if not isinstance(values, np.ndarray):
        raise TypeError(f"{name} must be a numpy array, not {type(values).__name__}")
    require_dtype(values.dtype, ("float32",), name)


@functools.lru_cache(maxsize=_PLANS_KEPT)
def _plan(
    shape: tuple[int, ...],
    byte_strides: tuple[int, ...],
    widths: tuple[int, ...],
    biased: tuple[bool, ...],
    activation: str,
    variant: str,
    device: DeviceTraits,
) -> tuple[arrays.DenseLayout, Plan]:
    MLP.check(variant)
    shape = tuple(map(int, shape))
    if shape[-1:] != widths[:1]:
        raise ValueError(f"x must have shape [..., {widths[0]}], not {shape}")
    layout = arrays.dense_layout((*shape[:-1], widths[-1]), FLOAT32)
    if layout.size == 0:
        return layout, ()
    x_ld = _row_stride(shape, arrays.element_strides(byte_strides, FLOAT32, "x"))
    return layout, MLP.plan(variant, Network(math.prod(shape[:-1]), widths, x_ld, biased, activation), device)


def _row_stride(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    leading = [(size, stride) for size, stride in zip(shape[:-1], strides, strict=False) if size > 1]
    is_even = all(outer == size * stride for (_, outer), (size, stride) in itertools.pairwise(leading))
    if not is_even or (shape[-1] > 1 and strides[-1] != 1):
        raise ValueError(f"x must have contiguous, evenly spaced rows, not strides of {strides} elements")
    return leading[-1][1] if leading else 0
