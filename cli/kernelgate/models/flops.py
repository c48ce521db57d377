"""Counts the arithmetic of one node. A multiply-add is two FLOPs, and any other operation is one.

Integer operations count too, so that a quantised model's products are not taken for free.
"""

import math
from collections.abc import Callable

import onnx

from kernelgate.models import attention_ops, einsum
from kernelgate.models.calls import REDUCTIONS
from kernelgate.models.errors import MALFORMED, LeftOutError
from kernelgate.models.inference import VIEWS
from kernelgate.models.nodes import ORT, attribute, inner_nodes, input_at, op_of, ort_ops
from kernelgate.models.ort_shapes import upright_operands
from kernelgate.models.tensors import Tensors, shape_of


def _ops(names: str) -> list[str]:
    return names.split()


_NO_ARITHMETIC = VIEWS | frozenset(
    _ops(
        """BitCast Cast CastLike CenterCropPad Compress Concat ConcatFromSequence Constant ConstantOfShape
        DepthToSpace Expand EyeLike Gather GatherElements GatherND MaxUnpool NonZero OneHot Optional
        OptionalGetElement OptionalHasElement Pad Range ReverseSequence SequenceAt SequenceConstruct
        SequenceEmpty SequenceErase SequenceInsert SequenceLength Shape Size Slice SpaceToDepth Split
        SplitToSequence TensorScatter Tile Transpose Trilu"""
    )
)
_CONTROL = ("If", "Loop", "Scan", "SequenceMap")
_ONE_STEP = _ops(
    """Abs Acos Acosh Add And Asin Asinh Atan Atanh Bernoulli BitShift BitwiseAnd BitwiseNot BitwiseOr
    BitwiseXor Ceil Celu Clip Cos Cosh CumProd CumSum Div Elu Equal Erf Exp Expm1 Floor Greater GreaterOrEqual
    Hardmax HardSigmoid IsInf IsNaN LeakyRelu Less LessOrEqual Log Log1p Mod Mul Neg Not Or Pow PRelu
    RandomNormal RandomNormalLike RandomUniform RandomUniformLike Reciprocal Relu Round Selu Shrink Sigmoid
    Sign Sin Sinh Softplus Softsign Sqrt Sub Tan Tanh ThresholdedRelu Where Xor"""
)
# A fused operator counts as the steps that an exporter would spell out.
_GELU, _SOFTMAX, _NORM, _RMS_NORM, _ROTARY = 5, 5, 7, 4, 3
_PER_OUTPUT = {
    **dict.fromkeys(_ONE_STEP, 1),
    **dict.fromkeys(_ops("BatchNormalization DequantizeLinear QuantizeLinear HardSwish Swish"), 2),
    **dict.fromkeys(_ops("DynamicQuantizeLinear LpNormalization Mish SwiGLU"), 3),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _SOFTMAX),
    **dict.fromkeys(("Gelu", *ort_ops("Gelu FastGelu")), _GELU),
    **dict.fromkeys(_ops("LayerNormalization GroupNormalization InstanceNormalization"), _NORM),
    **dict.fromkeys(("RMSNormalization", "SimplifiedLayerNormalization"), _RMS_NORM),
    **dict.fromkeys(("RotaryEmbedding", ORT + "RotaryEmbedding"), _ROTARY),
    ORT + "BiasAdd": 2,
    ORT + "QuickGelu": 3,
    ORT + "BiasGelu": 1 + _GELU,
    ORT + "BiasSplitGelu": 3 + _GELU,
    ORT + "BiasSoftmax": 1 + _SOFTMAX,
    ORT + "GroupNorm": _NORM,
    ORT + "SkipLayerNormalization": 2 + _NORM,
    ORT + "EmbedLayerNormalization": 2 + _NORM,
    ORT + "SkipSimplifiedLayerNormalization": 1 + _RMS_NORM,
}
_PER_INPUT = {
    **dict.fromkeys((*REDUCTIONS, "ArgMax", "ArgMin", "ReduceLogSum", "TopK"), 1),
    **dict.fromkeys(_ops("GlobalLpPool ReduceL1 ReduceL2 ReduceLogSumExp ReduceSumSquare"), 2),
}
# The positions of the inputs that a product or a convolution adds to its result.
_ADDENDS = {
    **dict.fromkeys(("Gemm", "Conv", "ConvTranspose", *ort_ops("FusedGemm GemmFastGelu")), (2,)),
    "QLinearConv": (8,),
    ORT + "FusedConv": (2, 3),
    ORT + "DynamicQuantizeMatMul": (4,),
    ORT + "MatMulNBits": (5,),
    ORT + "MatMulIntegerToFloat": (6,),
}


def flops_of(node: onnx.NodeProto, tensors: Tensors) -> int | None:
    """None if the operator is unknown, a shape is, or data decides how much runs."""
    if all(op_of(each) in _NO_ARITHMETIC or op_of(each) in _CONTROL for each in (node, *inner_nodes(node))):
        return 0
    if (op := op_of(node)) not in _RULES:
        return None
    try:
        if op not in (*_PER_INPUT, "Einsum"):
            shape_of(next(filter(None, node.output), ""), tensors)  # It is known only if the inputs fit.
        return _RULES[op](node, tensors)
    except (LeftOutError, *MALFORMED):
        return None


