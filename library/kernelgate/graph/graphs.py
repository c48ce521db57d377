"""A graph: named outputs, and all that they depend on."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from kernelgate.graph import shapes, text
from kernelgate.graph.nodes import GraphError, Node


class Graph:
    """Immutable. Two are equal when they apply the same operations in the same way, whatever the names
    of the nodes between inputs and outputs."""

    __slots__ = ("_inputs", "_nodes", "_outputs", "_uses")

    def __init__(self, inputs: Sequence[Node] | None = None, /, **outputs: Node) -> None:
        """`inputs` defaults to those that the outputs depend on."""
        if inputs is not None and not (isinstance(inputs, list | tuple) and all(map(_is_input, inputs))):
            raise GraphError(
                "a graph takes its outputs by name, as in Graph(y=node), after any list of inputs"
            )
        if not outputs:
            raise GraphError("a graph needs an output, as in Graph(y=node)")
        for name, node in outputs.items():
            if not isinstance(node, Node):
                raise GraphError(f"output {name!r} must be a node, not {type(node).__name__}")
            if node.dtype == "bool":
                raise GraphError(f"output {name!r} is boolean, and such a node can only be a mask")
        self._outputs = MappingProxyType(dict(sorted(outputs.items())))
        computed = in_order(self._outputs.values())
        used = [node for node in computed if _is_input(node)]
        declared = list(dict.fromkeys(used if inputs is None else inputs))
        if stray := next((node for node in used if node not in declared), None):
            raise GraphError(f"{stray!r} is not among the graph's inputs")
        self._nodes = (*declared, *(node for node in computed if not _is_input(node)))
        names = Counter(node.name for node in self._nodes if node.name)
        if repeated := next((name for name, count in names.items() if count > 1), None):
            raise GraphError(f"two nodes are named {repeated!r}")
        self._inputs = MappingProxyType({str(node.name): node for node in declared})
        self._uses = Counter([*(each for node in computed for each in node.inputs), *outputs.values()])

    @property
    def inputs(self) -> Mapping[str, Node]:
        return self._inputs

    @property
    def outputs(self) -> Mapping[str, Node]:
        return self._outputs

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The inputs, and then each node after those that it reads."""
        return self._nodes

    def uses(self, node: Node) -> int:
        """How often nodes read it, and outputs name it."""
        return self._uses[node]

    def __str__(self) -> str:
        return text.show(self._nodes, self._outputs)

    __repr__ = __str__

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._nodes, dict(self._outputs))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._structure() == other._structure()

    def __hash__(self) -> int:
        return hash(self._structure())

    def _structure(self) -> tuple[object, ...]:
        nodes = [*map(self._inputs.__getitem__, sorted(self._inputs)), *self._nodes[len(self._inputs) :]]
        places = {node: place for place, node in enumerate(nodes)}
        described = (
            (node.op, _comparable(node.attributes), tuple(map(places.__getitem__, node.inputs)))
            for node in nodes
        )
        return (
            *sorted(self._inputs),
            *described,
            *((name, places[node]) for name, node in self._outputs.items()),
        )


def _restored(nodes: Sequence[Node], outputs: Mapping[str, Node]) -> Graph:
    """It takes every node, in order, so that pickle and deepcopy meet a node's inputs first, and need no
    recursion."""
    return Graph(list(filter(_is_input, nodes)), **outputs)


def _is_input(node: object) -> bool:
    return isinstance(node, Node) and node.op == "input"


def _comparable(attributes: Mapping[str, Any]) -> frozenset[tuple[str, object]]:
    """By `repr`, which tells -0.0 from 0.0."""
    return frozenset(
        (name, (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value))
        for name, value in attributes.items()
    )


def in_order(ends: Iterable[Node], is_known: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """Each node after its inputs, less what lies at or behind a known one. Any depth is fine."""
    ordered: dict[Node, None] = {}
    stack = [(node, False) for node in reversed(list(ends))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            ordered[node] = None
        elif node not in ordered and not is_known(node):
            stack += [(node, True), *((each, False) for each in reversed(node.inputs))]
    return list(ordered)


def require_graph(graph: object) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a Graph, as in Graph(y=node), not {type(graph).__name__}")


def require_names(graph: Graph, inputs: Mapping[str, Any]) -> None:
    if not isinstance(inputs, Mapping):
        raise TypeError(f"inputs must be a dict of arrays by name, not {type(inputs).__name__}")
    if inputs.keys() != graph.inputs.keys():
        missing = [f"input {name!r} is missing" for name in graph.inputs if name not in inputs]
        unknown = [f"there is no input {name!r}" for name in inputs if name not in graph.inputs]
        raise GraphError(
            f"{'; '.join(missing + unknown)}: the graph takes {', '.join(graph.inputs) or 'none'}"
        )


def bind(graph: Graph, given: Mapping[str, tuple[int, ...]]) -> dict[str, int]:
    """The size of each dynamic dimension, from the shapes of a call's inputs."""
    sizes: dict[str, int] = {}
    sources: dict[str, str] = {}
    for name, node in graph.inputs.items():
        shape = tuple(map(int, given[name]))
        pairs = list(zip(node.shape, shape, strict=False))
        if len(shape) != len(node.shape) or any(isinstance(dim, int) and dim != size for dim, size in pairs):
            raise GraphError(
                f"input {name!r} must have shape {shapes.show(node.shape)}, not {shapes.show(shape)}"
            )
        for dim, size in pairs:
            if isinstance(dim, str) and sizes.setdefault(dim, size) != size:
                raise GraphError(f"input {name!r} has {dim} = {size}, but {sources[dim]!r} has {sizes[dim]}")
            sources.setdefault(str(dim), name)
    for node in graph.nodes if 0 in sizes.values() else ():
        if node.op == "reduce" and node.attributes["op"] in ("max", "min"):
            shape = shapes.resolve(node.inputs[0].shape, sizes)
            if any(shape[axis] == 0 for axis in node.attributes["axes"]):
                raise GraphError(f"{node!r} gets the empty {shapes.show(shape)}, and has no identity")
    return sizes
