"""Finds attention in a model: ONNX's own operator, or two products with a softmax between them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import onnx

from kernelgate.models.calls import Call, LeftOutError, checked, require_floats, shape_of
from kernelgate.models.inference import Inference, attribute, op_of
from kernelgate.planning.limits import SINGLES, WIDEST_ATTENTION, heads_nest

# What exporters put around the softmax: casts, views, the scale, masks, and a guard against NaN.
_PASSING = ("Cast", "CastLike", "Identity", "Dropout", "Reshape")
_MASKING = ("Add", "Sub", "Where")
_ON_SCORES = (*_PASSING, *_MASKING, "Mul", "Div", "Max")
_ON_WEIGHTS = (*_PASSING, "Where")
_MOST_STEPS = 8

Nodes = list[onnx.NodeProto]
Settings = dict[str, str | int | None]


class Block(NamedTuple):
    """The nodes of a model that make one attention call."""

    call: Call
    nodes: Nodes
    """All that the call stands for."""


def fused(node: onnx.NodeProto, tensors: Inference) -> Call:
    """Of the operator Attention."""
    q, k, v = (shape_of(name, tensors) for name in node.input[:3])
    shape_of(node.output[0], tensors)
    if len(q) == 3:
        heads, shared = attribute(node, "q_num_heads"), attribute(node, "kv_num_heads")
        q, k, v = (
            (each[0], count, each[1], each[2] // count)
            for each, count in ((q, heads), (k, shared), (v, shared))
        )
    mask_name, past_name, _, lengths_name = (*node.input[3:], "", "", "", "")[:4]
    keys = k[2] + (shape_of(past_name, tensors)[2] if past_name else 0)
    _require_plain(node, q, k, keys)
    masks = [shape_of(mask_name, tensors)] if mask_name else []
    if lengths_name:
        masks.append((1, keys))
    # The first query sees the past and the first new key, so a single new key leaves nothing to mask.
    is_causal = bool(attribute(node, "is_causal")) and k[2] > 1
    if is_causal and (keys > k[2] or lengths_name):  # The kernel's first query sees only the first key.
        is_causal, masks = False, [*masks, (q[2], keys)]
    mask = _mask_kind(masks)
    settings: Settings = {
        "mask": mask,
        "boolean_mask": bool(mask and mask_name) and tensors[mask_name].dtype == "bool",
        "is_causal": is_causal,
        "key_heads": k[1] if k[1] < q[1] else None,
    }
    return _call((*q[:3], keys, q[3]), v[3], tensors[node.input[0]].dtype, settings)


def _require_plain(node: onnx.NodeProto, q: Sequence[int], k: Sequence[int], keys: int) -> None:
    """A window as long as the sequence hides nothing, and neither does one on the right of a causal query."""
    sides = ("left",) if attribute(node, "is_causal") else ("left", "right")
    if any(0 <= attribute(node, f"{side}_window_size", -1) < max(keys, q[2]) - 1 for side in sides):
        raise LeftOutError("the attention suite has no sliding window")
    if attribute(node, "softcap"):
        raise LeftOutError("the attention suite does not cap its scores")
    if any(node.output[3:]):
        raise LeftOutError("it also gives its scores, which the attention suite never stores")
    if not heads_nest(q[1], k[1], k[1]):
        raise LeftOutError(f"its {k[1]} key heads do not divide its {q[1]} query heads")


def blocks(tensors: Inference) -> Iterator[Block]:
    """Where the kernel could not run one, its products are left to be cases of their own."""
    makers = {name: node for node in tensors.nodes for name in node.output}

    def trail(name: str, steps: Sequence[str], end: str, depth: int = 0) -> Nodes:
        """From a node of the op `end` to the one that makes `name`."""
        if (node := makers.get(name)) is None or depth > _MOST_STEPS:
            return []
        if op_of(node) == end:
            return [node]
        size = math.prod(tensors[name].shape or ())
        carriers = (each for each in node.input if math.prod(tensors[each].shape or ()) == size)
        trails = (trail(each, steps, end, depth + 1) for each in carriers if op_of(node) in steps)
        return [*shortest, node] if (shortest := min(filter(None, trails), key=len, default=None)) else []

    for last in tensors.nodes:
        weights = trail(last.input[0], _ON_WEIGHTS, "Softmax") if op_of(last) == "MatMul" else []
        if scores := weights and trail(weights[0].input[0], _ON_SCORES, "MatMul"):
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
    shape = (math.prod(stack[:-1]), math.prod(stack[-1:]), m, keys, q[-1])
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