def _size(name: str, tensors: Tensors) -> int:
    return math.prod(shape_of(name, tensors))


def _per_output(node: onnx.NodeProto, tensors: Tensors) -> int:
    return _PER_OUTPUT[op_of(node)] * _size(node.output[0], tensors)


def _per_input(node: onnx.NodeProto, tensors: Tensors) -> int:
    return _PER_INPUT[op_of(node)] * _size(node.input[0], tensors)


def _variadic(node: onnx.NodeProto, tensors: Tensors) -> int:
    return (len(node.input) - 1) * _size(node.output[0], tensors)


def _scatter(node: onnx.NodeProto, tensors: Tensors) -> int:
    return 0 if attribute(node, "reduction", b"none") == b"none" else _size(node.input[2], tensors)


def _pool(node: onnx.NodeProto, tensors: Tensors) -> int:
    return int(math.prod(attribute(node, "kernel_shape"))) * _size(node.output[0], tensors)


def _resize(node: onnx.NodeProto, tensors: Tensors) -> int:
    """A multiply-add for each neighbour that an output interpolates."""
    if not (taps := {b"linear": 2, b"cubic": 4}.get(attribute(node, "mode"))):
        return 0
    before, after = shape_of(node.input[0], tensors), shape_of(node.output[0], tensors)
    return 2 * math.prod(new if new == old else taps * new for old, new in zip(before, after, strict=True))


def _epilogue(node: onnx.NodeProto, tensors: Tensors) -> int:
    steps = sum(bool(input_at(node, at)) for at in _ADDENDS.get(op_of(node), ()))
    steps += _GELU if node.op_type == "GemmFastGelu" else bool(attribute(node, "activation"))
    return steps * _size(node.output[0], tensors)


def _product(node: onnx.NodeProto, tensors: Tensors) -> int:
    depth = upright_operands(node, tensors)[0][-1]
    return 2 * depth * _size(node.output[0], tensors) + _epilogue(node, tensors)


def _convolution(node: onnx.NodeProto, tensors: Tensors) -> int:
    weights = shape_of(node.input[3 if node.op_type == "QLinearConv" else 1], tensors)
    places = node.input[0] if node.op_type == "ConvTranspose" else node.output[0]
    return 2 * math.prod(weights[1:]) * _size(places, tensors) + _epilogue(node, tensors)


def _einsum(node: onnx.NodeProto, tensors: Tensors) -> int:
    equation = einsum.equation_of(node, tensors)
    if len(equation.operands) > 2:
        raise LeftOutError("the order of its products decides their FLOPs")
    return (len(equation.operands) - 1 + equation.sums) * math.prod(equation.sizes.values())


def _recurrence(node: onnx.NodeProto, tensors: Tensors) -> int:
    """Each token meets both weight matrices, and each gate then adds a bias and is activated."""
    tokens = math.prod(shape_of(node.input[0], tensors)[:2])
    gates = math.prod(shape_of(node.input[1], tensors)[:2])
    return 2 * tokens * (_size(node.input[1], tensors) + _size(node.input[2], tensors) + gates)


def _attention(node: onnx.NodeProto, tensors: Tensors) -> int:
    found = attention_ops.described(node, tensors)
    flops = attention_ops.attention_flops(found.shape, found.value_width, is_causal=found.is_causal)
    tokens = found.batch * found.queries
    if op_of(node) in (ORT + "Attention", ORT + "QAttention"):
        depth, columns = shape_of(node.input[1], tensors)
        flops += tokens * columns * (2 * depth + bool(input_at(node, 2)))
    elif op_of(node) == ORT + "MultiHeadAttention" and input_at(node, 3):
        flops += sum(_size(name, tensors) for name in node.input[:3] if name)
    if attribute(node, "do_rotary"):
        flops += _ROTARY * tokens * (found.heads + found.key_heads) * found.width
    return flops


_RULES: dict[str, Callable[[onnx.NodeProto, Tensors], int]] = {
    **dict.fromkeys(_PER_OUTPUT, _per_output),
    **dict.fromkeys(_PER_INPUT, _per_input),
    **dict.fromkeys(_ops("Max Mean Min Sum"), _variadic),
    **dict.fromkeys(_ops("Scatter ScatterElements ScatterND"), _scatter),
    **dict.fromkeys(_ops("AveragePool LpPool MaxPool"), _pool),
    **dict.fromkeys(_ops("Resize Upsample"), _resize),
    **dict.fromkeys(_ops("Gemm MatMul MatMulInteger QLinearMatMul"), _product),
    **dict.fromkeys(ort_ops("FusedGemm FusedMatMul GemmFastGelu"), _product),
    **dict.fromkeys(ort_ops("DynamicQuantizeMatMul MatMulIntegerToFloat MatMulNBits"), _product),
    **dict.fromkeys((*_ops("Conv ConvInteger ConvTranspose QLinearConv"), ORT + "FusedConv"), _convolution),
    **dict.fromkeys(_ops("GRU LSTM RNN"), _recurrence),
    **dict.fromkeys(attention_ops.READERS, _attention),
    "Einsum": _einsum,
}
