"""Making graphs, reading them, and the reference evaluator."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import special

from kernelgate import graph as g
from kernelgate.graph import Graph, GraphError, blocks
from tests.support.checks import attention_reference, graph_inputs

X = g.input("x", ("batch", "tokens", 12))


@pytest.mark.parametrize(
    ("node", "shape"),
    [
        (X + g.input("row", (12,)), ("batch", "tokens", 12)),
        (X * g.input("wide", (5, 1, "tokens", 1)), (5, "batch", "tokens", 12)),
        (np.float32(2) / X, ("batch", "tokens", 12)),
        (X @ g.input("w", (12, "out")), ("batch", "tokens", "out")),
        (g.transpose(X, (-1, 0, 1)), (12, "batch", "tokens")),
        (g.reduce(X, "sum", 1, keepdims=True), ("batch", 1, 12)),
        (g.reduce(X, "max"), ()),
        (g.reshape(X, (-1, 4)), ("3*batch*tokens", 4)),
        (g.reshape(X, ("tokens * batch", 3, -1)), ("batch*tokens", 3, 4)),
    ],
)
def test_shapes_are_inferred(node, shape):
    assert node.shape == shape


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: g.matmul(X, X, name="scores"),
            r"matmul 'scores' of <input x: .*12 columns, but the second has tokens",
        ),
        (
            lambda: X + g.input("y", ("tokens", "batch", 12)),
            "add of <input x.* and <input y.*do not broadcast",
        ),
        (lambda: X + g.input("y", (12,), "bfloat16"), "dtypes differ"),
        (lambda: X + np.ones(12, np.float32), "takes nodes, not ndarray: see input and constant"),
        (lambda: X @ g.input("y", (12,)), "at least two axes"),
        (lambda: g.input("y", (2, -1)), "input 'y': a dimension is a size from 0 up, or a name"),
        (lambda: g.input("y", (2, None)), "a dimension is"),
        (lambda: g.input("y", "mn"), "shape must be a list"),
        (lambda: g.input("y", (1,) * 9), "9 axes; the limit is 8"),
        (lambda: g.input("y", (2,), np.int32), "dtype must be one of float32"),
        (lambda: g.input("a b", (2,)), "a name must be"),
        (lambda: g.constant(np.ones(3)), "constant: the dtype must be .* not float64"),
        (lambda: g.reshape(X, (-1, 5)), r"12\*batch\*tokens elements do not make shape \[-1, 5\]"),
        (lambda: g.reshape(X, ("batch", "words", 12)), "do not make shape"),
        (lambda: g.reshape(X, (-1, -1)), "may hold one -1"),
        (lambda: g.transpose(X, (0, 1)), "each of the 3 axes once"),
        (lambda: g.transpose(X, (0, 1, 1)), "repeated axis"),
        (lambda: g.softmax(X, 3), "softmax of .*axis must name axes"),
        (lambda: g.reduce(X, "median"), "op must be one of"),
        (lambda: g.reduce(g.input("y", (2, 0)), "max"), "no identity"),
        (lambda: X * 10**400, "scalar: int too large"),
        (lambda: g.softmax(X).replace(axes=1), "softmax of .*axes"),
        (lambda: g.input(None, (2,)), "an input needs a name"),
        (lambda: X.replace(name=None), "an input needs a name"),
        (lambda: X.replace(name="a b"), "a name must be"),
        (lambda: Graph(X), r"Graph\(y=node\)"),
        (lambda: Graph(y=3), "output 'y' must be a node"),
        (lambda: Graph(y=X + g.input("x", (12,))), "two nodes are named 'x'"),
        (lambda: Graph([], y=X), "<input x.* is not among"),
    ],
)
def test_a_malformed_graph_is_refused_by_name(build, message):
    with pytest.raises(GraphError, match=message):
        build()


def test_the_text_form():
    weights = g.softmax(X @ g.constant(np.ones((12, 2), np.float32), name="w") * 0.5, name="weights")
    assert str(Graph(y=g.reduce(weights, "sum", (0, 1)))).splitlines() == [
        "x: float32[batch, tokens, 12] = input",
        "w: float32[12, 2] = constant",
        "%1: float32[batch, tokens, 2] = matmul(x, w)",
        "%2: float32[batch, tokens, 2] = multiply(%1, 0.5)",
        "weights: float32[batch, tokens, 2] = softmax(%2, axis=2)",
        "%3: float32[2] = reduce(weights, op=sum, axes=[0, 1], keepdims=False)",
        "return y=%3",
    ]


def test_graphs_are_equal_by_structure():
    def graph(name="a", number=2, value=1, swap=False, output="y"):
        a, b = g.input(name, (3,)), g.constant(np.full(3, value, np.float32))
        return Graph(**{output: (b - a if swap else a - b) * number})

    assert len({graph(), graph()}) == 1
    assert graph() not in (graph("c"), graph(number=3), graph(value=2), graph(swap=True), graph(output="z"))


def unpickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("copied", [unpickled, copy.copy, copy.deepcopy])
def test_a_graph_can_be_pickled_and_copied(copied):
    graph = g.FuseElementwise()(Graph(y=g.relu(X * 2 + g.constant(np.ones(12, np.float32)), name="top"), z=X))
    assert (other := copied(graph)) == graph
    assert str(other) == str(graph)


@pytest.mark.parametrize("copied", [unpickled, copy.deepcopy])
def test_a_copy_of_a_long_chain_keeps_its_inputs_and_its_shared_nodes(copied):
    node = first = g.input("x", (2,))
    steps = np.random.default_rng(0).integers(-9, 9, 1500).tolist()
    for step in steps:
        node = node + step
    graph, x = copied((Graph([g.input("unused", ()), first], y=node, z=node), first))
    assert list(graph.inputs) == ["unused", "x"]
    assert graph.inputs["x"] is x
    assert graph.outputs["y"] is graph.outputs["z"]
    assert g.evaluate(graph, {"unused": 0, "x": [0, 1]})["y"].tolist() == [sum(steps), sum(steps) + 1]


def test_a_changed_copy_keeps_its_name_unless_given_another():
    node = g.softmax(X, name="old")
    copies = [node.replace(axis=0), node.replace(name="new"), node.replace(name=None, axis=1)]
    assert [(each.name, each.attributes, each.inputs) for each in copies] == [
        ("old", {"axis": 0}, (X,)),
        ("new", {"axis": 2}, (X,)),
        (None, {"axis": 1}, (X,)),
    ]


def test_nothing_can_be_changed():
    values = np.ones(3, np.float32)
    node = g.constant(values)
    values[0] = 5
    assert node.attributes["value"].tolist() == [1, 1, 1]
    for change in (
        lambda: node.attributes["value"].fill(0),
        lambda: node.attributes.update(value=0),
        lambda: setattr(node, "shape", ()),
        lambda: setattr(Graph(y=node), "nodes", ()),
    ):
        with pytest.raises((AttributeError, ValueError)):
            change()


def test_a_long_chain_needs_no_recursion():
    node = g.input("x", (2,))
    for _ in range(1500):
        node = node + 1
    assert g.evaluate(g.FuseElementwise()(Graph(y=node)), {"x": [0, 1]})["y"].tolist() == [1500, 1501]


def test_the_evaluator_against_numpy():
    block = blocks.attention_block(2, 3, "m", "n", 8)
    values = graph_inputs(block, {"m": 5, "n": 7})
    np.testing.assert_allclose(g.evaluate(block, values)["y"], attention_reference(**values))
    x = values["q"][0].astype(float)
    node = g.input("x", x.shape)
    outputs = Graph(
        a=g.softmax(g.clamp(-node, -1, 0.5), 1), b=g.reduce(g.sigmoid(node) / g.exp(node), "mean", (0, 2))
    )
    results = g.evaluate(outputs, {"x": x})
    np.testing.assert_allclose(results["a"], special.softmax(np.clip(-x, -1, 0.5), 1))
    np.testing.assert_allclose(results["b"], (special.expit(x) / np.exp(x)).mean((0, 2)))


def test_rewriting_needs_no_opencl():
    program = "import sys, kernelgate.graph as g; print('pyopencl' in sys.modules, g.Executor.__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False Executor\n"
