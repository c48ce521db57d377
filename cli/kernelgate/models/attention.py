"""Finds attention in a model: a fused operator, or two products with a softmax between them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import onnx

from kernelgate.models import attention_ops
from kernelgate.models.calls import Call, checked, require_floats
from kernelgate.models.errors import LeftOutError
from kernelgate.models.inference import Inference
from kernelgate.models.nodes import ORT, attribute, op_of
from kernelgate.models.ort_shapes import upright_operands
from kernelgate.models.tensors import shape_of
from kernelgate.planning.limits import SINGLES, WIDEST_ATTENTION, heads_nest

# What exporters put around the softmax: casts, views, the scale, masks, and a guard against NaN.
_PASSING = ("Cast", "CastLike", "Identity", "Dropout", "Reshape")
_MASKING = ("Add", "Sub", "Where")
_ON_SCORES = (*_PASSING, *_MASKING, "Mul", "Div", "Max")
_ON_WEIGHTS = (*_PASSING, "Where")
_PRODUCTS = ("MatMul", ORT + "FusedMatMul")
_MOST_STEPS = 8

Nodes = list[onnx.NodeProto]
Settings = dict[str, str | int | None]


class Block(NamedTuple):
    """The nodes of a model that make one attention call."""

    call: Call
    nodes: Nodes
    """All that the call stands for."""


def fused(node: onnx.NodeProto, tensors: Inference) -> Call:
    """Of an operator that is attention as a whole."""
    shape_of(node.output[0], tensors)
    found = attention_ops.described(node, tensors)
    if found.obstacle:
        raise LeftOutError(found.obstacle)
    if not heads_nest(found.heads, found.key_heads, found.key_heads):
        raise LeftOutError(f"its {found.key_heads} key heads do not divide its {found.heads} query heads")
    mask = _mask_kind(found.masks)
    settings: Settings = {
        "mask": mask,
        "boolean_mask": bool(mask) and found.has_boolean_mask,
        "is_causal": found.is_causal,
        "key_heads": found.key_heads if found.key_heads < found.heads else None,
    }
    return _call(found.shape, found.value_width, tensors[node.input[0]].dtype, settings)


def blocks(tensors: Inference) -> Iterator[Block]:
    """Where the kernel could not run one, its products are left to be cases of their own."""

    def trail(name: str, steps: Sequence[str], ends: Sequence[str], depth: int = 0) -> Nodes:
        """From a node of an op in `ends` to the one that makes `name`."""
        if (node := tensors.makers.get(name)) is None or depth > _MOST_STEPS:
            return []
        if op_of(node) in ends:
            return [node]
        size = math.prod(tensors[name].shape or ())
        carriers = (each for each in node.input if math.prod(tensors[each].shape or ()) == size)
        trails = (trail(each, steps, ends, depth + 1) for each in carriers if op_of(node) in steps)
        return [*shortest, node] if (shortest := min(filter(None, trails), key=len, default=None)) else []

    for last in tensors.nodes:
        is_plain = op_of(last) in _PRODUCTS and not (
            attribute(last, "transA") or attribute(last, "transBatchA")
        )
        weights = trail(last.input[0], _ON_WEIGHTS, ("Softmax",)) if is_plain else []
        if scores := weights and trail(weights[0].input[0], _ON_SCORES, _PRODUCTS):
            try:
                yield Block(_spelled_out(scores, weights[0], last, tensors), [*scores, *weights, last])
            except LeftOutError:
                continue


def _spelled_out(scores: Nodes, softmax: onnx.NodeProto, last: onnx.NodeProto, tensors: Inference) -> Call:
    for product in (scores[0], last):
        require_floats(product, tensors)
    q, raw, normalised, weights, result = (
        shape_of(name, tensors)
        for name in (scores[0].input[0], scores[0].output[0], softmax.input[0], last.input[0], last.output[0])
    )
    axis = attribute(softmax, "axis", -1 if tensors.opsets[""] >= 13 else 1)
    is_over_keys = axis in (-1, len(normalised) - 1) and raw[-2:] == normalised[-2:] == weights[-2:]
    if min(len(q), len(raw), len(result)) < 2 or not is_over_keys or result[:-1] != weights[:-1]:
        raise LeftOutError("it is no attention")
    masks = [
        shape_of(name, tensors)
        for before, step in itertools.pairwise(scores)
        if op_of(step) in _MASKING
        for name in step.input
        if name not in before.output
    ]
    *stack, m, keys = normalised
    shape = (
        math.prod(stack[:-1]),
        math.prod(stack[-1:]),
        m,
        keys,
        upright_operands(scores[0], tensors)[0][-1],
    )
    return _call(shape, result[-1], tensors[scores[0].input[0]].dtype, {"mask": _mask_kind(masks)})


def _mask_kind(shapes: Sequence[tuple[int, ...]]) -> str | None:
    if not any(math.prod(shape) > 1 for shape in shapes):
        return None
    return "full" if any(math.prod(shape[-2:-1]) > 1 for shape in shapes) else "padding"


def _call(shape: tuple[int, ...], value_width: int, dtype: str, settings: Settings) -> Call:
    if not value_width == shape[4] <= WIDEST_ATTENTION:
        raise LeftOutError(
            f"the attention suite needs one width for q, k and v, of at most {WIDEST_ATTENTION}"
        )
    return checked(
        Call("attention", shape, dtype, tuple((key, value) for key, value in settings.items() if value)),
        SINGLES,
    )
