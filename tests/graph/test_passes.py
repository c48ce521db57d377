"""Each pass against the graph that it should give."""

import numpy as np
import pytest

from kernelgate import graph as g
from kernelgate.graph import Graph, blocks
from kernelgate.graph.nodes import make
from kernelgate.planning.expressions import Argument, Expression
from tests.support.checks import graph_inputs
from tests.support.random_graphs import random_graph

OPS = ("sum", "prod", "min", "max")


# The rows of OpenVINO's decompose_reduce_scalar_output_test.cpp.
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(
    ("shape", "axes", "keepdims", "steps"),
    [
        ((1, 256, 1024, 10), (0, 1, 2, 3), False, [2]),
        ((1, 2, 8, 2), (0, 1, 2, 3), True, []),
        ((256, 1024, 10), (1,), True, []),
        ((4, "a", "b", 10), (0, 1, 2, 3), False, [3, 2, 1]),
        ((4, "a", "b", 10), (2,), False, []),
    ],
)
def test_decomposing_a_reduction(op, shape, axes, keepdims, steps):
    node = x = g.input("x", shape, "float16")
    before = Graph(y=g.reduce(x, op, axes, keepdims, name="result"))
    for axis in steps:
        node = g.reduce(node, op, axis, keepdims=True)
    after = g.DecomposeReduceForScalarOutput()(before)
    assert after == Graph(y=g.reduce(node, op, axes, keepdims))
    assert after.outputs["y"].name == "result"
    assert (after is before) == (not steps)


def test_a_mean_is_not_decomposed():
    graph = Graph(y=g.reduce(g.input("x", (64, 64)), "mean"))
    assert g.DecomposeReduceForScalarOutput()(graph) is graph


def multi_head(inputs, orders):
    """Q, K, any additive terms and V, with the orders of the transposes on Q, K, V and the result."""

    def ordered(node, index):
        return g.transpose(node, orders[index]) if orders else node

    q, k, *terms, v = inputs
    return ordered(g.softmax(sum(terms, ordered(q, 0) @ ordered(k, 1))) @ ordered(v, 2), 3)


ORDERS_3D = (
    [(1, 0, 2), (1, 2, 0), (1, 0, 2), (1, 0, 2)],
    [(2, 0, 1, 3), (1, 2, 3, 0), (2, 0, 1, 3), (1, 2, 0, 3)],
)
ORDERS_4D = (
    [(0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3), (0, 2, 1, 3)],
    [(0, 3, 1, 2, 4), (0, 2, 3, 4, 1), (0, 3, 1, 2, 4), (0, 2, 3, 1, 4)],
)
INPUTS_3D = [(128, 12, 64), (128, 12, 64), (12, 128, 128), (128, 12, 64)]
RESHAPED_3D = [(2, 64, 12, 64), (128, 12, 1, 64), (12, 2, 64, 128), (1, 128, 12, 64)]


# The rows of OpenVINO's mha_tokenization.cpp, at a commit that has the `legacy` rule.
@pytest.mark.parametrize(
    ("workers", "shapes", "reshaped", "output", "orders"),
    [
        (24, INPUTS_3D, RESHAPED_3D, (128, 12, 64), ORDERS_3D),
        (16, INPUTS_3D, RESHAPED_3D, (128, 12, 64), ORDERS_3D),
        (
            60,
            [(1, 384, 16, 64), (1, 384, 16, 64), (1, 1, 1, 384), (1, 384, 16, 64)],
            [(1, 6, 64, 16, 64), (1, 384, 16, 1, 64), (1, 1, 1, 1, 384), (1, 1, 384, 16, 64)],
            (1, 384, 16, 64),
            ORDERS_4D,
        ),
        (
            18,
            [(10, 9216, 128), (10, 128, 9216), (10, 9216, 128)],
            [(10, 3, 3072, 128), (10, 1, 128, 9216), (10, 1, 9216, 128)],
            (10, 9216, 128),
            ((), ()),
        ),
        (
            32,
            [(5, 30, 32), (5, 32, 30), (5, 30, 32)],
            [(5, 10, 3, 32), (5, 1, 32, 30), (5, 1, 30, 32)],
            (5, 30, 32),
            ((), ()),
        ),
        (
            16,
            [(8, 512, 18), (8, 18, 64), (1, 512, 64), (1, 1, 64), (8, 64, 512)],
            [(8, 2, 256, 18), (8, 1, 18, 64), (1, 2, 256, 64), (1, 1, 1, 64), (8, 1, 64, 512)],
            (8, 512, 512),
            ((), ()),
        ),
    ],
)
def test_splitting_reshapes_the_subgraph(workers, shapes, reshaped, output, orders):
    inputs = [g.input(f"x{index}", shape) for index, shape in enumerate(shapes)]
    after = g.SplitDimensionM("legacy", concurrency=workers)(Graph(y=multi_head(inputs, orders[0])))
    assert after == Graph(y=g.reshape(multi_head(list(map(g.reshape, inputs, reshaped)), orders[1]), output))


