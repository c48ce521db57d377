"""The reference: a graph in float64 numpy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelgate.graph import shapes
from kernelgate.graph.graphs import Graph, bind, require_graph, require_names
from kernelgate.graph.nodes import GraphError, Node
from kernelgate.planning.expressions import Argument, Expression, Term

Values = NDArray[np.float64]

_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "negative": np.negative,
    "exp": np.exp,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "matmul": np.matmul,
    "none": lambda x: x,
}


def evaluate(graph: Graph, inputs: Mapping[str, ArrayLike]) -> dict[str, Values]:
    """The outputs by name, in float64 whatever the graph's dtypes."""
    require_graph(graph)
    require_names(graph, inputs)
    arrays = {name: _real(name, each) for name, each in inputs.items()}
    _require_kinds_of_masks(graph, inputs)
    sizes = bind(graph, {name: each.shape for name, each in arrays.items()})
    values = {node: arrays[name] for name, node in graph.inputs.items()}
    unread = {node: graph.uses(node) for node in graph.nodes}
    with np.errstate(all="ignore"):
        for node in graph.nodes[len(graph.inputs) :]:
            values[node] = np.asarray(_apply(node, [values[each] for each in node.inputs], sizes), np.float64)
            for each in node.inputs:
                unread[each] -= 1
                if not unread[each]:
                    del values[each]
    return {name: values[node].copy() for name, node in graph.outputs.items()}


def _real(name: str, values: ArrayLike) -> Values:
    try:
        return np.asarray(values).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise GraphError(f"input {name!r} must be a numpy array of real numbers: {error}") from None


def _require_kinds_of_masks(graph: Graph, inputs: Mapping[str, ArrayLike]) -> None:
    """A boolean mask and an added one mean opposite things by 0."""
    masks = {mask for node in graph.nodes if node.op == "attention" for mask in node.inputs[3:]}
    for name, node in graph.inputs.items():
        if node.dtype == "bool" or node in masks:
            given = np.asarray(inputs[name]).dtype
            if (given.kind == "b") != (node.dtype == "bool"):
                raise GraphError(f"input {name!r} is a mask of dtype {node.dtype}, and cannot be {given}")


def _apply(node: Node, operands: Sequence[Values], sizes: Mapping[str, int]) -> Any:
    settings = node.attributes
    match node.op:
        case "constant" | "scalar":
            return settings["value"]
        case "fused":
            return _term(settings["expression"], operands)
        case "softmax":
            return _softmax(_term(settings.get("expression", Argument(0)), operands), settings["axis"])
        case "reduce" if settings["op"] == "mean":  # numpy.mean warns of an empty axis.
            count = np.prod([operands[0].shape[axis] for axis in settings["axes"]])
            return operands[0].sum(settings["axes"], keepdims=settings["keepdims"]) / count
        case "reduce":
            return getattr(np, settings["op"])(operands[0], settings["axes"], keepdims=settings["keepdims"])
        case "transpose":
            return operands[0].transpose(settings["order"])
        case "reshape":
            return operands[0].reshape(shapes.resolve(node.shape, sizes))
        case "linear":
            return _FUNCTIONS[settings["activation"]](operands[0] @ operands[1] + sum(operands[2:]))
        case "attention":
            return _attention(node, *operands)
    return _FUNCTIONS[node.op](*operands)


def _attention(node: Node, q: Values, k: Values, v: Values, mask: Values | None = None) -> Values:
    heads = (1, *q.shape)[-3]
    k, v = (
        each.repeat(heads // each.shape[-3], -3) if 1 < (1, *each.shape)[-3] < heads else each
        for each in (k, v)
    )
    scores = q @ k * node.attributes["scale"]
    if mask is not None:
        scores = scores + (np.where(mask, 0, -np.inf) if node.inputs[3].dtype == "bool" else mask)
    if node.attributes.get("is_causal"):
        scores = np.where(np.tri(scores.shape[-2], scores.shape[-1], dtype=bool), scores, -np.inf)
    return _softmax(scores, -1) @ v


def _term(term: Term, operands: Sequence[Values]) -> Any:
    if isinstance(term, Expression):
        return _FUNCTIONS[term.function](*(_term(each, operands) for each in term.operands))
    return operands[term.index] if isinstance(term, Argument) else term


def _softmax(x: Values, axis: int) -> Values:
    largest = x.max(axis, keepdims=True, initial=-np.inf)
    weights = np.exp(x - np.where(largest == -np.inf, 0, largest))
    total = weights.sum(axis, keepdims=True)
    return np.asarray(weights / np.where(total == 0, 1, total))
