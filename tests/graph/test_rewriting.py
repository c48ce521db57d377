import pytest

from kernelgate import graph as g
from kernelgate.graph import Graph, GraphError, Pass, Pattern

A, B = g.input("a", (4, 4)), g.input("b", (4, 4))


@g.rewrite(Pattern("add", "x", Pattern("negative", "y", shared=False)))
def subtracting(node, x, y):
    return x - y


def test_operands_that_commute_match_in_either_order_and_matches_nest():
    assert subtracting(Graph(y=-(A + -B) + B)) == Graph(y=B - (A - B))


def test_a_shared_node_is_not_absorbed():
    minus = -B
    for graph in (Graph(y=A + minus, z=minus), Graph(y=(A + minus) * minus)):
        assert subtracting(graph) is graph


def test_predicates_and_repeated_names():
    squaring = Pass(
        (Pattern("multiply", "x", "x", where=lambda node: node.name != "kept"), lambda node, x: g.exp(x))
    )
    graph = Graph(p=A * A, q=A * B, r=g.multiply(B, B, name="kept"))
    assert squaring(graph) == Graph(p=g.exp(A), q=A * B, r=B * B)


def test_a_pass_runs_once_and_may_keep_the_node_that_it_replaces():
    wrapping = Pass((Pattern("relu"), lambda node: g.relu(node)))
    before = Graph(y=g.relu(-g.relu(A), name="last"))
    after = wrapping(before)
    assert after == Graph(y=g.relu(g.relu(-g.relu(g.relu(A)))))
    assert [node.name for node in after.nodes] == ["a", None, None, None, None, "last"]
    assert before == Graph(y=g.relu(-g.relu(A)))


def test_names_stay_unique():
    @g.rewrite(Pattern("relu", "x"))
    def flattening(node, x):
        return g.reshape(node.replace(g.reshape(x, (-1,), name="flat")), x.shape)

    after = flattening(Graph(y=g.relu(g.relu(A, name="first"), name="second")))
    assert [node.name for node in after.nodes] == ["a", "flat", None, "first", None, None, "second"]


def test_an_input_that_falls_out_of_use_is_still_taken():
    first = Pass((Pattern("maximum", "x", "y"), lambda node, x, y: x))
    assert first(Graph(y=g.maximum(A, B, name="top"))) == Graph([A, B], y=A)


def test_a_rewrite_must_keep_the_type():
    summing = Pass((Pattern("relu", "x"), lambda node, x: g.reduce(x, "sum")))
    with pytest.raises(GraphError, match=r"rewrite of <relu top: float32\[4, 4\]> must keep its shape"):
        summing(Graph(y=g.relu(A, name="top")))


def test_wrong_uses_are_named():
    with pytest.raises(ValueError, match=r"op must be one of .* not 'MatMul'"):
        Pattern("MatMul")
    with pytest.raises(TypeError, match="a rule must be a pair"):
        Pass(Pattern("relu"))
    with pytest.raises(TypeError, match="graph must be a Graph"):
        subtracting(A)
