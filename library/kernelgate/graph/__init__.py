"""Graphs of the library's operations, and passes that rewrite them. Only `Executor` needs OpenCL."""

from typing import TYPE_CHECKING

from kernelgate.graph.building import (
    add,
    attention,
    clamp,
    constant,
    divide,
    exp,
    input,
    matmul,
    maximum,
    minimum,
    multiply,
    reduce,
    relu,
    reshape,
    sigmoid,
    softmax,
    subtract,
    transpose,
)
from kernelgate.graph.evaluator import evaluate
from kernelgate.graph.graphs import Graph
from kernelgate.graph.nodes import GraphError, Node
from kernelgate.graph.passes.attention import FuseAttention
from kernelgate.graph.passes.decompose import DecomposeReduceForScalarOutput
from kernelgate.graph.passes.elementwise import FuseElementwise
from kernelgate.graph.passes.linear import FuseLinear
from kernelgate.graph.passes.split import SplitDimensionM
from kernelgate.graph.patterns import Pattern
from kernelgate.graph.pipelines import PIPELINE, Pipeline
from kernelgate.graph.rewriting import Pass, rewrite

if TYPE_CHECKING:
    from kernelgate.graph.executor.running import Executor
else:

    def __getattr__(name: str) -> object:
        if name != "Executor":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from kernelgate.graph.executor.running import Executor

        return Executor


__all__ = [
    "PIPELINE",
    "DecomposeReduceForScalarOutput",
    "Executor",
    "FuseAttention",
    "FuseElementwise",
    "FuseLinear",
    "Graph",
    "GraphError",
    "Node",
    "Pass",
    "Pattern",
    "Pipeline",
    "SplitDimensionM",
    "add",
    "attention",
    "clamp",
    "constant",
    "divide",
    "evaluate",
    "exp",
    "input",
    "matmul",
    "maximum",
    "minimum",
    "multiply",
    "reduce",
    "relu",
    "reshape",
    "rewrite",
    "sigmoid",
    "softmax",
    "subtract",
    "transpose",
]
