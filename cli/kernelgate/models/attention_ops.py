"""Reads the fused attention operators, ONNX's and onnxruntime's, into one description."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import onnx

from kernelgate.models.errors import LeftOutError
from kernelgate.models.nodes import ORT, Shape, attribute, input_at, op_of
from kernelgate.models.tensors import Tensors, shape_of

_WINDOW = "the attention suite has no sliding window"
_SOFTCAP = "the attention suite does not cap its scores"
_SCORES = "it also gives its scores, which the attention suite never stores"
_SINK = "the attention suite adds no sink to its softmax"
_QUANTISED_CACHE = "its cache is quantised, and the suites measure floats"


@dataclass(frozen=True, kw_only=True)
class Attention:
    """The sizes and masks of one attention call."""

    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int | None
    """With those in the cache. None if data decides how much of the cache is in use."""
    width: int
    value_width: int
    masks: tuple[Shape, ...] = ()
    has_boolean_mask: bool = False
    is_causal: bool = False
    """As the kernel means it: the first query sees only the first key."""
    cache_length: int = 0
    """Of the cache that the node puts out."""
    obstacle: str | None = None
    """Why the attention suite cannot stand for it."""

    @property
    def shape(self) -> Shape:
        """As in a cases file."""
        if self.keys is None:
            raise LeftOutError("the length of its cache depends on values that the file does not hold")
        return self.batch, self.heads, self.queries, self.keys, self.width


def attention_flops(shape: Shape, value_width: int, *, is_causal: bool) -> int:
    """Of the two products, without the scores that causality hides. The attention suite counts the same."""
    batch, heads, queries, keys, width = shape
    seen = min(queries, keys)
    scores = queries * seen - seen * (seen - 1) // 2 if is_causal else queries * keys
    return 2 * batch * heads * scores * (width + value_width)


def _standard(node: onnx.NodeProto, tensors: Tensors) -> Attention:
    q, k, v = (shape_of(name, tensors) for name in node.input[:3])
    shape_of(node.output[0], tensors)
    if len(q) == 3:
        heads, shared = attribute(node, "q_num_heads"), attribute(node, "kv_num_heads")
        q, k, v = _by_head(q, heads), _by_head(k, shared), _by_head(v, shared)
    mask, lengths, keys = input_at(node, 3), input_at(node, 6), k[2] + _past(node, 4, tensors)
    # A window as long as the sequence hides nothing, and neither does one on the right of a causal query.
    sides = ("left",) if attribute(node, "is_causal") else ("left", "right")
    windows = (attribute(node, f"{side}_window_size", -1) for side in sides)
    found = replace(
        _of(q, k, v, keys),
        masks=_shapes_at(node, 3, tensors) + (((1, keys),) if lengths else ()),
        has_boolean_mask=bool(mask) and tensors[mask].dtype == "bool",
        obstacle=_first_that_holds(
            (_WINDOW, any(0 <= size < max(keys, q[2]) - 1 for size in windows)),
            (_SOFTCAP, attribute(node, "softcap")),
            (_SCORES, any(node.output[3:])),
        ),
    )
    # The first query sees the past and the first new key, so a single new key leaves nothing to mask.
    if attribute(node, "is_causal") and k[2] > 1:
        return _causal(found, is_shifted=keys > k[2] or bool(lengths))
    return found


def _projecting(node: onnx.NodeProto, tensors: Tensors) -> Attention:
    """onnxruntime's Attention and QAttention, whose first two inputs are those of the QKV projection."""
    (batch, tokens, _), (_, columns) = (shape_of(name, tensors) for name in node.input[:2])
    widths = attribute(node, "qkv_hidden_sizes", [columns // 3] * 3)
    q, k, v = (_by_head((batch, tokens, each), attribute(node, "num_heads")) for each in widths)
    is_quantised = node.op_type == "QAttention"
    past = _past(node, 8 if is_quantised else 4, tensors)
    masks = _key_masks(node, 5 if is_quantised else 3, tensors)
    found = replace(
        _of(q, k, v, past + tokens), masks=masks if is_quantised else masks + _shapes_at(node, 5, tensors)
    )
    if attribute(node, "past_present_share_buffer"):
        found = _in_shared_cache(found, past, _integer_at(node, 6, tensors))
    return _causal_if(found, attribute(node, "unidirectional"))


def _multi_head(node: onnx.NodeProto, tensors: Tensors) -> Attention:
    heads, query = attribute(node, "num_heads"), shape_of(node.input[0], tensors)
    key = shape_of(node.input[1], tensors) if input_at(node, 1) else query
    value = shape_of(node.input[2], tensors) if input_at(node, 2) else key
    q, k, v, past = (*(_by_head(each, heads) for each in (query, key, value)), _past(node, 6, tensors))
    found = replace(
        _of(q, k, v, past + k[2]),
        masks=_key_masks(node, 4, tensors) + _shapes_at(node, 5, tensors),
        obstacle=_SCORES if any(node.output[3:]) else None,
    )
    if input_at(node, 8):
        found = _in_shared_cache(found, past, _integer_at(node, 8, tensors))
    return _causal_if(found, attribute(node, "unidirectional"))


def _grouped(node: onnx.NodeProto, tensors: Tensors) -> Attention:
    heads, shared = attribute(node, "num_heads"), attribute(node, "kv_num_heads")
    if input_at(node, 1):
        q = _by_head(shape_of(node.input[0], tensors), heads)
        k, v = (_by_head(shape_of(name, tensors), shared) for name in node.input[1:3])
    else:
        batch, _, tokens, width = _by_head(shape_of(node.input[0], tensors), heads + 2 * shared)
        q, k, v = ((batch, count, tokens, width) for count in (heads, shared, shared))
    # The cache may be a buffer with room to spare, so the stated total counts where it is known.
    past, total = _past(node, 3, tensors), _integer_at(node, 6, tensors)
    keys, is_rolling = past + k[2] if total is None else total, attribute(node, "sliding_window_cache")
    if keys < k[2] or (keys > past + k[2] and not is_rolling):
        raise ValueError(f"a total length of {keys} does not fit {past} past and {k[2]} new keys")
    found = replace(
        _of(q, k, v, keys),
        masks=_shapes_at(node, 10, tensors),
        cache_length=past if is_rolling else max(past, keys),
        obstacle=_first_that_holds(
            (_WINDOW, 0 <= attribute(node, "local_window_size", -1) < keys),
            (_SOFTCAP, attribute(node, "softcap")),
            (_SCORES, any(node.output[3:])),
            (_SINK, input_at(node, 11) or attribute(node, "smooth_softmax") == 1),
            (_QUANTISED_CACHE, input_at(node, 12) or input_at(node, 13)),
        ),
    )
    return _causal_if(found, attribute(node, "causal", 1))


READERS: dict[str, Callable[[onnx.NodeProto, Tensors], Attention]] = {
    "Attention": _standard,
    ORT + "Attention": _projecting,
    ORT + "QAttention": _projecting,
    ORT + "MultiHeadAttention": _multi_head,
    ORT + "GroupQueryAttention": _grouped,
}


def described(node: onnx.NodeProto, tensors: Tensors) -> Attention:
    return READERS[op_of(node)](node, tensors)


def _of(q: Shape, k: Shape, v: Shape, keys: int) -> Attention:
    batch, heads, queries, width = q
    return Attention(
        batch=batch,
        heads=heads,
        key_heads=k[1],
        queries=queries,
        keys=keys,
        width=width,
        value_width=v[3],
        cache_length=keys,
    )


def _by_head(shape: Shape, heads: int) -> Shape:
    """Batch, heads, tokens and width. Five axes hold Q, K and V, or K and V, packed on the fourth."""
    if len(shape) == 4:
        return shape
    if len(shape) == 5:
        return shape[0], shape[2], shape[1], shape[4]
    batch, tokens, hidden = shape
    if not heads or hidden % heads:
        raise ValueError(f"{heads or 0} heads do not divide a width of {hidden}")
    return batch, heads, tokens, hidden // heads


def _causal(found: Attention, *, is_shifted: bool) -> Attention:
    """The kernel's first query sees only the first key, so causality after a cache takes a mask."""
    if is_shifted:
        return replace(found, masks=(*found.masks, (found.queries, found.keys or 0)))
    return replace(found, is_causal=True)


def _causal_if(found: Attention, is_stated: object) -> Attention:
    """In onnxruntime, a single query sees every key."""
    if is_stated and found.queries > 1:
        return _causal(found, is_shifted=(found.keys or 0) > found.queries)
    return found


def _in_shared_cache(found: Attention, capacity: int, used: int | None) -> Attention:
    return replace(found, keys=None if used is None else used + found.queries, cache_length=capacity)


def _shapes_at(node: onnx.NodeProto, position: int, tensors: Tensors) -> tuple[Shape, ...]:
    return (shape_of(name, tensors),) if (name := input_at(node, position)) else ()


def _past(node: onnx.NodeProto, position: int, tensors: Tensors) -> int:
    return sum(shape[-2] for shape in _shapes_at(node, position, tensors))


def _key_masks(node: onnx.NodeProto, position: int, tensors: Tensors) -> tuple[Shape, ...]:
    """With one axis or two, onnxruntime's mask is a length or a row of keys for each sequence."""
    one_row = (1, 2)
    return tuple(shape if len(shape) > 2 else one_row for shape in _shapes_at(node, position, tensors))


def _integer_at(node: onnx.NodeProto, position: int, tensors: Tensors) -> int | None:
    value = tensors[name].value if (name := input_at(node, position)) else None
    return None if value is None else int(value.item())


def _first_that_holds(*reasons: tuple[str, object]) -> str | None:
    return next((reason for reason, holds in reasons if holds), None)
