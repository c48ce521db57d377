import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

from kernelgate import graph as g
from kernelgate.graph import PIPELINE, Executor, Graph, GraphError, blocks
from kernelgate.graph.executor import views
from kernelgate.kernels.broadcasting import View
from kernelgate.planning import SPLIT_M, split_m
from kernelgate.runtime import programs
from kernelgate.runtime.launcher import launcher_for
from tests.support.checks import graph_checker, graph_inputs, random_values
from tests.support.devices import AMPERE, FORMS, HOPPER, queue_for, quick_queue
from tests.support.random_graphs import random_graph
from tests.support.sampling import variation

X = g.input("x", ("m", "n"))


def uploaded(queue, values):
    return {name: cla.to_device(queue, each) for name, each in values.items()}


@pytest.mark.parametrize(("variant", "count"), [("none", 7), ("upstream", 9), ("auto", 4)])
def test_the_fusion_block_in_each_pipeline(one_queue, variant, count, launches):
    check = graph_checker(one_queue, blocks.fusion_block(width=16), variant=variant)
    launches.clear()
    check(image=93, text=6)
    assert len(launches) == count


@pytest.mark.parametrize(
    "seed", [variation(0), *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(1, 13))]
)
def test_random_graphs_give_the_references_results(seed):
    graph, sizes = random_graph(seed)
    with quick_queue(FORMS[seed // 2 % 2], max_group_size=32) as queue:
        graph_checker(queue, graph, variant="auto" if seed % 3 < 2 else "upstream", view=np.transpose)(
            **sizes
        )


@pytest.mark.parametrize("sizes", [(1, 1), (3, 7), (300, 9), (5, 600), (2, 70001), (0, 4), (4, 0)])
def test_rows_of_any_length(product_queue, sizes):
    shifted = g.maximum(X, g.input("column", ("m", 1))) * 3
    graph = Graph(y=g.softmax(shifted - 1000), z=g.softmax(X, 0), w=g.exp(-X) / 2)
    for view in (np.flip, np.transpose, np.asarray):
        graph_checker(product_queue, graph, view=view)(m=sizes[0], n=sizes[1])


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_every_runtime_and_dtype(queue, dtype):
    x = g.input("x", (5, 93), dtype)
    graph_checker(queue, Graph(y=g.softmax(g.relu(x) * 2), z=g.sigmoid(g.exp(x) - x)))()


def test_infinities_and_nan(product_queue):
    x = np.array([[-np.inf] * 3, [0, -np.inf, 0], [1, np.nan, 2], [1, np.inf, 2]], np.float32)
    graph = Graph(y=g.softmax(X), z=g.relu(g.clamp(X, -1, np.inf)))
    results = Executor(product_queue, graph)(uploaded(product_queue, {"x": x}))
    np.testing.assert_array_equal(results["y"].get(), [[0] * 3, [0.5, 0, 0.5], [np.nan] * 3, [np.nan] * 3])
    np.testing.assert_array_equal(results["z"].get(), np.maximum(x, 0))
    np.testing.assert_array_equal(g.evaluate(graph, {"x": x})["y"], results["y"].get())


def test_layers_run_fused_with_any_bias(product_queue, launches):
    w, bias = (g.constant(random_values(shape, "f4")) for shape in [(9, 13), (13,)])
    hidden = g.relu(g.input("x", (2, "m", 9)) @ w + bias)
    check = graph_checker(
        product_queue, Graph(y=g.sigmoid(hidden @ g.input("w", (13, 5)) + g.input("b", (1, 5))))
    )
    check(m=7)
    assert [each.kernel.name for each in launches] == ["product", "map", "product"]


def test_outputs_are_dense_and_their_own(one_queue):
    doubled, fixed = X * 2, g.constant(np.ones((2, 2), np.float32))
    graph = Graph(
        a=X,
        b=doubled,
        c=doubled,
        d=g.transpose(doubled, (1, 0)),
        e=g.reshape(g.transpose(X, (1, 0)), (-1,)),
        f=fixed,
    )
    check = graph_checker(one_queue, graph)
    check(m=3, n=5)
    inputs = uploaded(one_queue, graph_inputs(graph, {"m": 3, "n": 5}))
    arrays = [*inputs.values(), *check.executor(inputs).values(), *check.executor(inputs).values()]
    assert all(each.flags.c_contiguous for each in arrays)
    assert len({each.base_data.int_ptr for each in arrays}) == 13


@pytest.mark.variation
def test_empty_sums_and_products(product_queue):
    graph = Graph(y=g.reduce(X * 2, "sum", 1), z=g.relu(X @ g.transpose(X, (1, 0)) + g.input("bias", ("m",))))
    graph_checker(product_queue, graph)(m=3, n=0)


def test_a_reshape_copies_exactly_when_numpy_does():
    base = np.arange(48).reshape(2, 4, 1, 6)
    for order, shape in itertools.product(
        itertools.permutations(range(4)), [(48,), (8, 6), (2, 24), (4, 2, 1, 6), (6, 2, 2, 2)]
    ):
        source = base.transpose(order)
        view = views.reshaped(View(source.shape, source.strides), shape)
        assert (view is not None) == np.shares_memory(source.reshape(shape), base)
        if view:
            np.testing.assert_array_equal(np.lib.stride_tricks.as_strided(base, *view), source.reshape(shape))


@pytest.mark.parametrize("m", [4225, "m"])
@pytest.mark.parametrize("variant", SPLIT_M.variants)
def test_the_split_decides_the_launched_work(one_queue, variant, m, launches):
    for given, workers in ((None, launcher_for(one_queue).traits.compute_units), (40, 40)):
        passes = [g.SplitDimensionM(variant, concurrency=given), g.FuseAttention()]
        check = graph_checker(one_queue, blocks.attention_block(1, 2, m, 3, 8), passes=passes)
        launches.clear()
        check(m=4225)
        batch_m, _ = split_m(2, 4225, workers, variant=variant) or (1, 4225)
        assert [each.groups for each in launches] == [2 * batch_m]


@pytest.mark.parametrize("m", [256, "m"])
@pytest.mark.parametrize(("mask_stack", "v_stack"), [(4, 1), (1, 4)])
def test_the_split_counts_the_matrices_that_a_mask_or_v_adds(one_queue, mask_stack, v_stack, m, launches):
    scores = g.input("q", (1, m, 8)) @ g.input("k", (1, 8, 5)) + g.input("mask", (mask_stack, m, 5))
    graph = Graph(y=g.softmax(scores) @ g.input("v", (v_stack, 5, 8)))
    passes = [g.SplitDimensionM("final", concurrency=8), g.FuseAttention()]
    check = graph_checker(one_queue, graph, passes=passes)
    launches.clear()
    check(m=256)
    assert [each.groups for each in launches] == [8]


def test_a_pipeline_reduces_with_auto_unless_it_says_otherwise():
    assert g.Pipeline((g.FuseLinear(),)).reduce_variant == "auto"


def dynamic_graph():
    q, k, v = (g.input(name, ("batch", tokens, 8)) for name, tokens in zip("qkv", "mnn", strict=True))
    scores = q @ g.transpose(k, (0, 2, 1))
    merged = g.reshape(g.transpose(scores - g.reduce(scores, "max"), (1, 0, 2)), (-1, "n"))
    return Graph(y=g.softmax(q @ g.transpose(k, (0, 2, 1))) @ v, z=g.softmax(merged) @ g.reduce(v, "mean", 0))


def test_a_new_size_compiles_nothing_and_reuses_the_buffers(product_queue):
    check = graph_checker(product_queue, dynamic_graph())
    built = programs.build_program.cache_info().misses
    check(batch=3, m=150, n=70)
    held = check.executor.held_bytes
    for batch, m, n in [(1, 1, 1), (2, 1, 70), (3, 150, 1), (1, 37, 9)]:
        check(batch=batch, m=m, n=n)
    assert programs.build_program.cache_info().misses == built
    assert check.executor.held_bytes == held < 2.1 * 4 * 3 * 150 * 70


@pytest.mark.parametrize("variant", PIPELINE.variants)
@pytest.mark.parametrize("gpu", [AMPERE, HOPPER], ids=["ampere", "hopper"])
def test_on_a_large_gpu_no_size_needs_another_program(gpu, variant, monkeypatch):
    queue, built, needed = queue_for(FORMS[0]), set(), set()
    launcher = launcher_for(queue)
    launcher.traits = gpu
    monkeypatch.setattr(launcher, "build_ahead", lambda spec, _: built.add(spec[:2]))
    monkeypatch.setattr(launcher, "launch", lambda launch, *_: needed.add(launch.kernel[:2]))
    executor = Executor(queue, dynamic_graph(), variant=variant)
    built |= needed
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
    for batch, m, n in (2 ** np.random.default_rng(0).uniform(0, (4, 12, 11), (150, 3))).astype(int).tolist():
        shapes = {"q": (batch, m, 8), "k": (batch, n, 8), "v": (batch, n, 8)}
        executor({name: cla.Array(queue, shape, np.float32, data=buffer) for name, shape in shapes.items()})
    assert len(needed) > 10
    assert needed <= built


@pytest.mark.variation
def test_no_kernel_is_first_launched_for_a_new_size(one_queue, launches):
    """PoCL would compile it then."""
    x = g.input("x", ("n", 2))
    graph = Graph(y=g.reshape(g.transpose(x, (1, 0)), ("n", 2)) - g.reduce(x, "max", 0), z=g.reduce(x, "sum"))
    check = graph_checker(one_queue, graph)
    check(n=2)
    launched = {each.kernel for each in launches}
    for n in (1, 3, 300_000):
        check(n=n)
    assert {each.kernel for each in launches} == launched


def test_a_long_chain_needs_two_buffers(one_queue):
    node = X
    for _ in range(20):
        node = -node
    check = graph_checker(one_queue, Graph(y=node), variant="none")
    check(m=10, n=10)
    assert check.executor.held_bytes == 2 * 400


def test_threads_may_share_an_executor(one_queue):
    executor = Executor(one_queue, Graph(y=-g.transpose(-X, (1, 0))), variant="none")

    def work(size):
        x = cla.to_device(one_queue, np.full((size, 50), size, np.float32))
        return all((executor({"x": x})["y"].get() == size).all() for _ in range(30))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(1, 9)))


