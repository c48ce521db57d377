"""OpenVINO's SplitDimensionM, as a graph rewrite."""

import math

from kernelgate.graph import shapes
from kernelgate.graph.building import reshape, transpose
from kernelgate.graph.graphs import Graph
from kernelgate.graph.inference import ACTIVATION_OPS, ELEMENTWISE
from kernelgate.graph.nodes import Node
from kernelgate.graph.passes.attention import Block, find_block, fuse
from kernelgate.graph.rewriting import Pass
from kernelgate.planning import SPLIT_M, DeviceTraits, split_m
from kernelgate.planning.limits import MOST_AXES, checked_size
from kernelgate.planning.split import MIN_KERNEL_M, Split
from kernelgate.planning.tuning import in_force

# How far before a product its operands' elementwise steps count as part of the subgraph.
_DEEPEST_PROLOGUE = 8


class SplitDimensionM(Pass):
    """Cuts attention's M query rows into batch_m tasks of kernel_m rows, by a variant of `split_m`.

    Where the tasks are known and equal, the subgraph is reshaped. Otherwise no reshape can say it, so the
    subgraph is fused, and the node carries the rule to each call. An executor fills in `concurrency`.
    Under a tuning file for attention, `auto` always leaves the split to the call, where the file applies.
    """

    def __init__(
        self, variant: str = "auto", *, concurrency: int | None = None, min_kernel_m: int = MIN_KERNEL_M
    ) -> None:
        SPLIT_M.check(variant)
        self._variant, self._min_kernel_m = variant, checked_size(min_kernel_m, "min_kernel_m")
        self._concurrency = None if concurrency is None else checked_size(concurrency, "concurrency")
        self._is_tuned = False

    def for_device(self, device: DeviceTraits) -> Pass:
        concurrency = self._concurrency or device.compute_units
        bound = SplitDimensionM(self._variant, concurrency=concurrency, min_kernel_m=self._min_kernel_m)
        tuning = in_force(device.name) if self._variant == "auto" else None
        bound._is_tuned = bool(tuning and "attention" in tuning.operations)
        return bound

    def rewrite(self, node: Node, graph: Graph) -> Node | None:
        if self._variant == "none":
            return None
        if node.op == "attention":
            # Under `auto`, heads that share their keys may become one task.
            regroups = self._variant == "auto" and node.inputs[1].shape[:-2] != node.shape[:-2]
            is_open = "split" not in node.attributes and (
                regroups or self._is_tuned or self._may_split(node.shape[:-1])
            )
            return self._carrying_the_rule(node) if is_open else None
        ends_in_transpose = node.op == "transpose" and graph.uses(node.inputs[0]) == 1
        block = find_block(node.inputs[0] if ends_in_transpose else node, graph)
        if block and self._is_tuned and not ends_in_transpose and (fused := fuse(block)):
            return self._carrying_the_rule(fused)
        if block is None or not self._may_split(rows := block.result.shape[:-1]):
            return None
        split = self._split(rows)
        if split and math.prod(split) == rows[-1] and len(node.shape) < MOST_AXES:
            return _Reshaper(graph, split).reshaped(block, node)
        fused = None if ends_in_transpose else fuse(block)
        return fused and self._carrying_the_rule(fused)

    def _split(self, rows: shapes.Shape) -> Split | None:
        """If it can be known now."""
        if (sizes := shapes.static(rows)) is None or self._concurrency is None:
            return None
        batch, m = math.prod(sizes[:-1]), sizes[-1]
        return split_m(batch, m, self._concurrency, variant=self._variant, min_kernel_m=self._min_kernel_m)

    def _may_split(self, rows: shapes.Shape) -> bool:
        if 0 in rows or rows[-1] == 1:
            return False
        return shapes.static(rows) is None or self._concurrency is None or self._split(rows) is not None

    def _carrying_the_rule(self, fused: Node) -> Node:
        given = {} if self._concurrency is None else {"concurrency": self._concurrency}
        return fused.replace(split=self._variant, **given, min_kernel_m=self._min_kernel_m)


class _Reshaper:
    """Gives each tensor of a block one more axis. Only the block's inputs and its output are reshaped."""

    def __init__(self, graph: Graph, split: Split) -> None:
        self._graph, self._split = graph, split

    def reshaped(self, block: Block, last: Node) -> Node:
        """`last` is the block's result, or a transpose of it."""
        q, k = block.scores.inputs
        old, new = block.scores, block.scores.replace(self._operand(q, True), self._operand(k, False))
        for step in block.steps:
            old, new = (
                step,
                step.replace(*(new if each is old else self._operand(each, True) for each in step.inputs)),
            )
        weights = block.weights.replace(new, axis=-1)
        new = block.result.replace(weights, self._operand(block.result.inputs[1], False))
        if last is not block.result:
            new = transpose(new, _widened(last.attributes["order"], len(last.shape) - 2))
        return reshape(new, last.shape)

    def _operand(self, node: Node, has_rows: bool, depth: int = 0) -> Node:
        """Q and the masks have M's rows. K and V are the same for every task."""
        if len(node.shape) < 2:
            return node
        is_own = self._graph.uses(node) == 1
        if is_own and node.op in ELEMENTWISE and depth < _DEEPEST_PROLOGUE and not _ends_a_layer(node):
            return node.replace(*(self._operand(each, has_rows, depth + 1) for each in node.inputs))
        if is_own and node.op == "transpose":
            order = node.attributes["order"]
            return node.replace(
                self._input(node.inputs[0], order[-2], has_rows), order=_widened(order, order[-2])
            )
        return self._input(node, len(node.shape) - 2, has_rows)

    def _input(self, node: Node, axis: int, has_rows: bool) -> Node:
        size = node.shape[axis]
        pair = self._split if has_rows and size != 1 else (1, size)
        return reshape(node, (*node.shape[:axis], *pair, *node.shape[axis + 1 :]))


def _ends_a_layer(node: Node) -> bool:
    """A projection's bias and activation stay with its product, so that they can be fused."""
    node = node.inputs[0] if node.op in ACTIVATION_OPS else node
    return any(each.op == "matmul" for each in (node, *(node.inputs if node.op == "add" else ())))


def _widened(order: tuple[int, ...], axis: int) -> list[int]:
    """The order once `axis` has become two."""
    return [new for old in order for new in ((old, old + 1) if old == axis else (old + (old > axis),))]
