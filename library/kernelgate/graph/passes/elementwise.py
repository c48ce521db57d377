"""Joins chains of elementwise operations, so that their results never reach memory."""

from kernelgate.graph.graphs import Graph
from kernelgate.graph.inference import ELEMENTWISE
from kernelgate.graph.nodes import Node, make
from kernelgate.graph.rewriting import Pass
from kernelgate.planning.expressions import MOST_ARGUMENTS, Argument, Expression, Term

# A longer chain is bound by arithmetic, and only takes longer to compile.
_MOST_OPERATIONS = 16


class FuseElementwise(Pass):
    """A chain becomes one `fused` node, or a part of the softmax that it feeds."""

    def __init__(self) -> None:
        """It takes no rules, which it would ignore."""

    def rewrite(self, node: Node, graph: Graph) -> Node | None:
        if node.op not in (*ELEMENTWISE, "softmax") or "expression" in node.attributes:
            return None
        chain, candidates = [node], list(node.inputs)
        for each in candidates:
            # One that is broadcast would be worked out again for each copy.
            can_join = each.op in ELEMENTWISE and graph.uses(each) == 1 and each.shape == node.shape
            if (
                can_join
                and len(chain) < _MOST_OPERATIONS
                and len(_arguments([*chain, each])) <= MOST_ARGUMENTS
            ):
                chain.append(each)
                candidates += each.inputs
        if len(chain) == 1 or not (arguments := _arguments(chain)):
            return None
        if node.op == "softmax":
            return node.replace(*arguments, expression=_term(node.inputs[0], chain, arguments))
        return make("fused", *arguments, expression=_term(node, chain, arguments))


def _arguments(chain: list[Node]) -> list[Node]:
    read = (each for node in chain for each in node.inputs if each not in chain and each.op != "scalar")
    return list(dict.fromkeys(read))


def _term(node: Node, chain: list[Node], arguments: list[Node]) -> Term:
    if node in chain:
        return Expression(node.op, tuple(_term(each, chain, arguments) for each in node.inputs))
    return float(node.attributes["value"]) if node.op == "scalar" else Argument(arguments.index(node))
