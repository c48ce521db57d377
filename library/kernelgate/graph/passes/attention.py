"""Finds attention's pattern, and lowers it to the fused kernel."""

from typing import NamedTuple

from kernelgate.graph.graphs import Graph
from kernelgate.graph.inference import ELEMENTWISE
from kernelgate.graph.nodes import Node, make
from kernelgate.graph.patterns import Pattern
from kernelgate.graph.rewriting import Pass
from kernelgate.planning.limits import SCALES, WIDEST_ATTENTION

_ROW_SOFTMAX = Pattern(
    "softmax",
    name="weights",
    shared=False,
    where=lambda node: node.attributes == {"axis": len(node.shape) - 1},
)
_WEIGHTED_SUM = Pattern("matmul", _ROW_SOFTMAX, "v")
# No model has more between its scores and its softmax, and the search stays short.
_MOST_STEPS = 16


class Block(NamedTuple):
    """matmul, any elementwise steps, softmax and matmul, where nothing else uses what lies between."""

    scores: Node
    steps: tuple[Node, ...]
    """In the order that they apply."""
    weights: Node
    result: Node


def find_block(node: Node, graph: Graph) -> Block | None:
    """The block that ends in `node`. Where a mask is a product too, the one that fuses the most."""
    blocks = []
    for captures in _WEIGHTED_SUM.matches(node, graph):
        paths: list[tuple[Node, ...]] = [captures["weights"].inputs]
        for first, *later in paths:
            if graph.uses(first) > 1 or first.shape[-2:] != captures["weights"].shape[-2:]:
                continue
            if first.op == "matmul":
                blocks.append(Block(first, tuple(later), captures["weights"], node))
            elif first.op in ELEMENTWISE and len(later) < _MOST_STEPS:
                paths += [(each, first, *later) for each in first.inputs]
    return max(blocks, key=lambda block: (fuse(block) is not None, len(block.steps)), default=None)


def fuse(block: Block) -> Node | None:
    """None unless each step adds or subtracts a mask, or scales by a positive number."""
    (q, k), v = block.scores.inputs, block.result.inputs[1]
    if not all(
        isinstance(width, int) and 0 < width <= WIDEST_ATTENTION for width in (q.shape[-1], v.shape[-1])
    ):
        return None
    scale, scores = 1.0, block.scores
    mask: Node | None = None
    for step in block.steps:
        is_first = step.inputs[0] is scores
        other = step.inputs[-1] if is_first else step.inputs[0]
        number = other.attributes["value"] if other.op == "scalar" else 0
        if step.op == "add":
            mask = mask + other if mask else other
        elif step.op == "subtract" and is_first:
            mask = mask - other if mask else -other
        elif number > 0 and (step.op == "multiply" or (step.op == "divide" and is_first)):
            scale = scale * number if step.op == "multiply" else scale / number
            mask = mask and make(step.op, mask, other)
        else:
            return None
        scores = step
    if not SCALES[0] <= scale <= SCALES[1]:
        return None
    return make("attention", q, k, v, *[mask] if mask else [], scale=scale)


class FuseAttention(Pass):
    """softmax(q @ k * scale + masks) @ v becomes `attention`, which runs one task for each output matrix."""

    def __init__(self) -> None:
        """It takes no rules, which it would ignore."""

    def rewrite(self, node: Node, graph: Graph) -> Node | None:
        block = find_block(node, graph)
        return block and fuse(block)
