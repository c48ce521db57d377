"""What one node of a model asks of the library, as the entry of a cases file."""

import math
from collections.abc import Collection
from typing import NamedTuple

import onnx

from kernelgate.models.attention_ops import attention_flops
from kernelgate.models.errors import IN_EXTERNAL_DATA, LeftOutError
from kernelgate.models.inference import Inference
from kernelgate.models.nodes import attribute, op_of
from kernelgate.models.tensors import shape_of
from kernelgate.planning.limits import FLOATS

QUANTISED = "it is quantised, and the suites measure floats"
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

    @property
    def flops(self) -> int:
        """As the table's suite counts them, so that a report can add up those of the cases that it timed."""
        if self.table == "attention":
            return attention_flops(self.shape, self.shape[4], is_causal=("is_causal", True) in self.keys)
        return math.prod(self.shape) * (2 if self.table == "gemm" else 1)


def require_floats(node: onnx.NodeProto, tensors: Inference) -> None:
    """In QDQ form, a quantised operator is written as a float one that follows a DequantizeLinear."""
    operands = node.input[: 3 if op_of(node) == "Attention" else 2]
    if any(tensors[name].is_quantised for name in operands):
        raise LeftOutError(QUANTISED)


def checked(call: Call, dtypes: Collection[str]) -> Call:
    if call.dtype not in dtypes:
        raise LeftOutError(f"the {call.table} suite does not take {call.dtype}")
    if 0 in call.shape:
        raise LeftOutError("it is empty at these sizes")
    return call


def reduction(node: onnx.NodeProto, tensors: Inference) -> Call:
    """Neighbouring axes are merged, and those of size 1 dropped, since that is the same work."""
    shape, axes = shape_of(node.input[0], tensors), attribute(node, "axes", [])
    if any(node.input[1:]):
        if (given := tensors[node.input[1]]).value is None:
            lacking = IN_EXTERNAL_DATA if given.is_external else "values that the file does not hold"
            raise LeftOutError(f"its axes depend on {lacking}")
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
