"""From a graph and its inputs' views to the kernels to launch. Transposes and most reshapes launch none."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from kernelgate.graph import shapes
from kernelgate.graph.executor import views
from kernelgate.graph.graphs import Graph, bind
from kernelgate.graph.inference import ELEMENTWISE
from kernelgate.graph.nodes import Node
from kernelgate.kernels.broadcasting import Sizes, View
from kernelgate.kernels.dot_attention.choice import kernels_for_any_size
from kernelgate.kernels.dot_attention.problem import describe
from kernelgate.kernels.dot_attention.variants import ATTENTION
from kernelgate.kernels.elements import FLOAT32, dtype_named
from kernelgate.kernels.elementwise import launches as elementwise
from kernelgate.kernels.gemm import feeding
from kernelgate.kernels.gemm.launches import gpu_kernels
from kernelgate.kernels.gemm.matmul import stacked_product
from kernelgate.kernels.gemm.running import BIAS_LOAD, pack_scalars
from kernelgate.kernels.gemm.variants import GEMM, tuned_tiling
from kernelgate.kernels.reduction import call as reduction
from kernelgate.kernels.reduction.problem import Reduction
from kernelgate.kernels.reduction.variants import REDUCE
from kernelgate.planning import UnsupportedError, split_m
from kernelgate.planning.expressions import Argument, Expression, Term
from kernelgate.planning.integers import round_up
from kernelgate.planning.variants import UNTUNED
from kernelgate.runtime.launcher import Launcher, Waited
from kernelgate.runtime.programs import KernelSpec

Enqueue = Callable[[Sequence[Any], Sequence[int], Waited], cl.Event]
"""Takes the buffers, where each operand starts in its own, and the events to wait for."""

Kernels = Callable[[], Sequence[KernelSpec]]
"""In a dynamic graph, also those that other sizes could need. Only the first lowering is asked."""

Orders = dict[Node, tuple[bool, bool]]
"""Whether each operand of a product runs along K. A GPU has a program for each pair."""


class Value(NamedTuple):
    storage: int
    view: View


class Step(NamedTuple):
    node: Node
    enqueue: Enqueue
    storages: tuple[int, ...]
    """The operands', and last the result's."""
    kernels: Kernels


class Lowering:
    """Storages are numbered: the inputs, then the graph's constants, then each step's result."""

    def __init__(
        self,
        graph: Graph,
        inputs: Mapping[str, View],
        launcher: Launcher,
        reduce_variant: str,
        orders: Orders,
    ) -> None:
        self._launcher, self._device, self._packed_biases = launcher, launcher.traits, packed_biases(graph)
        self._reduce_variant, self._orders = reduce_variant, orders
        self._sizes = bind(graph, {name: view.shape for name, view in inputs.items()})
        given = {node: inputs[name] for name, node in graph.inputs.items()}
        given |= {node: views.dense(self._shape(node)) for node in constants_of(graph)}
        self._values = {node: Value(storage, view) for storage, (node, view) in enumerate(given.items())}
        self.given = len(given)
        self.storage_bytes = [0] * self.given
        self.steps: list[Step] = []
        self.outputs: dict[str, Value] = {}
        for node in graph.nodes:
            if node not in given and node.op != "scalar":
                try:
                    self._values[node] = self._lower(node)
                except UnsupportedError as error:
                    raise UnsupportedError(f"{node!r}: {error}") from None
        for name, node in graph.outputs.items():
            value = self._value(node)
            is_taken = value.storage < self.given or any(
                each.storage == value.storage for each in self.outputs.values()
            )
            self.outputs[name] = (
                self._copy(node, value) if is_taken or not views.is_dense(value.view) else value
            )

    def _shape(self, node: Node) -> Sizes:
        return shapes.resolve(node.shape, self._sizes)

    def _value(self, node: Node) -> Value:
        """A number is given memory only where no expression can hold it."""
        if node.op == "scalar" and node not in self._values:
            self._values[node] = self._rows(node, node.attributes["value"], [], ())
        return self._values[node]

    def _lower(self, node: Node) -> Value:
        shape = self._shape(node)
        if 0 in shape:
            return Value(self._allocate(node, 0), views.dense(shape))
        if node.op in ELEMENTWISE:
            arrays = [each for each in node.inputs if each.op != "scalar"]
            terms = (
                Argument(arrays.index(each)) if each in arrays else each.attributes["value"]
                for each in node.inputs
            )
            return self._rows(node, Expression(node.op, tuple(terms)), list(map(self._value, arrays)), shape)
        operands = list(map(self._value, node.inputs))
        match node.op:
            case "transpose":
                return operands[0]._replace(view=operands[0].view.transposed(node.attributes["order"]))
            case "reshape":
                view = views.reshaped(operands[0].view, shape)
                return Value(
                    (operands[0] if view else self._copy(node, operands[0])).storage,
                    view or views.dense(shape),
                )
            case "fused":
                return self._rows(node, node.attributes["expression"], operands, shape)
            case "softmax":
                return self._softmax(node, operands, shape)
            case "reduce":
                return self._reduce(node, operands[0], shape)
            case "attention":
                return self._attention(node, operands, shape)
        return self._product(node, operands, shape)

    def _allocate(self, node: Node, size: int) -> int:
        self._launcher.check_allocation(size, "its result")
        self.storage_bytes.append(size)
        return len(self.storage_bytes) - 1

    def _step(
        self,
        node: Node,
        enqueue: Enqueue,
        operands: Sequence[Value],
        shape: Sizes,
        kernels: Kernels,
        size: int = 0,
    ) -> Value:
        storage = self._allocate(node, size or math.prod(shape) * dtype_named(node.dtype).itemsize)
        self.steps.append(Step(node, enqueue, (*(each.storage for each in operands), storage), kernels))
        return Value(storage, views.dense(shape))

    def _rows(
        self,
        node: Node,
        expression: Term,
        operands: Sequence[Value],
        shape: Sizes,
        size: int = 0,
        **options: Any,
    ) -> Value:
        arguments = tuple(each.view for each in operands)
        rows = elementwise.Rows(expression, arguments, shape, dtype_named(node.dtype), **options)
        launch = elementwise.plan_rows(rows, self._device)
        enqueue = functools.partial(elementwise.enqueue, self._launcher, launch)
        return self._step(node, enqueue, operands, shape, lambda: [launch.kernel], size)

    def _copy(self, node: Node, value: Value) -> Value:
        if 0 in value.view.shape:
            return Value(self._allocate(node, 0), views.dense(value.view.shape))
        return self._rows(node, elementwise.COPY, [value], value.view.shape)

    def _softmax(self, node: Node, operands: Sequence[Value], shape: Sizes) -> Value:
        """The kernel's axis is the last, so any other changes places with that, and back."""
        order, axis = list(range(len(shape))), node.attributes["axis"]
        order[axis], order[-1] = order[-1], axis
        swapped = [
            each._replace(view=View(shape, each.view.broadcast_strides(len(shape))).transposed(order))
            for each in operands
        ]
        expression = node.attributes.get("expression", elementwise.COPY)
        result = self._rows(node, expression, swapped, swapped[0].view.shape, is_softmax=True)
        return result._replace(view=result.view.transposed(order))

    def _reduce(self, node: Node, x: Value, shape: Sizes) -> Value:
        problem = Reduction(node.attributes["op"], dtype_named(node.dtype), *x.view, node.attributes["axes"])
        passes = REDUCE.plan(self._reduce_variant, problem, self._device)
        enqueue = functools.partial(reduction.enqueue, self._launcher, passes)
        return self._step(node, enqueue, [x], shape, lambda: [each.launch.kernel for each in passes])

    def _product(self, node: Node, operands: Sequence[Value], shape: Sizes) -> Value:
        launcher, dtype, (a, b, *bias) = self._launcher, dtype_named(node.dtype), operands
        device = self._device
        product = stacked_product(a.view, b.view, shape[:-2], dtype)
        product = product._replace(activation=node.attributes.get("activation", "none"))
        if self._sizes:
            a_order, b_order = self._orders.setdefault(node, (product.a.runs_along_k, product.b.runs_along_k))
            product = product._replace(
                a=product.a._replace(fixed_order=a_order), b=product.b._replace(fixed_order=b_order)
            )
        if bias and node.inputs[2] not in self._packed_biases:
            size = round_up(product.n, BIAS_LOAD) * FLOAT32.itemsize
            bias = [self._rows(node, elementwise.COPY, bias, bias[0].view.shape, size, widens=True)]
        if bias or product.activation != "none":
            plan = tuned_tiling(product, device) or GEMM.plan(UNTUNED, product, device)
        else:
            plan = GEMM.plan("auto", product, device)
        scalars = pack_scalars(1, 0, dtype)

        def enqueue(buffers: Sequence[Any], starts: Sequence[int], waited: Waited) -> cl.Event:
            matrices, places = (*buffers[:2], buffers[-1]), (starts[0], starts[1], starts[-1])
            return feeding.run_strided(
                launcher, product, plan, matrices, places, scalars, waited, *buffers[2:-1]
            )

        has_tiles = self._sizes and device.kind == "gpu"

        def kernels() -> list[KernelSpec]:
            return gpu_kernels(product, device) if has_tiles else plan.launches.kernels

        return self._step(node, enqueue, [a, b, *bias], shape, kernels)

    def _attention(self, node: Node, operands: Sequence[Value], shape: Sizes) -> Value:
        settings, device = node.attributes, self._device
        split = None
        if "split" in settings:
            workers = settings.get("concurrency", device.compute_units)
            split = split_m(
                math.prod(shape[:-2]),
                shape[-2],
                workers,
                variant=settings["split"],
                min_kernel_m=settings["min_kernel_m"],
            )
        q, k, *others = (each.view for each in operands)
        k = k.transposed([*range(len(k.shape) - 2), -1, -2])
        problem = describe(
            [q, k, *others],
            shape,
            dtype_named(node.dtype),
            settings["scale"],
            split[1] if split else shape[-2],
            has_boolean_mask=node.inputs[-1].dtype == "bool",
            is_causal=settings.get("is_causal", False),
            keeps_tasks=settings.get("split") != "auto",
        )
        plan = ATTENTION.plan("auto", problem, device)
        kernels = (
            functools.partial(kernels_for_any_size, problem, device) if self._sizes else lambda: plan.kernels
        )
        return self._step(node, functools.partial(plan.enqueue, self._launcher), operands, shape, kernels)


def constants_of(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.op == "constant"]


def packed_biases(graph: Graph) -> set[Node]:
    """The constants that serve only as a bias, and so are uploaded as the product reads one."""
    biases = (bias for node in graph.nodes if node.op == "linear" for bias in node.inputs[2:])
    return {bias for bias in biases if bias.op == "constant" and graph.uses(bias) == 1}
