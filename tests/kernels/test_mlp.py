import dataclasses

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate.kernels import OPERATIONS, Mlp
from kernelgate.kernels.mlp.problem import Network
from kernelgate.runtime import record_launches
from tests.support.checks import check_mlp, mlp_reference, random_layers, random_values
from tests.support.devices import (
    HOPPER,
    SAMPLED_TARGETS,
    general_variants,
    is_stand_in,
    queue_for,
    quick_queue,
)
from tests.support.guarded import Guarded
from tests.support.sampling import sample

VARIANTS = general_variants("mlp")
every_variant = pytest.mark.parametrize("variant", VARIANTS)


@pytest.fixture(scope="module", params=SAMPLED_TARGETS)
def queue(request):
    """Where a CPU stands in for a GPU, small groups keep the tiles that it must build to the fewest."""
    is_small = is_stand_in(queue_for(request.param))
    return queue_for(request.param, **{"max_group_size": 32} if is_small else {})


@every_variant
@sample("activation", ["relu", "sigmoid", "none"])
def test_awkward_sizes(queue, activation, variant):
    for batch, widths in [(1, (1, 1)), (7, (93, 7)), (33, (16, 50, 97, 5)), (131, (401, 203, 64))]:
        check_mlp(queue, variant, (batch, widths[0]), widths, activation)


@settings(max_examples=40)
@given(
    st.integers(1, 150),
    st.lists(st.integers(1, 420), min_size=2, max_size=4),
    st.sampled_from(VARIANTS),
    st.sampled_from([0, 1, 64]),
)
def test_any_sizes_and_alignment(queue, batch, widths, variant, guard):
    check_mlp(queue, variant, (batch, widths[0]), widths, guard=guard)


@pytest.mark.variation
def test_a_layer_wider_than_a_cpu_block(product_queue):
    check_mlp(product_queue, "unfused", (5, 20), (20, 5003))


@every_variant
@pytest.mark.variation
@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16])
def test_16_bit_layers(product_queue, dtype, variant):
    for batch, widths, activation in [(33, (16, 50, 97, 5), "relu"), (19, (2048, 72, 64), "sigmoid")]:
        check_mlp(product_queue, variant, (batch, widths[0]), widths, activation, dtype=dtype)


def test_a_16_bit_layer_is_rounded_once_and_takes_a_float32_bias(product_queue):
    weights, x = np.ones((257, 8), ml_dtypes.bfloat16), np.ones((1, 257), ml_dtypes.bfloat16)
    result = Mlp(product_queue, [weights], [np.full(8, -256.5, np.float32)])(cla.to_device(product_queue, x))
    assert (result.dtype, result.get().tolist()) == (x.dtype, [[0.5] * 8])


@pytest.mark.variation
@pytest.mark.parametrize("vector_floats", [8, 16])
def test_both_cpu_vector_widths(vector_floats):
    queue = queue_for("system:cpu", vector_floats=vector_floats)
    for variant in VARIANTS:
        check_mlp(queue, variant, (131, 401), (401, 203, 64), "sigmoid")


@pytest.mark.parametrize(
    ("shape", "view"),
    [
        ((20, 30), lambda x: x[3:17, 5:17]),
        ((20, 12), lambda x: x[::-3]),
        ((1, 12), lambda x: np.broadcast_to(x, (9, 12))),
        ((12,), lambda x: x),
        ((2, 5, 12), lambda x: x),
        ((0, 12), lambda x: x),
    ],
)
def test_views_and_ranks(product_queue, shape, view):
    check_mlp(product_queue, "auto", shape, (12, 40, 3), view=view)


@every_variant
def test_layers_without_a_bias(product_queue, variant):
    weights, biases = random_layers((9, 30, 4))
    x = random_values((5, 9), np.float32)
    for given_biases, meant in (([None, biases[1]], [None, biases[1]]), (None, [None, None])):
        result = Mlp(product_queue, weights, given_biases, None, variant=variant)(
            cla.to_device(product_queue, x)
        )
        np.testing.assert_allclose(result.get(), mlp_reference(x, weights, meant, "none"), atol=1e-5)


@every_variant
def test_a_nan_spoils_its_own_row_only(product_queue, variant):
    weights, biases = random_layers((9, 30, 4))
    x = random_values((5, 9), np.float32)
    x[4, 0] = np.nan
    result = Mlp(product_queue, weights, biases)(cla.to_device(product_queue, x), variant=variant).get()
    assert np.isnan(result).sum(axis=1).tolist() == [0, 0, 0, 0, 4]


def test_sigmoid_saturates(product_queue):
    mlp = Mlp(product_queue, [np.eye(4, dtype=np.float32)], None, "sigmoid")
    result = mlp(cla.to_device(product_queue, np.array([-1e30, -200, 200, 1e30], np.float32)))
    assert result.get().tolist() == [0, 0, 1, 1]


def test_weights_are_copied_whatever_their_order(one_queue):
    weights = np.asfortranarray(random_values((9, 50), np.float32))
    x = random_values((3, 9), np.float32, 1)
    mlp, expected = Mlp(one_queue, [weights], None, "none"), x.astype(float) @ weights
    weights[:] = 0
    np.testing.assert_allclose(mlp(cla.to_device(one_queue, x)).get(), expected, atol=1e-5)


