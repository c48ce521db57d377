"""Moves a bias and an activation into the product before them."""

from kernelgate.graph.inference import ACTIVATION_OPS, is_bias
from kernelgate.graph.nodes import Node, make
from kernelgate.graph.patterns import Pattern
from kernelgate.graph.rewriting import Pass

_PRODUCT = Pattern("matmul", name="product", shared=False)


class FuseLinear(Pass):
    """matmul, then a bias of one row or an activation or both, becomes `linear`."""

    def __init__(self) -> None:
        super().__init__(
            (Pattern(ACTIVATION_OPS, Pattern("add", _PRODUCT, "bias", shared=False)), _fused),
            (Pattern(ACTIVATION_OPS, _PRODUCT), _fused),
            (Pattern("add", _PRODUCT, "bias"), _fused),
        )


def _fused(node: Node, product: Node, bias: Node | None = None) -> Node | None:
    if bias and not is_bias(bias.shape, product.shape):
        return None
    activation = node.op if node.op in ACTIVATION_OPS else "none"
    return make("linear", *product.inputs, *[bias] if bias else [], activation=activation)
