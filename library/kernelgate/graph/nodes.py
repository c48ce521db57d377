"""A node: one operation on the results of others, checked and given its shape as it is made."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from kernelgate.graph import inference, shapes
from kernelgate.graph.shapes import Shape


class GraphError(ValueError):
    """A graph is malformed, or its inputs contradict it."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Made by the functions of `kernelgate.graph`, and by `@`, `+`, `-`, `*` and `/`."""

    op: str
    inputs: "tuple[Node, ...]"
    attributes: Mapping[str, Any]
    shape: Shape
    dtype: str
    name: str | None

    __array_ufunc__ = None  # So that numpy's scalars leave arithmetic with a node to the node.

    def replace(self, *inputs: "Node", **attributes: Any) -> "Node":
        """A copy that has these inputs, if any are given, and these attributes or its `name` changed."""
        return make(self.op, *inputs or self.inputs, **{"name": self.name, **self.attributes, **attributes})

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(make, self.op, name=self.name, **self.attributes), self.inputs

    def __repr__(self) -> str:
        return f"<{self.op}{f' {self.name}' if self.name else ''}: {self.dtype}{shapes.show(self.shape)}>"

    def __matmul__(self, other: "Node") -> "Node":
        return make("matmul", self, other)

    def __neg__(self) -> "Node":
        return make("negative", self)

    def __add__(self, other: "Node | float") -> "Node":
        return arithmetic("add", self, other)

    def __radd__(self, other: float) -> "Node":
        return arithmetic("add", other, self)

    def __sub__(self, other: "Node | float") -> "Node":
        return arithmetic("subtract", self, other)

    def __rsub__(self, other: float) -> "Node":
        return arithmetic("subtract", other, self)

    def __mul__(self, other: "Node | float") -> "Node":
        return arithmetic("multiply", self, other)

    def __rmul__(self, other: float) -> "Node":
        return arithmetic("multiply", other, self)

    def __truediv__(self, other: "Node | float") -> "Node":
        return arithmetic("divide", self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return arithmetic("divide", other, self)


def make(op: str, /, *inputs: Node, name: str | None = None, **attributes: Any) -> Node:
    if op == "input" and name is None:
        raise GraphError("an input needs a name")
    try:
        if name is not None and not (isinstance(name, str) and name.isidentifier()):
            raise ValueError("a name must be a Python identifier")
        for each in inputs:
            if not isinstance(each, Node):
                raise ValueError(f"it takes nodes, not {type(each).__name__}: see input and constant")
        shape, dtype, checked = inference.infer(op, inputs, attributes)
    except (TypeError, ValueError, OverflowError) as error:
        operands = " and ".join(repr(each) for each in inputs if isinstance(each, Node))
        label = f"{op}{'' if name is None else f' {name!r}'}{operands and ' of '}{operands}"
        raise GraphError(f"{label}: {error}") from None
    return Node(op, inputs, MappingProxyType(checked), shape, dtype, name)


def arithmetic(op: str, *operands: Node | float, name: str | None = None) -> Node:
    """A number takes the dtype of the node beside it."""
    dtype = next((each.dtype for each in operands if isinstance(each, Node)), None)
    nodes: list[Any] = [
        make("scalar", value=each, dtype=dtype) if dtype and inference.is_number(each) else each
        for each in operands
    ]
    return make(op, *nodes, name=name)