@pytest.mark.parametrize(("variant", "launches"), [("unfused", 6), ("fused", 2)])
def test_launch_counts(one_queue, variant, launches):
    with record_launches(one_queue) as events:
        check_mlp(one_queue, variant, (4, 5), (5, 6, 7))
    assert len(events) == launches


@sample("dtype", [np.float32, ml_dtypes.bfloat16, np.float16])
def test_a_cpu_runs_a_small_network_in_one_launch(dtype, launches):
    queue = queue_for("cpu:cpu")
    for batch, widths, activation, view in [
        (144, (16, 512, 256, 128), "relu", lambda x: x),
        (765, (401, 30, 803, 5), "relu", lambda x: x),
        (7, (93, 1, 1021, 5, 7), "sigmoid", lambda x: x[::-2]),
        (1, (1024, 3, 9, 2, 30, 4, 4, 17, 1), "none", lambda x: x),
    ]:
        check_mlp(queue, "auto", (batch, widths[0]), widths, activation, view, dtype=dtype)
    assert [each.kernel.name for each in launches] == ["chain"] * 4


@pytest.mark.parametrize(("batch", "widths"), [(8, (4096,) * 3), (10**6, (16, 64, 8)), (8, (8,) * 10)])
def test_a_cpu_keeps_a_launch_for_each_layer_of_other_networks(batch, widths):
    network = Network(batch, widths, widths[0], np.dtype("float32"), (True,) * (len(widths) - 1), "relu")
    cpu = dataclasses.replace(HOPPER, kind="cpu", compute_units=4)
    assert OPERATIONS["mlp"].plan("auto", network, cpu) == OPERATIONS["mlp"].plan("fused", network, cpu)


@sample("dtype", [np.float32, ml_dtypes.bfloat16, np.float16])
def test_a_gpu_runs_a_small_network_in_one_launch(dtype, launches):
    with quick_queue("any:gpu", compute_units=132) as queue:
        for batch, widths, activation, view in [
            (128, (15, 512, 256, 128), "relu", lambda x: x),
            (7, (93, 1, 1021, 5, 7), "sigmoid", lambda x: x[::-2]),
            (1, (1024, 3, 9, 2, 30, 4, 4, 17, 1), "none", lambda x: x),
        ]:
            check_mlp(queue, "auto", (batch, widths[0]), widths, activation, view, dtype=dtype)
        assert [each.kernel.name for each in launches] == ["chain"] * 3


@pytest.mark.parametrize(
    ("batch", "widths"),
    [(10_000, (16, 64, 8)), (8, (16, 2000, 8)), (8, (1024, 1024, 8)), (8, (16, 8)), (8, (8,) * 10)],
)
def test_a_larger_network_or_batch_keeps_a_launch_for_each_layer(batch, widths):
    network = Network(batch, widths, widths[0], np.dtype("float32"), (True,) * (len(widths) - 1), "relu")
    assert OPERATIONS["mlp"].plan("auto", network, HOPPER) == OPERATIONS["mlp"].plan("fused", network, HOPPER)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"cache": "hopper"}, ValueError, "pass variant='hopper'"),
        ({"weights": []}, ValueError, "at least one layer"),
        ({"weights": ones(3, 4)}, TypeError, "weights must be a list"),
        ({"weights": [ones(3, 4), ones(5, 2)]}, ValueError, r"weights\[1\] takes 5 inputs"),
        ({"weights": [np.ones((3, 4))]}, TypeError, r"weights\[0\] has dtype float64"),
        ({"weights": [ones(3)]}, ValueError, r"weights\[0\] must be a matrix"),
        ({"biases": [ones(3)]}, ValueError, r"biases\[0\] must have shape \(4,\)"),
        ({"biases": []}, ValueError, "biases has 0 entries"),
        ({"weights": [ones(3, 4), np.ones((4, 2), "f2")]}, TypeError, r"weights\[1\] has dtype float16"),
        ({"biases": [np.ones(4, "f2")]}, TypeError, r"biases\[0\] has dtype float16"),
        ({"cache": "lru"}, ValueError, "cache must be one of"),
        ({"activation": "gelu"}, ValueError, "activation must be one of"),
        ({"variant": "fast"}, ValueError, "variant must be one of"),
    ],
)
def test_bad_layers_are_named(one_queue, change, error, message):
    with pytest.raises(error, match=message):
        Mlp(one_queue, **{"weights": [ones(3, 4)], "biases": [ones(4)], **change})


def test_bad_inputs_are_named_and_nothing_is_written(one_queue):
    mlp, out = Mlp(one_queue, [ones(3, 4)], None), Guarded(one_queue, ones(3, 4))
    for x, error, message in [
        (cla.to_device(one_queue, ones(3, 4)), ValueError, r"x must have shape \[..., 3\]"),
        (cla.to_device(one_queue, ones(3, 3)).T, ValueError, "contiguous, evenly spaced rows"),
        (cla.to_device(one_queue, np.ones((3, 3))), TypeError, "x has dtype float64"),
        (ones(3, 3), TypeError, "x must be a pyopencl array"),
        (out.array[:, :3], ValueError, "out overlaps"),
    ]:
        with pytest.raises(error, match=message):
            mlp(x, out=out.array)
    assert out.is_untouched()
