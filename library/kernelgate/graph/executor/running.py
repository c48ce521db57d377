"""The public executor: rewrite and compile once, plan once for each set of sizes, launch."""

import contextlib
import functools
import operator
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from kernelgate.graph.executor.compiling import compile_ahead, may_run_inline
from kernelgate.graph.executor.lowering import Enqueue, Lowering, Orders, constants_of, packed_biases
from kernelgate.graph.executor.slots import Slots, assign_slots
from kernelgate.graph.graphs import Graph, require_graph, require_names
from kernelgate.graph.nodes import GraphError, Node
from kernelgate.graph.pipelines import PIPELINE
from kernelgate.graph.rewriting import Pass
from kernelgate.kernels.broadcasting import View
from kernelgate.kernels.elements import dtype_name, dtype_named
from kernelgate.kernels.gemm.running import pack_bias
from kernelgate.runtime import arrays, record_launches
from kernelgate.runtime.launcher import Launcher, Waited, launcher_for

_PLANS_KEPT = 256


class _Plan(NamedTuple):
    steps: Sequence[tuple[Node, Enqueue, Callable[[list[Any]], tuple[Any, ...]]]]
    """With what picks its storages out of them all. Each has an operand and a result."""
    storages: int
    slots: Slots
    outputs: list[tuple[str, int, arrays.DenseLayout]]


class Executor:
    """Runs `graph` on `queue`, after the passes of the pipeline `variant`, or after `passes` in their place.

    It compiles here all that any size can need. It keeps its buffers, which grow to the largest call's needs.
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        graph: Graph,
        *,
        variant: str = "auto",
        passes: Sequence[Callable[[Graph], Graph]] | None = None,
    ) -> None:
        self._launcher = launcher = launcher_for(queue)
        require_graph(graph)
        pipeline = PIPELINE.plan(variant, graph, launcher.traits)
        self._graph = graph = _rewritten(graph, pipeline.passes if passes is None else passes, launcher)
        orders: Orders = {}
        lower = functools.partial(
            Lowering, graph, launcher=launcher, reduce_variant=pipeline.reduce_variant, orders=orders
        )
        compile_ahead(launcher, graph, lower, pipeline.reduce_variant)
        self._plan = functools.lru_cache(_PLANS_KEPT)(functools.partial(_plan, graph, lower))
        biases = packed_biases(graph)
        self._constants = [_upload(node, node in biases, launcher) for node in constants_of(graph)]
        self._names = dict(graph.inputs).keys()
        self._labels = [f"input {name!r}" for name in graph.inputs]
        self._buffers: list[cl.Buffer] = []
        # The queue is in order, so calls can share the buffers if their launches do not interleave.
        self._lock = threading.Lock()
        self._placing = contextlib.nullcontext if may_run_inline(graph) else launcher.never_inline

    @property
    def graph(self) -> Graph:
        """As it runs, after the passes."""
        return self._graph

    @property
    def held_bytes(self) -> int:
        """Of the buffers that it keeps for the results between inputs and outputs."""
        return sum(buffer.size for buffer in self._buffers)

    def __call__(
        self, inputs: Mapping[str, Array], *, wait_for: Sequence[cl.Event] | None = None
    ) -> dict[str, Array]:
        """The outputs by name, as new C-ordered arrays. The inputs may be any views."""
        return self._run(inputs, wait_for, None)

    def profile(self, inputs: Mapping[str, Array]) -> dict[Node, float]:
        """Runs once, and gives the device's seconds for each node of `graph` that launched anything."""
        queue = self._launcher.queue
        if not queue.properties & cl.command_queue_properties.PROFILING_ENABLE:
            raise ValueError("profile needs a queue that was made with PROFILING_ENABLE")
        launched: dict[Node, list[cl.Event]] = {}
        self._run(inputs, None, launched)
        queue.finish()
        return {
            node: 1e-9 * sum(event.profile.end - event.profile.start for event in events)
            for node, events in launched.items()
        }

    def _run(
        self,
        inputs: Mapping[str, Array],
        wait_for: Sequence[cl.Event] | None,
        launched: dict[Node, list[cl.Event]] | None,
    ) -> dict[str, Array]:
        launcher = self._launcher
        if type(inputs) is not dict or inputs.keys() != self._names:
            require_names(self._graph, inputs)
        given = list(map(inputs.__getitem__, self._names))
        buffers, starts, described = arrays.gather(given, self._labels, launcher)
        plan = self._plan(described)
        waited = arrays.dependencies(wait_for, given)
        buffers += self._constants
        buffers += [None] * (plan.storages - len(buffers))
        starts += [0] * (plan.storages - len(starts))
        for _, storage, layout in plan.outputs:
            buffers[storage] = launcher.allocate(layout.bytes, "the result") if layout.size else None
        event = None
        pending: Waited = waited
        with self._lock, self._placing():
            if plan.slots.sizes:
                self._grow(plan.slots.sizes)
                for storage, slot in plan.slots.of_storage.items():
                    buffers[storage] = self._buffers[slot]
            for node, enqueue, pick in plan.steps:
                if launched is None:
                    event = enqueue(pick(buffers), pick(starts), pending)
                else:
                    with record_launches(launcher.queue) as events:
                        event = enqueue(pick(buffers), pick(starts), pending)
                    launched.setdefault(node, []).extend(events)
                pending = None
        event = event or cl.enqueue_marker(launcher.queue, wait_for=waited)
        return {
            name: arrays.new_result(launcher, layout, buffers[storage], event)
            for name, storage, layout in plan.outputs
        }

    def _grow(self, sizes: Sequence[int]) -> None:
        for slot, size in enumerate(sizes):
            if slot == len(self._buffers) or self._buffers[slot].size < size:
                self._buffers[slot : slot + 1] = [
                    cl.Buffer(self._launcher.context, cl.mem_flags.READ_WRITE, size)
                ]


