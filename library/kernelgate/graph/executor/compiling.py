"""Builds, before the first call, all that a graph can need at any size."""

import math
from collections.abc import Callable, Mapping

import pyopencl as cl

from kernelgate.graph import shapes
from kernelgate.graph.executor import views
from kernelgate.graph.executor.lowering import Lowering
from kernelgate.graph.graphs import Graph
from kernelgate.kernels.broadcasting import View
from kernelgate.kernels.elements import dtype_named
from kernelgate.kernels.elementwise import launches as elementwise
from kernelgate.kernels.reduction import call as reduction
from kernelgate.kernels.reduction.problem import Reduction
from kernelgate.kernels.reduction.variants import REDUCE
from kernelgate.runtime.launcher import Launcher

# At a size above 1, no axis drops out.
_TRIAL_SIZE = 2
# One core maps this many in about the time that waking the others takes.
_MOST_INLINE_VALUES = 1 << 16
# Long enough to be reduced in two passes. The elements are broadcast, so they need no memory.
_LONG = 1 << 18
_ROWS, _COLUMNS = View((_LONG,), (0,)), View((_LONG, 2), (0, 1))


def may_run_inline(graph: Graph) -> bool:
    """That takes a second set of programs, so only a graph that is small at every call does."""
    return all(
        all(isinstance(dim, int) for dim in node.shape)
        and math.prod(map(int, node.shape)) <= _MOST_INLINE_VALUES
        for node in graph.nodes
    )


def compile_ahead(
    launcher: Launcher, graph: Graph, lower: Callable[[Mapping[str, View]], Lowering], reduce_variant: str
) -> None:
    sizes = {dim: _TRIAL_SIZE for node in graph.inputs.values() for dim in node.shape if isinstance(dim, str)}
    trial = lower(
        {name: views.dense(shapes.resolve(node.shape, sizes)) for name, node in graph.inputs.items()}
    )
    microseconds = 0 if may_run_inline(graph) else math.inf
    for step in trial.steps:
        for kernel in step.kernels():
            launcher.build_ahead(kernel, microseconds)
    if sizes:
        with launcher.never_inline():
            _rehearse(launcher, graph, reduce_variant)


def _rehearse(launcher: Launcher, graph: Graph, reduce_variant: str) -> None:
    """Launches the kernels that only some sizes use, since PoCL finishes compiling at the first launch."""
    flags, device = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, launcher.traits
    buffers = [cl.Buffer(launcher.context, flags, hostbuf=bytes(8)) for _ in range(2)]
    may_copy = [node for node in graph.nodes if node.op == "reshape"]
    may_copy += [node for node in graph.outputs.values() if node.op in ("transpose", "softmax")]
    for dtype in {node.dtype for node in may_copy}:
        copy = elementwise.Rows(elementwise.COPY, (views.dense(()),), (), dtype_named(dtype))
        elementwise.enqueue(launcher, elementwise.plan_rows(copy, device), buffers, (0, 0), [])
    reductions = {
        Reduction(node.attributes["op"], dtype_named(node.dtype), *view, (0,))
        for node in graph.nodes
        if node.op == "reduce" and device.kind == "cpu"
        for view in ((_ROWS,) if set(node.shape) <= {1} else (_ROWS, _COLUMNS))
    }
    for problem in reductions:
        reduction.enqueue(launcher, REDUCE.plan(reduce_variant, problem, device), buffers, (0, 0), [])
