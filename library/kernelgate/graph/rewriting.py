"""A pass: one sweep over a graph, in which each node may be replaced."""

import dataclasses
from collections.abc import Callable, Mapping

from kernelgate.graph.graphs import Graph, in_order, require_graph
from kernelgate.graph.nodes import GraphError, Node
from kernelgate.graph.patterns import Pattern
from kernelgate.planning import DeviceTraits

Rewrite = Callable[..., Node | None]
"""Takes the node, and the pattern's captures by name. None declines."""


class Pass:
    """Pairs of a pattern and a rewrite. Calling it on a graph gives the rewritten graph.

    The sweep runs from the outputs back, so the largest match wins. It runs once: the nodes that a
    rewrite makes are not matched again. If nothing is rewritten, the very same graph comes back.
    """

    def __init__(self, *rules: tuple[Pattern, Rewrite]) -> None:
        for rule in rules:
            if not (
                isinstance(rule, tuple)
                and len(rule) == 2
                and isinstance(rule[0], Pattern)
                and callable(rule[1])
            ):
                raise TypeError(f"a rule must be a pair of a Pattern and a function, not {rule!r}")
        self._rules = rules

    def for_device(self, device: DeviceTraits) -> "Pass":
        """The pass as an executor runs it."""
        return self

    def rewrite(self, node: Node, graph: Graph) -> Node | None:
        """What is to stand in the node's place. A subclass may look at the whole graph here."""
        for pattern, rewrite in self._rules:
            for captures in pattern.matches(node, graph):
                if (replacement := rewrite(node, **captures)) is not None:
                    return replacement
        return None

    def __call__(self, graph: Graph) -> Graph:
        require_graph(graph)
        old, needed = set(graph.nodes), set(graph.outputs.values())
        replacements: dict[Node, Node] = {}
        for node in reversed(graph.nodes):
            if node not in needed:
                continue
            replacement = self.rewrite(node, graph)
            if replacement is not None and replacement is not node:
                _require_same_type(node, replacement)
                replacements[node] = replacement
            standing = replacements.get(node, node)
            needed.update([standing], node.inputs if standing is node else ())
            for made in in_order([standing], old.__contains__):
                needed.update(made.inputs)
                needed.update(node.inputs if node in made.inputs else ())
        return _rebuilt(graph, replacements, needed & old) if replacements else graph


def rewrite(pattern: Pattern) -> Callable[[Rewrite], Pass]:
    """Decorator: makes a pass of one rule."""
    return lambda function: Pass((pattern, function))


def _require_same_type(node: Node, replacement: object) -> None:
    if not (
        isinstance(replacement, Node) and (replacement.shape, replacement.dtype) == (node.shape, node.dtype)
    ):
        raise GraphError(f"a rewrite of {node!r} must keep its shape and dtype, but gave {replacement!r}")


def _rebuilt(graph: Graph, replacements: Mapping[Node, Node], kept: set[Node]) -> Graph:
    """A replacement may read the node that it replaces. It inherits that node's name."""
    rebuilt: dict[Node, Node] = {}
    taken = {*graph.inputs, *(node.name for node in kept)}

    def copy(node: Node, name: str | None) -> Node:
        inputs = tuple(rebuilt[each] for each in node.inputs)
        return (
            node
            if (inputs, name) == (node.inputs, node.name)
            else dataclasses.replace(node, inputs=inputs, name=name)
        )

    for node in graph.nodes:
        replacement = replacements.get(node)
        inherits = replacement is not None and replacement not in rebuilt and node.op != "input"
        rebuilt[node] = copy(node, None if inherits else node.name)
        if replacement is None:
            continue
        for made in in_order([replacement], rebuilt.__contains__):
            # A changed copy of a node brings that node's name along.
            own = None if made.name in taken and made.op != "input" else made.name
            taken.add(own)
            rebuilt[made] = copy(made, own or (node.name if inherits and made is replacement else None))
        rebuilt[node] = rebuilt[replacement]
    outputs = {name: rebuilt[node] for name, node in graph.outputs.items()}
    return Graph(list(graph.inputs.values()), **outputs)
