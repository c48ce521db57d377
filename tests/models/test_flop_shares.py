"""The FLOPs of a model's nodes, and the share of them that its cases hold."""

import numpy as np
import onnx
import pytest

from kernelgate.cli.errors import CommandError
from kernelgate.wording.flop_shares import flop_share
from tests.support.onnx_models import Model

PRODUCT = 2 * 3 * 4 * 5


def with_a_product():
    m = Model(opset=18)
    m.MatMul(m.input(3, 4), m.weights(4, 5))
    return m


def test_a_convolutional_model_is_mostly_left_out(counted):
    m = Model()
    x = m.Relu(m.Conv(m.input(1, 3, 32, 32), m.weights(16, 3, 3, 3), pads=[1] * 4))
    m.Gemm(m.Flatten(m.GlobalAveragePool(x)), m.weights(16, 10), m.weights(10))
    entry, notes = counted(m)
    outputs = 16 * 32 * 32
    left_out = {"Conv": 2 * 27 * outputs, "Relu": outputs, "Gemm's elementwise steps": 10}
    covered = outputs + 2 * 16 * 10
    total = covered + sum(left_out.values())
    assert entry == {
        "name": "m",
        "calls": 2,
        "flops": total,
        "covered_flops": covered,
        "left_out_flops": left_out,
    }
    assert f"The cases hold 1.8% of the model's {total:,} FLOPs" in notes
    assert "parts left out: Conv (96.3%), Relu (1.7%) and Gemm's elementwise steps (0.001%)" in notes


@pytest.mark.parametrize(
    ("build", "flops"),
    [
        (lambda m: m.Add(m.input(3, 1), m.input(7)), 21),
        (lambda m: m.Sum(m.input(6), m.input(6), m.input(6)), 12),
        (lambda m: m.Softmax(m.input(3, 7)), 5 * 21),
        (lambda m: m.ReduceL2(m.input(3, 7)), 2 * 21),
        (lambda m: m.MaxPool(m.input(1, 2, 8, 8), kernel_shape=[2, 2], strides=[2, 2]), 128),
        (lambda m: m.ConvTranspose(m.input(1, 4, 5, 5), m.weights(4, 3, 2, 2), strides=[2, 2]), 2 * 300 * 4),
        (lambda m: m.Conv(m.input(1, 4, 5, 5), m.weights(4, 1, 3, 3), group=4), 2 * 36 * 9),
        (lambda m: m.Resize(m.input(1, 2, 4, 4), "", "", [1, 2, 8, 8], mode="linear"), 2 * 4 * 128),
        (lambda m: m.MatMulInteger(m.input(3, 9, dtype=np.int8), np.ones((9, 7), np.int8)), 2 * 3 * 9 * 7),
        (
            lambda m: m.ort(
                "MatMulNBits", m.input(3, 32), np.ones((7, 1, 16), np.uint8), m.weights(7), K=32, N=7
            ),
            1344,
        ),
        (
            lambda m: m.LSTM(m.input(6, 2, 3), m.weights(1, 20, 3), m.weights(1, 20, 5), hidden_size=5),
            24 * 180,
        ),
        (lambda m: m.Transpose(m.Concat(m.input(3, 7), m.input(3, 7), axis=0)), 0),
        (lambda m: m.Exp(m.weights(99, 99)), 0),
    ],
)
def test_the_flops_of_a_node(counted, build, flops):
    build(m := with_a_product())
    entry, _ = counted(m)
    assert (entry["flops"], entry["covered_flops"], entry.get("uncounted_nodes")) == (
        PRODUCT + flops,
        PRODUCT,
        None,
    )


def test_nodes_that_cannot_be_counted_are_not_taken_for_free(counted):
    m = with_a_product()
    x = m.input(3, 4)
    m.Relu(m.Transpose(m.Mystery(x, domain="vendor")))
    for step in (m.Exp, m.Identity):
        m.If(
            m.input(dtype=bool),
            **{f"{side}_branch": m.branch(lambda step=step: step(x)) for side in ("then", "else")},
        )
    entry, notes = counted(m)
    assert entry["uncounted_nodes"] == {"vendor.Mystery": 1, "Relu": 1, "If": 1}
    assert f"100% of the {PRODUCT} FLOPs that could be counted" in notes
    assert "the true share may be far lower: 1 vendor.Mystery, 1 Relu, 1 If" in notes


@pytest.mark.parametrize(
    ("part", "text"),
    [
        (10**6, "100%"),
        (10**6 - 1, "99.9%"),
        (950_000, "95%"),
        (1000, "0.1%"),
        (509, "0.05%"),
        (9, "under 0.001%"),
    ],
)
def test_a_share_is_never_rounded_up(part, text):
    assert flop_share(part, 10**6) == text


def test_a_dimension_behind_a_branch_is_asked_for_with_the_one_that_decides_it(counted):
    m = Model()
    x, is_single = m.input("n", 4), m.Equal(m.Gather(m.Shape(m.input("b")), 0), 1)
    branch = m.branch(lambda: m.MatMul(x, m.weights(4, 5)))
    m.If(is_single, then_branch=branch, else_branch=branch)
    with pytest.raises(CommandError, match=r"^n and b still need a value"):
        counted(m)


@pytest.mark.parametrize("step", [lambda m, x: m.MatMul(x, m.weights(6, 5)), lambda m, x: m.Exp(x)])
def test_external_data_is_named_as_the_obstacle_and_the_remedy_works(counted, tmp_path, step):
    def model():
        m = with_a_product()
        x = m.input(3, 4)
        step(m, m.Reshape(x, m.Concat([2], [6], axis=0)))
        return m

    entry, notes = counted(model(), save_as_external_data=True, size_threshold=0)
    assert sum(entry["uncounted_nodes"].values()) == 1
    assert "size_threshold=1024" in notes
    entry, notes = counted(model(), save_as_external_data=True, size_threshold=1024)
    assert "uncounted_nodes" not in entry
    assert "xternal" not in notes


def test_external_weights_are_not_blamed_for_a_shape_that_data_decides(counted):
    m = with_a_product()
    kept = m.NonZero(m.Greater(m.input(4), m.weights(4)))
    m.ReduceSum(m.Cast(kept, to=onnx.TensorProto.FLOAT))
    _, notes = counted(m, save_as_external_data=True, size_threshold=0)
    assert "NonZero gives depends on values that the file does not hold" in notes
    assert "xternal" not in notes


@pytest.mark.parametrize(("batch", "options", "products"), [("batch", ("--dim", "batch=8"), 2), (8, (), 1)])
@pytest.mark.parametrize("width", [4, 256])
def test_work_on_a_constant_counts_if_it_follows_a_dynamic_size(counted, batch, options, products, width):
    """Learned queries, as in DETR. With a fixed batch, a runtime works their projection out once."""
    m = Model(opset=18)
    x = m.input(batch, width, width)
    queries = m.Expand(m.weights(1, 100, width), m.Concat(m.Add(m.Shape(x, end=1), [0]), [1, 1], axis=0))
    m.MatMul(m.MatMul(queries, m.weights(width, width)), x)
    entry, _ = counted(m, *options)
    assert entry["flops"] == entry["covered_flops"] == products * 2 * 8 * 100 * width * width
