"""OpenVINO's pull request 24073, as a graph rewrite."""

from kernelgate.graph.building import reduce
from kernelgate.graph.nodes import Node
from kernelgate.graph.patterns import Pattern
from kernelgate.graph.rewriting import Pass
from kernelgate.planning.decompose import preliminary_axes


class DecomposeReduceForScalarOutput(Pass):
    """Puts reductions of single axes before a reduction of all axes, so that more work-items take part."""

    def __init__(self) -> None:
        super().__init__((Pattern("reduce", "x"), _in_steps))


def _in_steps(node: Node, x: Node) -> Node | None:
    op, sizes = node.attributes["op"], [dim if isinstance(dim, int) else None for dim in x.shape]
    if not (axes := preliminary_axes(op, sizes, node.attributes["axes"])):
        return None
    for axis in axes:
        x = reduce(x, op, axis, keepdims=True)
    return node.replace(x)
