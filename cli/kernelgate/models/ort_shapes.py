"""The outputs of onnxruntime's fused operators, which onnx's inference does not know."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import helper

from kernelgate.models import attention_ops
from kernelgate.models.nodes import ORT, Shape, attribute, op_of, ort_ops
from kernelgate.models.tensors import Tensors, shape_of

STANDARD_FORMS = {ORT + "FusedGemm": "Gemm", ORT + "FusedConv": "Conv"}
"""Each is an ONNX operator and an activation."""

_Outputs = Sequence[Shape | None]

# The input whose dtype the outputs have, where that is not the first.
_TYPED_BY = {ORT + "EmbedLayerNormalization": 2, ORT + "MatMulIntegerToFloat": 2, ORT + "QAttention": 2}


def output_types(node: onnx.NodeProto, tensors: Tensors) -> dict[str, onnx.TypeProto]:
    """Raises ValueError if the node does not fit its inputs, and LeftOutError if their shapes are unknown."""
    op = op_of(node)
    try:
        shapes = RULES[op](node, tensors)
        codes = [tensors[node.input[_TYPED_BY.get(op, 0)]].type.tensor_type.elem_type] * len(shapes)
    except (IndexError, TypeError) as error:
        raise ValueError("it lacks an input, an axis or an attribute") from error
    if op == ORT + "EmbedLayerNormalization":
        codes[1] = onnx.TensorProto.INT32
    return {
        name: helper.make_tensor_type_proto(code, shape)
        for name, code, shape in zip(node.output, codes, shapes, strict=False)
    }


def upright_operands(node: onnx.NodeProto, tensors: Tensors) -> tuple[Shape, Shape]:
    """Of a product, after the transposes that its attributes ask for. A vector becomes a matrix."""

    def upright(name: str, letter: str) -> Shape:
        shape = shape_of(name, tensors)
        if len(shape) == 1:
            return (1, *shape) if letter == "A" else (*shape, 1)
        if attribute(node, f"transBatch{letter}"):
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], shape[-1], shape[-2]) if attribute(node, f"trans{letter}") else shape

    return upright(node.input[0], "A"), upright(node.input[1], "B")


def _product(node: onnx.NodeProto, tensors: Tensors) -> _Outputs:
    a, b = upright_operands(node, tensors)
    if a[-1] != b[-2]:
        raise ValueError(f"A has {a[-1]} columns, and B has {b[-2]} rows")
    ranks = (len(shape_of(name, tensors)) for name in node.input[:2])
    sides = (size for size, rank in zip((a[-2], b[-1]), ranks, strict=True) if rank > 1)
    return [(*np.broadcast_shapes(a[:-2], b[:-2]), *sides)]


def _packed_product(node: onnx.NodeProto, tensors: Tensors) -> _Outputs:
    return [(*shape_of(node.input[0], tensors)[:-1], int(attribute(node, "N")))]


def _like_input(node: onnx.NodeProto, tensors: Tensors) -> _Outputs:
    return [shape_of(node.input[0], tensors)]


def _halved(node: onnx.NodeProto, tensors: Tensors) -> _Outputs:
    shape = shape_of(node.input[0], tensors)
    return [(*shape[:-1], shape[-1] // 2)]


def _skip_normalisation(node: onnx.NodeProto, tensors: Tensors) -> _Outputs:
    """The second and third outputs are statistics for training."""
    shape = shape_of(node.input[0], tensors)
    return [shape, None, None, shape]


def _embedding(node: onnx.NodeProto, tensors: Tensors) -> _Outputs:
    ids, table = shape_of(node.input[0], tensors), shape_of(node.input[2], tensors)
    return [(*ids, table[1]), ids[:1], (*ids, table[1])]


def _attention(node: onnx.NodeProto, tensors: Tensors) -> _Outputs:
    found = attention_ops.described(node, tensors)
    result = found.batch, found.queries, found.heads * found.value_width
    cache = found.batch, found.key_heads, found.cache_length
    if node.op_type in ("Attention", "QAttention"):
        return [result, (2, *cache, found.width)]
    scores = None if found.keys is None else found.shape[:4]
    return [result, (*cache, found.width), (*cache, found.value_width), scores]


RULES: dict[str, Callable[[onnx.NodeProto, Tensors], _Outputs]] = {
    **dict.fromkeys(ort_ops("Attention QAttention MultiHeadAttention GroupQueryAttention"), _attention),
    **dict.fromkeys(ort_ops("FusedMatMul GemmFastGelu DynamicQuantizeMatMul MatMulIntegerToFloat"), _product),
    **dict.fromkeys(ort_ops("Gelu BiasGelu FastGelu QuickGelu BiasAdd BiasSoftmax"), _like_input),
    **dict.fromkeys(ort_ops("GroupNorm RotaryEmbedding"), _like_input),
    **dict.fromkeys(ort_ops("SkipLayerNormalization SkipSimplifiedLayerNormalization"), _skip_normalisation),
    ORT + "EmbedLayerNormalization": _embedding,
    ORT + "BiasSplitGelu": _halved,
    ORT + "MatMulNBits": _packed_product,
    # onnxruntime puts these two in ONNX's domain, the first also at opsets that lack it.
    "LayerNormalization": _like_input,
    "SimplifiedLayerNormalization": _like_input,
}
