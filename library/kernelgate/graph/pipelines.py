"""The ways to run a graph: which passes it goes through, and which kernel reduces."""

from typing import NamedTuple

from kernelgate.graph.graphs import Graph
from kernelgate.graph.passes.attention import FuseAttention
from kernelgate.graph.passes.decompose import DecomposeReduceForScalarOutput
from kernelgate.graph.passes.elementwise import FuseElementwise
from kernelgate.graph.passes.linear import FuseLinear
from kernelgate.graph.passes.split import SplitDimensionM
from kernelgate.graph.rewriting import Pass
from kernelgate.planning import DeviceTraits, Operation


class Pipeline(NamedTuple):
    passes: tuple[Pass, ...]
    reduce_variant: str = "auto"
    """The variant of `kernels.reduce` that runs the graph's reductions."""


PIPELINE: Operation[Graph, DeviceTraits, Pipeline] = Operation("pipeline", baseline="none", gives=Pipeline)


@PIPELINE.variant
def none(graph: Graph, device: DeviceTraits) -> Pipeline:
    """A kernel for each node. A reduction has one work-item for each result, as in OpenVINO before."""
    return Pipeline((), "single_item")


@PIPELINE.variant
def upstream(graph: Graph, device: DeviceTraits) -> Pipeline:
    """`none`, with OpenVINO's decomposition."""
    return Pipeline((DecomposeReduceForScalarOutput(),), "single_item")


@PIPELINE.variant
def auto(graph: Graph, device: DeviceTraits) -> Pipeline:
    """Every fusion. The tree needs no decomposition, which would only add launches."""
    return Pipeline((SplitDimensionM(), FuseAttention(), FuseLinear(), FuseElementwise()))
