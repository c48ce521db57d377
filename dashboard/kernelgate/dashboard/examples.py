"""A graph for each pass to work on."""

import math
from collections.abc import Callable
from typing import NamedTuple

from kernelgate import graph
from kernelgate.dashboard.schedules import Problem
from kernelgate.graph import Graph, Pass
from kernelgate.graph.blocks import attention_block, fusion_block

_WIDTH = 64
# Grounding DINO's tokens for an image of 800 by 1333, and a caption of four words or marks.
_IMAGE_TOKENS, _TEXT_TOKENS = 22223, 6
_ATTENTION = f"self-attention on the typed shape, with heads {_WIDTH} wide"
_DINO = "Grounding DINO's fusion block"


class Example(NamedTuple):
    """A pass, and a graph to show it on."""

    label: str
    subject: str
    build: Callable[[Problem], Graph]
    fixed_pass: Pass | None
    """None for SplitDimensionM, which the reader sets up."""


def _attention(problem: Problem) -> Graph:
    *outer, heads, m = (1, *problem.shape)
    return attention_block(math.prod(outer), heads, m, m, _WIDTH)


def _layer(problem: Problem) -> Graph:
    x = graph.input("x", (*problem.shape, _WIDTH))
    weights, bias = graph.input("weights", (_WIDTH, 4 * _WIDTH)), graph.input("bias", (4 * _WIDTH,))
    return Graph(y=graph.relu(x @ weights + bias))


EXAMPLES = {
    "split": Example("SplitDimensionM", _ATTENTION, _attention, None),
    "attention": Example("FuseAttention", _ATTENTION, _attention, graph.FuseAttention()),
    "linear": Example(
        "FuseLinear", f"a dense layer on the typed shape, with rows {_WIDTH} wide", _layer, graph.FuseLinear()
    ),
    "elementwise": Example("FuseElementwise", _DINO, lambda _: fusion_block(), graph.FuseElementwise()),
    "reduce-static": Example(
        "DecomposeReduceForScalarOutput, static",
        f"{_DINO}, with {_IMAGE_TOKENS:,} image tokens and {_TEXT_TOKENS} text tokens",
        lambda _: fusion_block(image=_IMAGE_TOKENS, text=_TEXT_TOKENS),
        graph.DecomposeReduceForScalarOutput(),
    ),
    "reduce-dynamic": Example(
        "DecomposeReduceForScalarOutput, dynamic",
        f"{_DINO}, with any number of tokens",
        lambda _: fusion_block(),
        graph.DecomposeReduceForScalarOutput(),
    ),
}