def test_a_profile_names_the_nodes_that_launch(one_queue):
    block = blocks.fusion_block(width=16)
    inputs = uploaded(one_queue, graph_inputs(block, {"image": 93, "text": 6}))
    with pytest.raises(ValueError, match="PROFILING_ENABLE"):
        Executor(one_queue, block).profile(inputs)
    profiled = cl.CommandQueue(one_queue.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    seconds = Executor(profiled, block).profile(inputs)
    assert [node.name for node in seconds] == ["scores", "largest", "weights", None]
    assert min(seconds.values()) > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": (4, 6, 15)}, r"input 'k' must have shape \[4, text, 16\], not \[4, 6, 15\]"),
        ({"q": (4, 16)}, "input 'q' must have shape"),
        ({"v": (4, 7, 16)}, "input 'v' has text = 7, but 'k' has 6"),
        ({"v": None}, "input 'v' is missing: the graph takes q, k, v"),
        ({"mask": (1,)}, "there is no input 'mask'"),
        ({"q": (4, 0, 16)}, r"<reduce largest: float32\[\]> gets the empty \[4, 0, 6\]"),
    ],
)
def test_inputs_that_contradict_the_graph(one_queue, change, message, launches):
    block, shapes = (
        blocks.fusion_block(width=16),
        {"q": (4, 9, 16), "k": (4, 6, 16), "v": (4, 6, 16)} | change,
    )
    values = {name: np.ones(shape, np.float32) for name, shape in shapes.items() if shape}
    executor = Executor(one_queue, block)
    launches.clear()
    with pytest.raises(GraphError, match=message):
        executor(uploaded(one_queue, values))
    with pytest.raises(GraphError, match=message):
        g.evaluate(block, values)
    assert not launches


def test_wrong_uses_are_named(one_queue):
    graph = Graph(y=-X)
    with pytest.raises(GraphError, match="input 'x' must have dtype float32, not float64"):
        Executor(one_queue, graph)(uploaded(one_queue, {"x": np.ones((1, 1))}))
    with pytest.raises(TypeError, match="input 'x' must be a pyopencl array"):
        Executor(one_queue, graph)({"x": np.ones((1, 1), np.float32)})
    with pytest.raises(TypeError, match=r"passes\[0\] must be a pass, such as FuseLinear\(\)"):
        Executor(one_queue, graph, passes=[g.FuseLinear])
    with pytest.raises(ValueError, match="variant must be one of none, upstream, auto"):
        Executor(one_queue, graph, variant="best")
    huge = g.input("a", (2**25, 1)) + g.input("b", (2**25,))
    with pytest.raises(ValueError, match=r"<add: float32\[33554432, 33554432\]>: .* needs"):
        Executor(one_queue, Graph(y=huge))
