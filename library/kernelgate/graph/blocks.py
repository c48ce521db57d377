"""The model blocks that the upstream passes were written for."""

from kernelgate.graph.building import clamp, input, matmul, reduce, softmax, transpose
from kernelgate.graph.graphs import Graph
from kernelgate.graph.shapes import Dim, Shape

__all__ = ["attention_block", "fusion_block"]

_DINO_LIMIT = 50000


def attention_block(
    batch: Dim,
    heads: Dim,
    m: Dim,
    keys: Dim,
    width: int,
    dtype: str = "float32",
    *,
    mask: Shape | None = None,
) -> Graph:
    """Inputs q, k and v are [batch, heads, tokens, width], as is the output y. `mask` is a fourth's shape."""
    q = input("q", (batch, heads, m, width), dtype)
    k, v = (input(name, (batch, heads, keys, width), dtype) for name in "kv")
    scores = matmul(q, transpose(k, (0, 1, 3, 2)), name="scores") * width**-0.5
    if mask is not None:
        scores = scores + input("mask", mask, dtype)
    return Graph(y=softmax(scores, name="weights") @ v)


def fusion_block(
    heads: Dim = 4, image: Dim = "image", text: Dim = "text", width: int = 256, dtype: str = "float32"
) -> Graph:
    """Grounding DINO's image tokens q, already scaled, attend to its text tokens k and v."""
    q = input("q", (heads, image, width), dtype)
    k, v = (input(name, (heads, text, width), dtype) for name in "kv")
    scores = matmul(q, transpose(k, (0, 2, 1)), name="scores")
    shifted = scores - reduce(scores, "max", name="largest")
    return Graph(y=softmax(clamp(shifted, -_DINO_LIMIT, _DINO_LIMIT), name="weights") @ v)
