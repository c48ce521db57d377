"""The functions that users make nodes with. A `name` shows in the text form and in errors."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike, NDArray

from kernelgate.graph.nodes import Node, arithmetic, make
from kernelgate.graph.shapes import Dim


def input(name: str, shape: Sequence[Dim], dtype: DTypeLike = "float32") -> Node:
    """A dimension is a size, or a name for a size that each call may choose."""
    return make("input", name=name, shape=shape, dtype=dtype)


def constant(value: NDArray[Any], *, name: str | None = None) -> Node:
    """Keeps a copy of `value`."""
    return make("constant", name=name, value=value)


def matmul(a: Node, b: Node, *, name: str | None = None) -> Node:
    return make("matmul", a, b, name=name)


def add(a: Node | float, b: Node | float, *, name: str | None = None) -> Node:
    return arithmetic("add", a, b, name=name)


def subtract(a: Node | float, b: Node | float, *, name: str | None = None) -> Node:
    return arithmetic("subtract", a, b, name=name)


def multiply(a: Node | float, b: Node | float, *, name: str | None = None) -> Node:
    return arithmetic("multiply", a, b, name=name)


def divide(a: Node | float, b: Node | float, *, name: str | None = None) -> Node:
    return arithmetic("divide", a, b, name=name)


def maximum(a: Node | float, b: Node | float, *, name: str | None = None) -> Node:
    return arithmetic("maximum", a, b, name=name)


def minimum(a: Node | float, b: Node | float, *, name: str | None = None) -> Node:
    return arithmetic("minimum", a, b, name=name)


def clamp(x: Node, low: Node | float, high: Node | float, *, name: str | None = None) -> Node:
    return minimum(maximum(x, low), high, name=name)


def exp(x: Node, *, name: str | None = None) -> Node:
    return make("exp", x, name=name)


def relu(x: Node, *, name: str | None = None) -> Node:
    return make("relu", x, name=name)


def sigmoid(x: Node, *, name: str | None = None) -> Node:
    return make("sigmoid", x, name=name)


def reduce(
    x: Node,
    op: str,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    *,
    name: str | None = None,
) -> Node:
    return make("reduce", x, name=name, op=op, axes=axis, keepdims=keepdims)


def softmax(x: Node, axis: int = -1, *, name: str | None = None) -> Node:
    """A row that is all minus infinity gives zeros."""
    return make("softmax", x, name=name, axis=axis)


def attention(
    q: Node,
    k: Node,
    v: Node,
    mask: Node | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    name: str | None = None,
) -> Node:
    """As `kernelgate.kernels.attention`, on nodes [..., heads, tokens, width]. It is always fused."""
    if isinstance(k, Node) and (rank := len(k.shape)) >= 2:
        k = transpose(k, (*range(rank - 2), rank - 1, rank - 2))
    masks = [] if mask is None else [mask]
    return make("attention", q, k, v, *masks, name=name, scale=scale, is_causal=is_causal)


def transpose(x: Node, order: Sequence[int], *, name: str | None = None) -> Node:
    return make("transpose", x, name=name, order=order)


def reshape(x: Node, shape: Sequence[Dim], *, name: str | None = None) -> Node:
    """A dimension may be a product such as "batch*tokens", and one may be -1."""
    return make("reshape", x, name=name, shape=shape)
