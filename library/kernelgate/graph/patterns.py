"""Descriptions of a node and those that feed it."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from kernelgate.graph.graphs import Graph
from kernelgate.graph.inference import OPS
from kernelgate.graph.nodes import Node

Captures = dict[str, Node]

_COMMUTATIVE = ("add", "multiply", "maximum", "minimum")


class Pattern:
    """Matches a node of `op`, or of one of several, for which `where` holds.

    `inputs` are patterns, or names that capture any node; with none, any inputs match. A name that
    stands twice must be one node. `name` captures the node itself. With `shared=False`, it matches only
    a node that nothing else uses, so that the rewrite can absorb it.
    """

    def __init__(
        self,
        op: str | Sequence[str],
        *inputs: "Pattern | str",
        where: Callable[[Node], object] | None = None,
        name: str | None = None,
        shared: bool = True,
    ) -> None:
        self._ops = (op,) if isinstance(op, str) else tuple(op)
        if unknown := [each for each in self._ops if each not in OPS]:
            raise ValueError(f"op must be one of {', '.join(OPS)}, not {unknown[0]!r}")
        if stray := [each for each in inputs if not isinstance(each, Pattern | str)]:
            raise TypeError(f"inputs must be patterns or names, not {stray[0]!r}")
        self._inputs, self._where, self._name, self._shared = inputs, where, name, shared

    def matches(self, node: Node, graph: Graph) -> Iterator[Captures]:
        """Each way in which it matches: the operands of add and its kin count in either order."""
        if node.op not in self._ops or (not self._shared and graph.uses(node) > 1):
            return
        if self._inputs and len(self._inputs) != len(node.inputs):
            return
        own = {self._name: node} if self._name else {}
        swaps = node.op in _COMMUTATIVE and self._inputs
        for operands in (node.inputs, node.inputs[::-1]) if swaps else (node.inputs,):
            ways = (
                [{pattern: each}] if isinstance(pattern, str) else pattern.matches(each, graph)
                for pattern, each in zip(self._inputs, operands, strict=False)
            )
            for parts in itertools.product([own], *ways):
                captures = {name: each for part in parts for name, each in part.items()}
                is_consistent = all(part.items() <= captures.items() for part in parts)
                if is_consistent and (self._where is None or self._where(node)):
                    yield captures
