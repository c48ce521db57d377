"""A network's packed layers, whose kernels are dispatched once for each batch size."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl
from pyopencl.array import Array

from kernelgate.kernels.brgemm.cache import KernelCache, cache_for
from kernelgate.kernels.brgemm.variants import lookup_for
from kernelgate.kernels.elements import PACKET_BYTES
from kernelgate.kernels.gemm.running import enqueue
from kernelgate.kernels.mlp.problem import Chain, Network
from kernelgate.kernels.mlp.variants import MLP
from kernelgate.runtime import arrays
from kernelgate.runtime.calls import Prepared
from kernelgate.runtime.launcher import Launcher, Launching, Waited

_PLANS_KEPT = 1024


class _Layer(NamedTuple):
    kernels: tuple[tuple[int, bool], ...]
    """Each one's index in the cache, and whether it adds the bias."""
    output_bytes: int


class Layers:
    """A network on the device. `joined` is what the kernel of a single launch takes."""

    def __init__(
        self,
        launcher: Launcher,
        network: Network,
        weights: Sequence[cl.Buffer],
        biases: Sequence[cl.Buffer | None],
        joined: Sequence[cl.Buffer | None],
    ) -> None:
        self._launcher, self._dtype = launcher, network.dtype
        self._weights, self._biases, self._joined = weights, biases, joined
        self._kernels = kernels = cache_for(launcher.context)
        self._dispatch = functools.lru_cache(_PLANS_KEPT)(
            functools.partial(_dispatch, launcher, kernels, network)
        )

    def prepare(self, x: Array, out: Array | None, variant: str, cache: str) -> Prepared:
        """With any `cache` but `auto`, each call looks its kernels up, so that lookups can be compared."""
        offset = arrays.element_offset(x, "x", self._launcher)
        if x.dtype != self._dtype:
            raise TypeError(f"x has dtype {x.dtype}, but the weights have {self._dtype}")
        layout, rows, layers = self._dispatch(x.shape, x.strides, not x.offset % PACKET_BYTES, variant)
        starts = offset, arrays.result_start(self._launcher, layout, out, (x,))
        if not layers:
            return Prepared(None, layout)
        if isinstance(layers, Chain):
            return Prepared(functools.partial(self._run_chain, layers, starts), layout)
        run = functools.partial(self._run_each, layers, starts, rows, cache)
        return Prepared(run, layout, may_replay=cache == "auto")

    def _run_chain(
        self,
        chain: Chain,
        starts: tuple[int, int],
        launcher: Launching,
        buffers: Sequence[Any],
        _: bytes,
        waited: Waited,
    ) -> cl.Event:
        arguments = [buffers[0], starts[0], buffers[1], starts[1]]
        if chain.hidden_bytes:
            arguments.append(launcher.allocate(chain.hidden_bytes, "the layers' outputs"))
        if chain.takes_tickets:
            arguments.append(launcher.tickets)
        return launcher.launch(chain.launch, (*arguments, *self._joined), waited)

    def _run_each(
        self,
        layers: tuple[_Layer, ...],
        starts: tuple[int, int],
        rows: int,
        cache: str,
        launcher: Launching,
        buffers: Sequence[Any],
        _: bytes,
        waited: Waited,
    ) -> cl.Event:
        lookup = lookup_for(self._kernels, cache, self._launcher.traits)
        source, offset = buffers[0], starts[0]
        for layer, packed, bias in zip(layers, self._weights, self._biases, strict=True):
            if layer is layers[-1]:
                target, target_offset = buffers[1], starts[1]
            else:
                target, target_offset = launcher.allocate(layer.output_bytes, "a layer's output"), 0
            call = (offset, 0, target_offset, rows, 1)
            for index, adds_bias in layer.kernels:
                request, launches = lookup(index)
                operands = source, packed, target, None, bias if adds_bias else None
                event = enqueue(launcher, launches, operands, call, request.scalars, waited)
                waited = None
            source, offset = target, 0
        return event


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
