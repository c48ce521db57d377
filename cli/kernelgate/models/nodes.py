"""Reads the parts of an ONNX node."""

from collections.abc import Iterator
from typing import Any

import onnx
from onnx import helper

Shape = tuple[int, ...]

ORT = "com.microsoft."
"""Starts the name of each of onnxruntime's own operators."""


def op_of(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def ort_ops(names: str) -> list[str]:
    return [ORT + name for name in names.split()]


def input_at(node: onnx.NodeProto, position: int) -> str:
    """The name of an optional input, which is empty if the node lacks it."""
    return str(node.input[position]) if position < len(node.input) else ""


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (each.g for each in node.attribute if each.type == onnx.AttributeProto.GRAPH)


def inner_nodes(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    for inner in (each for graph in subgraphs(node) for each in graph.node):
        yield inner
        yield from inner_nodes(inner)


def attribute(node: onnx.NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)
