"""`graph.attention`, against the reference that the kernel's own tests use."""

import pickle

import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate import graph
from tests.support.checks import attention_reference, graph_checker, random_values
from tests.support.sampling import sample


def nodes(heads=6, key_heads=2, width=40, dtype="float32"):
    q = graph.input("q", ("batch", heads, "m", width), dtype)
    return q, *(graph.input(name, ("batch", key_heads, "keys", width), dtype) for name in "kv")


@sample(
    ("dtype", "is_causal", "has_mask"),
    [("float32", True, True), ("float32", False, False), ("bfloat16", True, False)],
    kept=2,
)
def test_grouped_causal_and_boolean_at_any_size(product_queue, dtype, is_causal, has_mask):
    masks = [graph.input("mask", ("batch", 1, 1, "keys"), bool)] * has_mask
    model = graph.Graph(y=graph.attention(*nodes(dtype=dtype), *masks, is_causal=is_causal))
    assert pickle.loads(pickle.dumps(model)) == model
    executor = graph.Executor(product_queue, model)
    for m, keys in ((150, 150), (1, 77), (9, 3)):
        shapes = {"q": (2, 6, m, 40), "k": (2, 2, keys, 40), "v": (2, 2, keys, 40)}
        given = {name: random_values(shape, dtype, seed) for seed, (name, shape) in enumerate(shapes.items())}
        if has_mask:
            given["mask"] = np.random.default_rng(0).random((2, 1, 1, keys)) < 0.7
        expected = attention_reference(*given.values(), is_causal=is_causal)
        np.testing.assert_allclose(graph.evaluate(model, given)["y"], expected, atol=1e-12)
        result = executor({name: cla.to_device(product_queue, each) for name, each in given.items()})["y"]
        np.testing.assert_allclose(
            result.get().astype(float), expected, atol=1e-5 if dtype == "float32" else 2e-2
        )


def test_a_constant_mask_and_a_scale(one_queue):
    keeps, x = np.tri(5, 5, 1, dtype=bool), random_values((1, 1, 5, 40), np.float32)
    node = graph.input("x", (5, 40))
    model = graph.Graph(y=graph.attention(node, node, node, graph.constant(keeps), scale=0.3))
    result = graph.Executor(one_queue, model)({"x": cla.to_device(one_queue, x[0, 0])})["y"]
    np.testing.assert_allclose(result.get(), attention_reference(x, x, x, keeps, 0.3)[0, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (
            lambda: graph.attention(*nodes(key_heads=4)),
            r"\[batch, 6, m, 40\].*k has 4 heads and v 4: each must divide q's 6",
        ),
        (lambda: graph.attention(*nodes(heads="heads")), "each must divide q's heads"),
        (lambda: graph.attention(*nodes(width="width")), "the widths must be sizes from 1 to 256"),
        (lambda: graph.attention(*nodes(), is_causal="yes"), "is_causal must be True or False"),
        (lambda: graph.attention(*nodes(), graph.input("mask", (3, 3), bool)), "do not broadcast"),
        (lambda: graph.attention(*nodes(dtype=bool)), "a boolean node can only be"),
        (lambda: graph.input("mask", (3,), bool) * 2, "a boolean node can only be"),
        (lambda: graph.Graph(y=graph.input("mask", (3,), bool)), "output 'y' is boolean"),
    ],
)
def test_a_wrong_node_is_refused(build, words):
    with pytest.raises(graph.GraphError, match=words):
        build()


def test_a_boolean_mask_may_be_reshaped_and_transposed(product_queue):
    keeps, x = np.random.default_rng(0).random((3, 12)) < 0.7, random_values((1, 1, 6, 40), np.float32)
    node, mask = graph.input("x", x.shape), graph.transpose(graph.input("mask", keeps.shape, bool), (1, 0))
    model, given = (
        graph.Graph(y=graph.attention(node, node, node, graph.reshape(mask, (6, 6)))),
        {"x": x, "mask": keeps},
    )
    result = graph.Executor(product_queue, model)(
        {name: cla.to_device(product_queue, each) for name, each in given.items()}
    )
    expected = attention_reference(x, x, x, keeps.T.reshape(6, 6))
    np.testing.assert_allclose(result["y"].get(), expected, atol=1e-5)
    np.testing.assert_allclose(graph.evaluate(model, given)["y"], expected, atol=1e-12)


@pytest.mark.parametrize(("declared", "given"), [(bool, np.float32), (np.float32, bool)])
def test_the_reference_refuses_the_other_kind_of_mask(declared, given):
    x = graph.input("x", (2, 2))
    model = graph.Graph(y=graph.attention(x, x, x, graph.input("mask", (2,), declared)))
    with pytest.raises(graph.GraphError, match="'mask' is a mask of dtype"):
        graph.evaluate(model, {"x": np.ones((2, 2)), "mask": np.ones(2, given)})


def test_a_static_decoding_step_reads_each_key_head_in_one_task(one_queue, launches):
    q, k = graph.input("q", (32, 8, 1, 40)), graph.input("k", (32, 2, 77, 40))
    graph_checker(one_queue, graph.Graph(y=graph.attention(q, k, k)))()
    assert launches[-1].groups == 32 * 2
