"""The public multilayer perceptron: pack once, dispatch once for each batch, look up and launch."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from kernelgate.kernels import hopper
from kernelgate.kernels.brgemm.cache import KernelCache, cache_for
from kernelgate.kernels.brgemm.variants import BRGEMM, lookup_for
from kernelgate.kernels.elements import PACKET_BYTES, DType, require_dtype
from kernelgate.kernels.gemm.running import enqueue, pack_bias
from kernelgate.kernels.mlp import gpu_chain, relay
from kernelgate.kernels.mlp.packing import pack, pack_joined, packed_bytes
from kernelgate.kernels.mlp.problem import MOST_LAYERS, Chain, Network
from kernelgate.kernels.mlp.variants import MLP
from kernelgate.planning.limits import ACTIVATIONS, SINGLES
from kernelgate.runtime import arrays
from kernelgate.runtime.launcher import Launcher, Waited, launcher_for

Floats = NDArray[Any]

_PLANS_KEPT = 1024


class _Layer(NamedTuple):
    kernels: tuple[tuple[int, bool], ...]
    """Each one's index in the cache, and whether it adds the bias."""
    output_bytes: int


class Mlp:
    """Layers of `activation(x @ weights[i] + biases[i])`, summed in float32.

    The weights, each [in, out], are packed and copied to the device here. A bias, or all, may be None.
    `variant` and `cache`, the way to look a layer's kernel up, are the defaults for calls.
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        weights: Sequence[Floats],
        biases: Sequence[Floats | None] | None,
        activation: str | None = "relu",
        *,
        variant: str = "auto",
        cache: str = "auto",
    ) -> None:
        self._launcher = launcher = launcher_for(queue)
        activation = "none" if activation is None else activation
        if activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}")
        MLP.check(variant)
        _check_cache(cache)
        self._variant, self._cache = variant, cache
        widths = _checked_widths(weights)
        self._dtype = weights[0].dtype
        biases = _checked_biases(biases, widths, self._dtype)
        for index, layer in enumerate(weights):
            launcher.check_allocation(packed_bytes(layer, launcher.traits), f"weights[{index}]")
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        self._packed = [
            cl.Buffer(launcher.context, flags, hostbuf=pack(layer, launcher.traits)) for layer in weights
        ]
        self._biases = [
            None if bias is None else cl.Buffer(launcher.context, flags, hostbuf=pack_bias(bias))
            for bias in biases
        ]
        # What the kernel of a single launch takes.
        self._all_layers: tuple[cl.Buffer | None, ...] = ()
        if launcher.traits.kind == "cpu":
            pairs = itertools.chain(*zip(self._packed, self._biases, strict=True))
            self._all_layers = (*pairs, *[None] * 2 * (MOST_LAYERS - len(weights)))
        elif any(form.may_pay(widths, self._dtype, launcher.traits) for form in (relay, gpu_chain)):
            self._all_layers = (cl.Buffer(launcher.context, flags, hostbuf=pack_joined(weights, biases)),)
        network = Network(0, widths, 0, self._dtype, tuple(bias is not None for bias in biases), activation)
        self._kernels = kernels = cache_for(launcher.context)
        self._dispatch = functools.lru_cache(_PLANS_KEPT)(
            functools.partial(_dispatch, launcher, kernels, network)
        )

    def __call__(
        self,
        x: Array,
        *,
        out: Array | None = None,
        variant: str | None = None,
        cache: str | None = None,
        wait_for: Sequence[cl.Event] | None = None,
    ) -> Array:
        """Runs the layers on `x` of shape [..., in], on the queue that the weights were given."""
        launcher = self._launcher
        offset = arrays.element_offset(x, "x", launcher)
        if x.dtype != self._dtype:
            raise TypeError(f"x has dtype {x.dtype}, but the weights have {self._dtype}")
        if variant is not None:
            MLP.check(variant)
        if cache is not None:
            _check_cache(cache)
        layout, rows, layers = self._dispatch(
            x.shape, x.strides, not x.offset % PACKET_BYTES, self._variant if variant is None else variant
        )
        result, result_start, waited = arrays.open_result(launcher, layout, out, (x,), wait_for)
        if not layers:
            return arrays.close_result(launcher, layout, out, result, None, waited)
        if isinstance(layers, Chain):
            launch, hidden_bytes, takes_tickets = layers
            arguments = [x.base_data, offset, result, result_start]
            if hidden_bytes:
                arguments.append(launcher.allocate(hidden_bytes, "the layers' outputs"))
            if takes_tickets:
                arguments.append(launcher.tickets)
            event = launcher.launch(launch, (*arguments, *self._all_layers), waited)
            return arrays.close_result(launcher, layout, out, result, event, waited)

        lookup = lookup_for(self._kernels, cache or self._cache, launcher.traits)
        source = x.base_data
        pending: Waited = waited
        for layer, packed, bias in zip(layers, self._packed, self._biases, strict=True):
            if layer is layers[-1]:
                target, target_offset = result, result_start
            else:
                target, target_offset = launcher.pool.allocate(layer.output_bytes), 0
            call = (offset, 0, target_offset, rows, 1)
            for index, adds_bias in layer.kernels:
                request, launches = lookup(index)
                buffers = source, packed, target, None, bias if adds_bias else None
                event = enqueue(launcher, launches, buffers, call, request.scalars, pending)
                pending = None
            source, offset = target, 0
        return arrays.close_result(launcher, layout, out, result, event, waited)


def _check_cache(cache: str) -> None:
    if isinstance(cache, str) and cache in hopper.VARIANTS:
        raise ValueError(f"cache names a way to look kernels up: pass variant={cache!r} to choose that form")
    BRGEMM.check(cache, "cache")


def _checked_widths(weights: Sequence[Floats]) -> tuple[int, ...]:
    if not isinstance(weights, Sequence):
        raise TypeError(f"weights must be a list of numpy arrays, not {type(weights).__name__}")
    if not weights:
        raise ValueError("weights must hold at least one layer")
    for index, layer in enumerate(weights):
        _require_floats(layer, f"weights[{index}]", SINGLES)
        if layer.dtype != weights[0].dtype:
            raise TypeError(
                f"weights[{index}] has dtype {layer.dtype}, but weights[0] has {weights[0].dtype}"
            )
        if layer.ndim != 2 or layer.size == 0:
            raise ValueError(f"weights[{index}] must be a matrix [in, out] with elements, not {layer.shape}")
        if index and layer.shape[0] != weights[index - 1].shape[1]:
            raise ValueError(
                f"weights[{index}] takes {layer.shape[0]} inputs, "
                f"but weights[{index - 1}] gives {weights[index - 1].shape[1]}"
            )
    return (weights[0].shape[0], *(layer.shape[1] for layer in weights))


def _checked_biases(
    biases: Sequence[Floats | None] | None, widths: tuple[int, ...], dtype: DType
) -> Sequence[Floats | None]:
    if biases is None:
        return [None] * len(widths[1:])
    if not isinstance(biases, Sequence):
        raise TypeError(f"biases must be a list of numpy arrays, not {type(biases).__name__}")
    if len(biases) != len(widths[1:]):
        raise ValueError(f"biases has {len(biases)} entries, but weights has {len(widths[1:])}")
    for index, (bias, width) in enumerate(zip(biases, widths[1:], strict=True)):
        if bias is not None:
            _require_floats(bias, f"biases[{index}]", tuple({str(dtype): None, "float32": None}))
            if bias.shape != (width,):
                raise ValueError(f"biases[{index}] must have shape ({width},), not {bias.shape}")
    return biases


def _require_floats(values: Floats, name: str, dtypes: tuple[str, ...]) -> None:
    if not isinstance(values, np.ndarray):
        raise TypeError(f"{name} must be a numpy array, not {type(values).__name__}")
    require_dtype(values.dtype, dtypes, name)


def _dispatch(
    launcher: Launcher,
    kernels: KernelCache,
    network: Network,
    shape: tuple[int, ...],
    byte_strides: tuple[int, ...],
    starts_on_packet: bool,
    variant: str,
) -> tuple[arrays.DenseLayout, int, tuple[_Layer, ...] | Chain]:
    """The result's layout, its rows, and the layers."""
    shape, widths, dtype = tuple(map(int, shape)), network.widths, network.dtype
    if shape[-1:] != widths[:1]:
        raise ValueError(f"x must have shape [..., {widths[0]}], not {shape}")
    layout, rows = arrays.dense_layout((*shape[:-1], widths[-1]), dtype), math.prod(shape[:-1])
    if rows == 0:
        return layout, rows, ()
    x_ld = _row_stride(shape, arrays.element_strides(byte_strides, dtype, "x"))
    plan = MLP.plan(
        variant, network._replace(batch=rows, x_ld=x_ld, starts_on_packet=starts_on_packet), launcher.traits
    )
    if isinstance(plan, Chain):
        return layout, rows, plan
    layers = []
    for steps in plan:
        output_bytes = rows * steps[0].request.product.c_ld * dtype.itemsize
        launcher.check_allocation(output_bytes, "a layer's output at this batch size")
        layers.append(
            _Layer(tuple((kernels.dispatch(step.request), step.adds_bias) for step in steps), output_bytes)
        )
    return layout, rows, tuple(layers)


def _row_stride(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    leading = [(size, stride) for size, stride in zip(shape[:-1], strides, strict=False) if size > 1]
    is_even = all(outer == size * stride for (_, outer), (size, stride) in itertools.pairwise(leading))
    if not is_even or (shape[-1] > 1 and strides[-1] != 1):
        raise ValueError(f"x must have contiguous, evenly spaced rows, not strides of {strides} elements")
    return leading[-1][1] if leading else 0
