"""The public multilayer perceptron: pack once, and launch the layers on each batch."""

import itertools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from kernelgate.kernels import hopper
from kernelgate.kernels.brgemm.variants import BRGEMM
from kernelgate.kernels.elements import DType, require_dtype
from kernelgate.kernels.gemm.running import pack_bias
from kernelgate.kernels.mlp import gpu_chain, relay
from kernelgate.kernels.mlp.layers import Layers
from kernelgate.kernels.mlp.packing import pack, pack_joined, packed_bytes
from kernelgate.kernels.mlp.problem import MOST_LAYERS, Network
from kernelgate.kernels.mlp.variants import MLP
from kernelgate.planning.limits import ACTIVATIONS, SINGLES
from kernelgate.runtime.calls import Prepared, run_call
from kernelgate.runtime.known_calls import KnownCalls
from kernelgate.runtime.launcher import Launcher, launcher_for

Floats = NDArray[Any]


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
        dtype = weights[0].dtype
        biases = _checked_biases(biases, widths, dtype)
        for index, layer in enumerate(weights):
            launcher.check_allocation(packed_bytes(layer, launcher.traits), f"weights[{index}]")
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        self._packed = [
            cl.Buffer(launcher.context, flags, hostbuf=pack(layer, launcher.traits)) for layer in weights
        ]
        biases_on_device = [
            None if bias is None else cl.Buffer(launcher.context, flags, hostbuf=pack_bias(bias))
            for bias in biases
        ]
        # What the kernel of a single launch takes.
        all_layers: tuple[cl.Buffer | None, ...] = ()
        if launcher.traits.kind == "cpu":
            pairs = itertools.chain(*zip(self._packed, biases_on_device, strict=True))
            all_layers = (*pairs, *[None] * 2 * (MOST_LAYERS - len(weights)))
        elif any(form.may_pay(widths, dtype, launcher.traits) for form in (relay, gpu_chain)):
            all_layers = (cl.Buffer(launcher.context, flags, hostbuf=pack_joined(weights, biases)),)
        network = Network(0, widths, 0, dtype, tuple(bias is not None for bias in biases), activation)
        self._layers = Layers(launcher, network, self._packed, biases_on_device, all_layers)
        self._thread = _ThreadState()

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
        variant = self._variant if variant is None else variant
        settings = self._layers, variant, self._cache if cache is None else cache
        known_calls = self._thread.known_calls
        return run_call(self._launcher, _prepare, (x,), out, settings, wait_for, (), known_calls)[0]


class _ThreadState(threading.local):
    """A network's calls hold its weights, so the queue must not keep them."""

    def __init__(self) -> None:
        self.known_calls = KnownCalls()


def _prepare(
    launcher: Launcher,
    sources: tuple[Array],
    out: Array | None,
    layers: Layers,
    variant: str,
    cache: str,
) -> Prepared:
    MLP.check(variant)
    _check_cache(cache)
    return layers.prepare(*sources, out, variant, cache)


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
