"""Finds the matrix product in a node: a MatMul or its kin, an Einsum, or a 1x1 convolution."""

import math

import numpy as np
import onnx

from kernelgate.models import einsum
from kernelgate.models.calls import Call, checked
from kernelgate.models.errors import LeftOutError
from kernelgate.models.inference import Inference
from kernelgate.models.nodes import Shape, attribute, op_of
from kernelgate.models.ort_shapes import upright_operands
from kernelgate.models.tensors import shape_of
from kernelgate.planning.limits import FLOATS


def of_matmul(node: onnx.NodeProto, tensors: Inference) -> Call:
    """Matrices that share their B are the rows of one product, unless they are transposed."""
    (*a_stack, m, k), (*b_stack, _, n) = upright_operands(node, tensors)
    shape_of(node.output[0], tensors)
    a_transposed, b_transposed = (
        len(shape_of(name, tensors)) > 1 and bool(attribute(node, key)) != is_swapped(name, tensors)
        for name, key in zip(node.input, ("transA", "transB"), strict=False)
    )
    matrices = math.prod(np.broadcast_shapes(a_stack, b_stack))
    is_stacked = math.prod(b_stack) == 1 and not a_transposed
    shape = (1, matrices * m, n, k) if is_stacked else (matrices, m, n, k)
    return _call(node, tensors, shape, a_transposed, b_transposed)


def of_einsum(node: onnx.NodeProto, tensors: Inference) -> Call:
    equation = einsum.equation_of(node, tensors)
    for at, name in enumerate(node.input):
        if is_swapped(name, tensors):
            equation = equation.with_last_axes_swapped(at)
    return _call(node, tensors, *einsum.as_product(equation))


def of_convolution(node: onnx.NodeProto, tensors: Inference) -> Call:
    """For each image and group, the filters times the pixels that the stride picks."""
    filters, depth, *kernel = shape_of(node.input[1], tensors)
    if math.prod(kernel) != 1 or any(attribute(node, "pads", ())):
        raise LeftOutError("only a 1x1 convolution without padding is a matrix product")
    (images, _, *pixels), groups = shape_of(node.output[0], tensors), attribute(node, "group", 1)
    return _call(node, tensors, (images * groups, filters // groups, math.prod(pixels), depth))


def is_swapped(name: str, tensors: Inference) -> bool:
    """Whether a Transpose of only the last two axes makes it. A product reads such an operand in place."""
    maker, rank = tensors.makers.get(name), len(tensors[name].shape or ())
    if maker is None or op_of(maker) != "Transpose" or rank < 2:
        return False
    return list(attribute(maker, "perm", range(rank)[::-1])) == [*range(rank - 2), rank - 1, rank - 2]


def _call(
    node: onnx.NodeProto,
    tensors: Inference,
    shape: Shape,
    a_transposed: bool = False,
    b_transposed: bool = False,
) -> Call:
    flags = {"a_transposed": a_transposed, "b_transposed": b_transposed}
    keys = tuple((key, True) for key, is_set in flags.items() if is_set)
    return checked(Call("gemm", shape, tensors[node.input[0]].dtype, (*keys, ("call", "matmul"))), FLOATS)
