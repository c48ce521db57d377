"""Reads an Einsum's equation, and finds the matrix product in it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import onnx

from kernelgate.models.errors import LeftOutError
from kernelgate.models.nodes import Shape, attribute
from kernelgate.models.tensors import Tensors, shape_of

_NO_PRODUCT = "its equation is not a product of two matrices"

Labels = Sequence[str]


class Equation(NamedTuple):
    """An Einsum's axes by label. Those of an ellipsis are numbered from its end."""

    operands: Sequence[Labels]
    result: Labels
    shapes: Sequence[Shape]

    @property
    def sizes(self) -> dict[str, int]:
        """After broadcasting."""
        sizes: dict[str, int] = {}
        for labels, shape in zip(self.operands, self.shapes, strict=True):
            for label, size in zip(labels, shape, strict=True):
                if sizes.get(label, 1) == 1:
                    sizes[label] = size
                elif size not in (1, sizes[label]):
                    raise LeftOutError(f"its axis {label} has both {sizes[label]} and {size} elements")
        return sizes

    @property
    def sums(self) -> bool:
        return any(label not in self.result for labels in self.operands for label in labels)

    def with_last_axes_swapped(self, operand: int) -> "Equation":
        operands, shapes = list(self.operands), list(self.shapes)
        labels, shape = operands[operand], shapes[operand]
        operands[operand] = [*labels[:-2], labels[-1], labels[-2]]
        shapes[operand] = (*shape[:-2], shape[-1], shape[-2])
        return Equation(operands, self.result, shapes)


def equation_of(node: onnx.NodeProto, tensors: Tensors) -> Equation:
    shapes = [shape_of(name, tensors) for name in node.input]
    text = attribute(node, "equation", b"").decode(errors="replace").replace(" ", "")
    left, arrow, right = text.partition("->")
    terms = left.split(",")
    operands = [_labels(term, len(shape)) for term, shape in zip(terms, shapes, strict=False)]
    if len(terms) != len(shapes) or list(map(len, operands)) != list(map(len, shapes)):
        raise LeftOutError("its equation does not fit its inputs")
    uses = Counter(label for labels in operands for label in labels)
    if not arrow:
        right = "..." + "".join(
            sorted(label for label, times in uses.items() if times == 1 and label.isalpha())
        )
    rank = len(right.replace("...", "")) + sum(label.isdigit() for label in uses)
    if not uses.keys() >= set(result := _labels(right, rank)):
        raise LeftOutError("its equation does not fit its inputs")
    return Equation(operands, result, shapes)


def _labels(term: str, rank: int) -> list[str]:
    before, dots, after = term.partition("...")
    hidden = rank - len(before) - len(after) if dots else 0
    return [*before, *map(str, range(hidden, 0, -1)), *after]


def as_product(equation: Equation) -> tuple[Shape, bool, bool]:
    """Matrices, m, n and k, and whether A and B are transposed. An operand's innermost axis decides that."""
    if len(equation.operands) != 2 or not equation.sums:
        raise LeftOutError(_NO_PRODUCT)
    sizes = equation.sizes
    a, b = (
        [label for label, size in zip(labels, shape, strict=True) if size != 1]
        for labels, shape in zip(equation.operands, equation.shapes, strict=True)
    )
    result = [label for label in equation.result if sizes[label] != 1]
    depth = {*a, *b} - {*result}
    if len({*a}) < len(a) or len({*b}) < len(b) or not depth <= {*a} & {*b}:
        raise LeftOutError(_NO_PRODUCT)
    if result and result[-1] not in b and {*b} - {*a}:  # The result's innermost axis is B's columns.
        a, b = b, a
    rows, columns = {*a} - {*b}, {*b} - {*a}
    a_transposed = bool(depth) and a[-1] in rows
    b_transposed = bool(columns) and b[-1] in depth
    # Axes on both sides of the summed ones cannot be merged, so the outer ones number the matrices.
    if a_transposed:
        rows -= _outside(a, depth)
    if depth and not b_transposed:
        columns -= _outside(b, depth)

    def size(labels: Iterable[str]) -> int:
        return math.prod(sizes[label] for label in labels)

    shape = size({*result} - rows - columns), size(rows), size(columns), size(depth)
    return shape, a_transposed, b_transposed


def _outside(labels: Labels, depth: set[str]) -> set[str]:
    return set(labels[: min(map(labels.index, depth))])
