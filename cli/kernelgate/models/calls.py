"""What one node of a model asks of the library, as the entry of a cases file."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import onnx

from kernelgate.models.inference import Inference, attribute, op_of
from kernelgate.planning.limits import FLOATS

REDUCTIONS = {
    "ReduceMax": "max",
    "ReduceMin": "min",
    "ReduceSum": "sum",
    "ReduceProd": "prod",
    "ReduceMean": "mean",
    "GlobalMaxPool": "max",
    "GlobalAveragePool": "mean",
}


class Call(NamedTuple):
    """Equal calls are merged."""

    table: str
    shape: tuple[int, ...]
    dtype: str
    keys: tuple[tuple[str, str | int | tuple[int, ...]], ...] = ()


class LeftOutError(Exception):
    """Why a node gives no case. `needs` are the open dimensions that would mend that."""

    def __init__(self, reason: str, needs: Collection[str] = ()) -> None:
        super().__init__(reason)
        self.needs = needs


def shape_of(name: str, tensors: Inference) -> tuple[int, ...]:
    tensor = tensors[name]
    if tensor.shape is None:
        raise LeftOutError(str(tensor.cause), tensor.needs)
    return tensor.shape


def require_floats(node: onnx.NodeProto, tensors: Inference) -> None:
    """In QDQ form, a quantised operator is written as a float one that follows a DequantizeLinear."""
    operands = node.input[: 3 if op_of(node) == "Attention" else 2]
    if any(tensors[name].is_quantised for name in operands):
        raise LeftOutError("it is quantised, and the suites measure floats")


def checked(call: Call, dtypes: Collection[str]) -> Call:
    if call.dtype not in dtypes:
        raise LeftOutError(f"the {call.table} suite does not take {call.dtype}")
    if 0 in call.shape:
        raise LeftOutError("it is empty at these sizes")
    return call


def product(node: onnx.NodeProto, tensors: Inference) -> Call:
    """Of a MatMul or a Gemm. Matrices that share their B are the rows of one product."""
    a, b, _ = (shape_of(name, tensors) for name in (*node.input[:2], node.output[0]))
    keys = tuple(
        (key, True)
        for name, key in (("transA", "a_transposed"), ("transB", "b_transposed"))
        if attribute(node, name)
    )
    a, b = a[::-1] if attribute(node, "transA") else a, b[::-1] if attribute(node, "transB") else b
    (*a_stack, m, k), (*b_stack, _, n) = a if len(a) > 1 else (1, *a), b if len(b) > 1 else (*b, 1)
    matrices = math.prod(np.broadcast_shapes(a_stack, b_stack))
    shape = (1, matrices * m, n, k) if math.prod(b_stack) == 1 else (matrices, m, n, k)
    return checked(Call("gemm", shape, tensors[node.input[0]].dtype, (*keys, ("call", "matmul"))), FLOATS)


def reduction(node: onnx.NodeProto, tensors: Inference) -> Call:
    """Neighbouring axes are merged, and those of size 1 dropped, since that is the same work."""
    shape, axes = shape_of(node.input[0], tensors), attribute(node, "axes", [])
    if any(node.input[1:]):
        if (given := tensors[node.input[1]]).value is None:
            raise LeftOutError("its axes depend on values that the file does not hold", given.needs)
        axes = given.value.ravel().tolist()
    shape_of(node.output[0], tensors)
    if op_of(node).startswith("Global"):
        axes = range(2, len(shape))
    elif not (axes or attribute(node, "noop_with_empty_axes")):
        axes = range(len(shape))
    runs: list[tuple[int, bool]] = []
    for at, size in enumerate(shape):
        is_reduced = at in axes or at - len(shape) in axes
        if size != 1:
            runs.append((size * runs.pop()[0] if runs and runs[-1][1] == is_reduced else size, is_reduced))
    if not (reduced := tuple(at for at, (_, is_reduced) in enumerate(runs) if is_reduced)):
        raise LeftOutError("it has nothing to reduce at these sizes")
    keys = ("op", REDUCTIONS[op_of(node)]), ("axes", reduced)
    return checked(
        Call("reduce", tuple(size for size, _ in runs), tensors[node.input[0]].dtype, keys), FLOATS
    )