def _rewritten(graph: Graph, passes: Sequence[Callable[[Graph], Graph]], launcher: Launcher) -> Graph:
    if not isinstance(passes, list | tuple):
        raise TypeError(f"passes must be a list, not {type(passes).__name__}")
    for index, each in enumerate(passes):
        if isinstance(each, type) or not callable(each):
            raise TypeError(f"passes[{index}] must be a pass, such as FuseLinear(), not {each!r}")
        graph = (each.for_device(launcher.traits) if isinstance(each, Pass) else each)(graph)
        if not isinstance(graph, Graph):
            raise TypeError(f"passes[{index}] must return a Graph, not {type(graph).__name__}")
    return graph


def _plan(
    graph: Graph, lower: Callable[[Mapping[str, View]], Lowering], described: arrays.Described
) -> _Plan:
    given = {}
    for (name, node), (shape, strides, dtype) in zip(graph.inputs.items(), described, strict=True):
        if dtype_name(dtype) != node.dtype:
            raise GraphError(f"input {name!r} must have dtype {node.dtype}, not {dtype}")
        given[name] = View(tuple(map(int, shape)), arrays.element_strides(strides, dtype, f"input {name!r}"))
    lowered = lower(given)
    outputs = [
        (name, value.storage, arrays.dense_layout(value.view.shape, dtype_named(graph.outputs[name].dtype)))
        for name, value in lowered.outputs.items()
    ]
    steps = [(step.node, step.enqueue, operator.itemgetter(*step.storages)) for step in lowered.steps]
    return _Plan(steps, len(lowered.storage_bytes), assign_slots(lowered), outputs)


def _upload(node: Node, is_bias: bool, launcher: Launcher) -> cl.Buffer | None:
    values = node.attributes["value"].ravel()
    values = pack_bias(values) if is_bias else values
    launcher.check_allocation(values.nbytes, repr(node))
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(launcher.context, flags, hostbuf=values.view(np.uint8)) if values.size else None