def test_steps_on_the_way_to_k_and_the_mask_are_part_of_the_subgraph():
    q, k, v = g.input("q", (8, 4)), g.input("k", (4, 6)), g.input("v", (6, 4))
    gain, mask, row = g.input("gain", (4, 1)), g.input("mask", (8, 6)), g.input("row", (6,))

    def block(q, k, v, gain, mask):
        return g.softmax(q @ (k * gain) + (mask + row)) @ v

    split = map(g.reshape, (q, k, v, gain, mask), [(2, 4, 4), (1, 4, 6), (1, 6, 4), (1, 4, 1), (2, 4, 6)])
    after = g.SplitDimensionM("final", concurrency=2)(Graph(y=block(q, k, v, gain, mask)))
    assert after == Graph(y=g.reshape(block(*split), (8, 4)))


@pytest.mark.parametrize(
    ("m", "given"),
    [(197, {"concurrency": 8}), ("m", {"concurrency": 8}), (256, {})],
    ids=["uneven", "dynamic", "any device"],
)
def test_what_no_reshape_can_say_is_left_to_the_fused_node(m, given):
    before = blocks.attention_block(1, 3, m, 7, 16)
    q, k, v = before.inputs.values()
    fused = make("attention", q, g.transpose(k, (0, 1, 3, 2)), v, scale=0.25)
    expected = Graph(y=fused.replace(split="auto", min_kernel_m=16, **given))
    splitting = g.SplitDimensionM(min_kernel_m=16, **given)
    assert splitting(before) == splitting(Graph(y=fused)) == expected


Q, K, V, MASK = (
    g.input(*each) for each in [("q", (2, 64, 8)), ("k", (2, 8, 5)), ("v", (2, 5, 3)), ("mask", (64, 5))]
)


def test_a_split_that_does_not_apply_leaves_the_graph():
    scores = Q @ K
    attending = Graph(y=g.softmax(scores) @ V)
    for variant, workers, graph in [
        ("none", 8, attending),
        ("final", 2, attending),
        ("final", 8, Graph(y=scores @ V)),
        ("final", 8, Graph(y=g.softmax(scores, 1) @ V)),
        ("final", 8, Graph(y=g.softmax(scores) @ V, z=scores)),
        ("final", 8, blocks.attention_block(1, 3, 197, 197, 64)),
    ]:
        assert g.SplitDimensionM(variant, concurrency=workers)(graph) is graph
    with pytest.raises(ValueError, match="concurrency must be from 1"):
        g.SplitDimensionM(concurrency=0)


@pytest.mark.parametrize("built_in", [g.FuseAttention, g.FuseElementwise, g.FuseLinear])
def test_a_built_in_pass_takes_no_rules(built_in):
    with pytest.raises(TypeError, match="takes 1 positional argument"):
        built_in((g.Pattern("relu", "x"), lambda node, x: x))


def test_fusing_attention():
    row = g.input("row", (5,))
    fusing = g.FuseAttention()
    assert fusing(Graph(y=g.softmax(Q @ K) @ V)) == Graph(y=make("attention", Q, K, V, scale=1))
    expected = Graph(y=make("attention", Q, K, V, MASK + row, scale=1.5))
    assert fusing(Graph(y=g.softmax(MASK + 3 * (Q @ K) / 2 + row) @ V)) == expected
    assert fusing(Graph(y=g.softmax((Q @ K - MASK) / 4) @ V)) == Graph(
        y=make("attention", Q, K, V, -MASK / 4, scale=0.25)
    )


