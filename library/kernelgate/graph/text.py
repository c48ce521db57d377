"""A graph as lines of text."""

from collections.abc import Mapping, Sequence

from kernelgate.graph import shapes
from kernelgate.graph.nodes import Node
from kernelgate.planning.expressions import spell

_SHOWN_BY_THE_TYPE = ("shape", "dtype", "value", "expression")


def show(nodes: Sequence[Node], outputs: Mapping[str, Node]) -> str:
    labels: dict[Node, str] = {}
    lines, unnamed = [], 0
    for node in nodes:
        if node.op == "scalar":
            labels[node] = _number(node.attributes["value"])
            continue
        unnamed += node.name is None
        labels[node] = node.name or f"%{unnamed}"
        operation = _operation(node, [labels[each] for each in node.inputs])
        lines.append(f"{labels[node]}: {node.dtype}{shapes.show(node.shape)} = {operation}")
    return "\n".join(
        [*lines, f"return {', '.join(f'{name}={labels[node]}' for name, node in outputs.items())}"]
    )


def _operation(node: Node, operands: list[str]) -> str:
    if "expression" in node.attributes:
        operands = [spell(node.attributes["expression"], operands.__getitem__, _number)]
    settings = [
        f"{name}={shapes.show(value) if isinstance(value, tuple) else _number(value)}"
        for name, value in node.attributes.items()
        if name not in _SHOWN_BY_THE_TYPE
    ]
    return f"{node.op}({', '.join(operands + settings)})" if node.inputs else node.op


def _number(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)