@pytest.mark.parametrize("rank", [2, 300])
def test_a_mask_that_is_a_product_is_not_taken_for_the_scores(rank):
    bias = g.input("a", (64, rank)) @ g.input("b", (rank, 5))
    after = g.FuseAttention()(Graph(y=g.softmax(bias + Q @ K / 4) @ V))
    assert after == Graph(y=make("attention", Q, K, V, bias, scale=0.25))


def test_the_split_leaves_projections_to_be_fused():
    x, bias = g.input("x", (2, 64, 9)), g.input("bias", (8,))
    w = g.input("w", (9, 8))
    after = g.FuseLinear()(g.SplitDimensionM(concurrency=4)(Graph(y=g.softmax(g.relu(x @ w + bias) @ K) @ V)))
    q = g.reshape(make("linear", x, w, bias, activation="relu"), (2, 2, 32, 8))
    split = g.softmax(q @ g.reshape(K, (2, 1, 8, 5))) @ g.reshape(V, (2, 1, 5, 3))
    assert after == Graph(y=g.reshape(split, (2, 64, 3)))


@pytest.mark.parametrize(
    "result",
    [
        g.softmax(MASK - Q @ K) @ V,
        g.softmax(Q @ K * -1) @ V,
        g.softmax(2 / (Q @ K)) @ V,
        g.softmax(Q @ K * MASK) @ V,
        g.softmax(Q @ K) @ g.input("wide", (5, 257)),
        g.softmax(Q @ K) @ g.input("wide", (5, "width")),
    ],
)
def test_attention_that_the_kernel_cannot_run_is_left(result):
    graph = Graph(y=result)
    assert g.FuseAttention()(graph) is graph


def test_fusing_layers():
    bias, other = g.input("bias", (5,)), g.input("other", (1, 3))
    hidden = make("linear", Q, K, bias, activation="relu")
    expected = Graph(
        y=make("linear", hidden, V, other, activation="none"), z=make("linear", Q, K, activation="sigmoid")
    )
    assert g.FuseLinear()(Graph(y=other + g.relu(Q @ K + bias) @ V, z=g.sigmoid(Q @ K))) == expected
    product = Q @ K
    for graph in (Graph(y=g.relu(product + MASK)), Graph(y=product + 1), Graph(y=product + bias, z=product)):
        assert g.FuseLinear()(graph) is graph


def test_fusing_elementwise_chains():
    before = blocks.fusion_block()
    q, k, v = before.inputs.values()
    scores = q @ g.transpose(k, (0, 2, 1))
    shifted = Expression("subtract", (Argument(0), Argument(1)))
    clamped = Expression("minimum", (Expression("maximum", (shifted, -50000.0)), 50000.0))
    weights = make("softmax", scores, g.reduce(scores, "max"), axis=2, expression=clamped)
    assert g.FuseElementwise()(before) == Graph(y=weights @ v)


def test_a_chain_stops_at_what_is_shared_or_broadcast_or_one_array_too_many():
    a, b, c, d, e = (g.input(name, (4, 4)) for name in "abcde")
    row, shared = g.exp(g.input("row", (4,))), -a
    negated = Expression("negative", (Expression("add", (Argument(0), Argument(1))),))
    expected = Graph(y=make("fused", shared, row, expression=negated), z=shared)
    assert g.FuseElementwise()(Graph(y=-(shared + row), z=shared)) == expected
    total = Argument(2)
    for index in (3, 1, 0):
        total = Expression("add", (total, Argument(index)))
    expected = Graph(y=make("fused", e, d, a + b, c, expression=total))
    assert g.FuseElementwise()(Graph(y=a + b + c + d + e)) == expected


def test_no_pass_changes_the_results_of_random_graphs():
    passes = [g.DecomposeReduceForScalarOutput(), g.FuseAttention(), g.FuseLinear(), g.FuseElementwise()]
    passes += [
        g.SplitDimensionM(name, concurrency=12, min_kernel_m=2) for name in ("legacy", "final", "auto")
    ]
    applied = dict.fromkeys(passes, 0)
    for seed in range(400):
        graph, sizes = random_graph(seed)
        values = graph_inputs(graph, sizes)
        expected = g.evaluate(graph, values)
        for index in np.random.default_rng(seed).permutation(len(passes)):
            before, graph = graph, passes[index](graph)
            applied[passes[index]] += graph is not before
            for name, result in g.evaluate(graph, values).items():
                np.testing.assert_allclose(result, expected[name], rtol=1e-9, atol=1e-9, err_msg=str(graph))
    assert min(applied.values()) >= 10
