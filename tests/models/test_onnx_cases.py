"""`kernelgate cases`, on models that are built here."""

import tomllib

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from kernelgate.cli.errors import CommandError
from tests.support.commands import planting, refusal
from tests.support.onnx_models import Model, encoder, found_in, write_cases

SIZES = ("--dim", "batch=2", "--dim", "sequence=7")
ENCODER_CASES = [
    ("attention", [2, 4, 7, 7, 24], 2, "padding"),
    ("gemm", [1, 14, 96, 96], 8),
    ("gemm", [1, 14, 96, 384], 2),
    ("gemm", [1, 14, 384, 96], 2),
    ("reduce", [14, 96], 10, "mean", [1]),
]


def test_an_encoders_calls_are_merged_and_counted(inventory):
    cases, left_out = inventory(encoder(layers=2, hidden=96, heads=4), *SIZES)
    assert cases == ENCODER_CASES
    assert "no suite measures it: 17 Add, 8 Transpose, 6 Sub, 5 Pow" in left_out
    assert not any(op in left_out for op in ("Softmax", "MatMul", "Shape", "Concat"))


def test_external_weights_are_never_opened(tmp_path):
    path = encoder(2, 96, 4).save(tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    assert found_in(write_cases(path, *SIZES)[0]) == ENCODER_CASES


@pytest.mark.parametrize(
    ("a", "b", "shape"),
    [
        ((2, 3, 5), (5, 7), [1, 6, 7, 5]),
        ((2, 3, 5), (1, 1, 5, 7), [1, 6, 7, 5]),
        ((2, 1, 3, 5), (4, 5, 7), [8, 3, 7, 5]),
        ((5,), (2, 5, 7), [2, 1, 7, 5]),
        ((2, 3, 5), (5,), [1, 6, 1, 5]),
    ],
)
def test_matmul_broadcasts_as_numpy_does(inventory, a, b, shape):
    m = Model()
    m.MatMul(m.input(*a), m.input(*b))
    assert inventory(m)[0] == [("gemm", shape, 1)]


def test_gemm_keeps_its_transposes_and_dtype(inventory):
    m = Model(dtype=np.float16)
    m.Gemm(m.input(3, 5), m.weights(7, 5), m.weights(7), transB=1)
    m.Gemm(m.input(5, 4), m.weights(5, 7), transA=1)
    assert inventory(m)[0] == [
        ("gemm", [1, 3, 7, 5], 1, "float16", "b_transposed"),
        ("gemm", [1, 4, 7, 5], 1, "float16", "a_transposed"),
    ]


def test_reductions(inventory):
    m = Model(opset=18)
    x = m.input(2, 3, 1, 5, 7)
    m.ReduceSum(x, [-1, 3]), m.GlobalAveragePool(x), m.ReduceMax(x), m.ReduceProd(x, [1], keepdims=0)
    (
        m.ReduceMin(x, noop_with_empty_axes=1),
        m.ReduceMean(x, [2]),
        m.ReduceL2(x),
        m.ReduceSum(m.weights(99, 99)),
    )
    m.ReduceSum(m.input(4, 4, dtype=np.int64)), m.ReduceMax(x, m.input(1, dtype=np.int64))
    cases, left_out = inventory(m)
    assert cases == [
        ("reduce", [2, 3, 35], 1, "prod", [1]),
        ("reduce", [6, 35], 1, "mean", [1]),
        ("reduce", [6, 35], 1, "sum", [1]),
        ("reduce", [210], 1, "max", [0]),
    ]
    for reason in (
        "nothing to reduce at these sizes: 1 ReduceMin, 1 ReduceMean",
        "no suite measures it: 1 ReduceL2",
        "does not take int64: 1 ReduceSum",
        "its axes depend on values that the file does not hold: 1 ReduceMax",
    ):
        assert reason in left_out


def attend(m, between=lambda scores: scores, width=8, value_width=8, axis=-1):
    scores = m.MatMul(m.input(2, 3, 5, width), m.input(2, 3, width, 6))
    return m.MatMul(m.Softmax(between(scores), axis=axis), m.input(2, 3, 6, value_width))


@pytest.mark.parametrize(
    ("between", "mask"),
    [
        (lambda m, x: m.Mul(0.5, x), ()),
        (lambda m, x: m.Add(m.input(2, 1, 1, 6), m.Div(x, 2.0)), ("padding",)),
        (lambda m, x: m.Add(x, m.input(6)), ("padding",)),
        (lambda m, x: m.Where(m.input(5, 6, dtype=bool), x, -1e9), ("full",)),
        (lambda m, x: m.Add(m.input(2, 3, 5, 6), x), ("full",)),
    ],
)
def test_spelled_out_attention(inventory, between, mask):
    m = Model()
    attend(m, lambda scores: between(m, scores))
    assert inventory(m) == ([("attention", [2, 3, 5, 6, 8], 1, *mask)], "")


@pytest.mark.parametrize("other", [{"value_width": 9}, {"width": 300, "value_width": 300}, {"axis": 2}])
def test_what_the_attention_kernel_cannot_run_stays_two_products(inventory, other):
    m = Model()
    attend(m, **other)
    cases, left_out = inventory(m)
    assert [(table, shape[:2]) for table, shape, _ in cases] == [("gemm", [6, 5])] * 2
    assert "1 Softmax" in left_out


def test_the_attention_operator(inventory):
    m = Model(opset=23)
    m.Attention(*(m.input(1, 4, 9, 16) for _ in "qkv"), is_causal=1)
    past = [m.input(2, 2, "past", 8) for _ in "kv"]
    m.Attention(
        m.input(2, 1, 32), *(m.input(2, 1, 16) for _ in "kv"), "", *past, q_num_heads=4, kv_num_heads=2
    )
    m.nodes[-1].output.extend(["present_key", "present_value"])
    grouped = [m.input(3, heads, 5, 8) for heads in (6, 3, 3)]
    m.Attention(*grouped, m.input(3, 1, 1, 5, dtype=bool), is_causal=1)
    assert inventory(m, "--dim", "past=30")[0] == [
        ("attention", [1, 4, 9, 9, 16], 1, "is_causal"),
        ("attention", [2, 4, 1, 31, 8], 1, 2),
        ("attention", [3, 6, 5, 5, 8], 1, "padding", "boolean_mask", "is_causal", 3),
    ]


def test_branches_and_functions(inventory):
    m = Model()
    x = m.input("n", 4)
    branches = {
        name: m.branch(lambda n=n: m.MatMul(x, m.weights(4, n)))
        for name, n in (("then_branch", 5), ("else_branch", 6))
    }
    taken = m.If(m.Equal(m.Gather(m.Shape(x), 0), 3), **branches)
    m.If(m.input(dtype=bool), **branches)
    inner = [helper.make_node("MatMul", ["a", "b"], ["c"])]
    m.functions.append(
        helper.make_function("vendor", "Linear", ["a", "b"], ["c"], inner, [helper.make_opsetid("", 17)])
    )
    m.Linear(taken, m.weights(5, 2), domain="vendor")
    cases, left_out = inventory(m, "--dim", "n=3")
    assert cases == [("gemm", [1, 3, 2, 5], 1), ("gemm", [1, 3, 5, 4], 1)]
    assert "inside If, where data decides how often it runs: 2 MatMul" in left_out


def test_a_dimension_that_only_decides_a_branch_is_named(inventory):
    m = Model()
    x, is_single = m.input(3, 4), m.Equal(m.Gather(m.Shape(m.input("b")), 0), 1)
    m.If(
        is_single,
        **{f"{name}_branch": m.branch(lambda: m.MatMul(x, m.weights(4, 5))) for name in ("then", "else")},
    )
    with pytest.raises(CommandError, match="b still needs a value"):
        inventory(m)


def test_a_file_called_model_is_named_by_its_folder(tmp_path):
    m = Model()
    m.MatMul(m.input(3, 4), m.weights(4, 5))
    (tmp_path / "bert/onnx").mkdir(parents=True)
    assert 'model = "bert-model"' in write_cases(m.save(tmp_path / "bert/onnx/model.onnx"))[0]


def test_an_operator_that_is_defined_as_a_function(inventory):
    m = Model(opset=15)
    x = m.input(3, 4)
    m.ReduceSum(m.Cast(m.GreaterOrEqual(x, 0.5), to=onnx.TensorProto.FLOAT))
    assert inventory(m)[0] == [("reduce", [12], 1, "sum", [0])]


def test_unknown_shapes_are_left_out_with_their_cause(inventory):
    m = Model()
    x = m.input("n", 4)
    m.MatMul(m.Mystery(x, domain="vendor"), m.weights(4, 5))
    m.MatMul(m.Compress(x, m.input("n", dtype=bool), axis=0), m.weights(4, 5))
    m.MatMul(x, m.weights(9, 5))
    m.MatMul(m.input(0, 4), m.weights(4, 5))
    noted = m.Mystery(x, domain="vendor")
    m.noted.append(helper.make_tensor_value_info(noted, onnx.TensorProto.FLOAT, ["n", 8]))
    m.MatMul(noted, m.weights(8, 5))
    cases, left_out = inventory(m, "--dim", "n=3")
    assert cases == [("gemm", [1, 3, 5, 8], 1)]
    for cause in (
        "does not know vendor.Mystery",
        "that Compress gives depends on values",
        "MatMul on [3, 4] and [9, 5] cannot run",
        "is empty",
    ):
        assert cause in left_out


def test_the_exporters_own_sizes_do_not_outlast_the_users(inventory):
    m = Model()
    x = m.Relu(m.input("n", 4))
    m.noted.append(helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [1, 4]))
    m.MatMul(x, m.weights(4, 5))
    assert inventory(m, "--dim", "N=3")[0] == [("gemm", [1, 3, 5, 4], 1)]
    with pytest.raises(CommandError, match="n still needs a value"):
        inventory(m)


def test_a_model_that_is_fixed_to_other_sizes(inventory):
    m = Model()
    x = m.Reshape(m.input("n", 4), [9, 4])
    m.noted.append(helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [9, 4]))
    m.MatMul(x, m.weights(4, 5))
    with pytest.raises(CommandError, match=r"\[3, 4\] to \[9, 4\]: the model may be fixed to other sizes"):
        inventory(m, "--dim", "n=3")


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        (
            [],
            r"^batch_size, seq, seq_past, x\[1\] and rows still need a .* 'x\[1\]=SIZE' --dim rows=SIZE$",
        ),
        (["batch=1", "seq=2", "x[1]=4", "rows=1"], "^seq_past still needs a value"),
        (["se=1"], "could mean seq or seq_past"),
        (["tokens=1"], r"no open dimension of the model: use batch_size, seq, seq_past, x\[1\], rows"),
        (["batch=1", "batch_size=2"], "gives batch_size both 1 and 2"),
        *(
            ([text], "must be like batch=1")
            for text in ("batch", "batch=-1", "batch=1.5", "=3", f"batch={'9' * 5000}")
        ),
    ],
)
def test_dimensions_that_are_missing_or_wrong(inventory, dims, message):
    m = Model()
    joined = m.Concat(m.input("batch_size", "seq", 4), m.input("batch_size", "seq_past", 4), axis=1)
    m.MatMul(joined, m.weights(4, 5)), m.MatMul(m.input(2, None, 4, name="x"), m.weights(4, 5))
    m.Relu(m.input("rows"))
    with pytest.raises(CommandError, match=message):
        inventory(m, *(f"--dim={each}" for each in dims))


def test_names_stay_text(tmp_path):
    m = Model()
    m.MatMul(m.input("n\n[[axpy]]", 4), m.weights(4, 5), name='a"\\\n\x7f[[mlp]] é😀')
    getattr(m, "Odd\n[[dino]]")(m.input(1), domain="vendor")
    text, _ = write_cases(m.save(tmp_path / 'a"\nb.onnx'), "--dim", "n=2")
    tables = tomllib.loads(text)
    (model,), (entry,) = tables.pop("model"), tables.pop("gemm")
    assert (tables, entry["model"], entry["source"]) == ({}, 'a" b-n2', 'a"\\ ?[[mlp]] é😀')
    assert (model["name"], model["uncounted_nodes"]) == ('a" b-n2', {"vendor.Odd [[dino]]": 1})


def test_files_that_give_no_cases(tmp_path):
    m = Model()
    m.Conv(m.input(1, 3, 8, 8), m.weights(4, 3, 3, 3))
    whole = m.save(tmp_path / "conv.onnx").read_bytes()
    for name, content in {"empty": b"", "short": whole[:99], "pointer": b"version https://git-lfs"}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(CommandError, match="is not an ONNX model"):
            write_cases(tmp_path / name)
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**31)
    for name, message in (
        ("conv.onnx", "gives no case.*1 Conv"),
        ("none", "cannot read"),
        ("huge", "2 GiB"),
    ):
        with pytest.raises(CommandError, match=message):
            write_cases(tmp_path / name)


def test_without_onnx(tmp_path):
    hidden = planting(tmp_path, "import sys; sys.modules['onnx'] = None")
    assert "pip install onnx" in refusal("cases", "m.onnx", cwd=tmp_path, **hidden)


@pytest.mark.parametrize("is_activation_quantised", [True, False])
def test_a_model_in_qdq_form_gives_no_float_products(inventory, is_activation_quantised):
    m = Model()

    def quantised(value):
        return m.DequantizeLinear(m.QuantizeLinear(value, 0.1), 0.1)

    x, weights = m.input(8, 16), m.Transpose(m.DequantizeLinear(np.ones((16, 16), np.int8), 0.1))
    hidden = m.MatMul(quantised(x) if is_activation_quantised else x, weights)
    scores = m.Softmax(m.MatMul(quantised(hidden), quantised(m.Transpose(hidden))))
    m.MatMul(m.Relu(m.MatMul(quantised(scores), quantised(hidden))), m.weights(16, 3))
    cases, left_out = inventory(m)
    assert cases == [("gemm", [1, 8, 3, 16], 1)]
    assert "it is quantised, and the suites measure floats: 3 MatMul" in left_out


@pytest.mark.parametrize(
    ("queries", "keys", "past"), [(1, 1, 9), (1, 1, 0), (1, 5, 0), (5, 5, 0), (3, 3, 4), (3, 1, 4)]
)
def test_a_causal_step_has_a_mask_only_if_onnxs_reference_masks_something(inventory, queries, keys, past):
    def model(is_causal):
        m = Model(opset=23)
        cached = ["", m.input(1, 2, past, 8), m.input(1, 2, past, 8)] if past else []
        m.Attention(*(m.input(1, 2, each, 8) for each in (queries, keys, keys)), *cached, is_causal=is_causal)
        return m

    def result(m):
        rng = np.random.default_rng(0)
        feeds = {
            each.name: rng.random([d.dim_value for d in each.type.tensor_type.shape.dim], "f4")
            for each in m.inputs
        }
        return ReferenceEvaluator(m.nodes[0], opsets={"": 23}).run(None, feeds)[0]

    ((_, _, _, *mask),) = inventory(model(1))[0]
    expected = "full" if past else "is_causal"
    assert mask == ([] if np.allclose(result(model(1)), result(model(0))) else [expected])


def test_attention_that_the_suite_cannot_stand_for_is_listed_as_left_out(inventory):
    m = Model(opset=25)
    q, k = m.input(2, 8, 32, 16), m.input(2, 3, 32, 16)
    m.Attention(q, q, q, is_causal=1, left_window_size=16)
    m.Attention(q, q, q, right_window_size=0)
    m.Attention(q, q, q, softcap=30.0)
    m.Attention(q, k, k)
    m.Attention(q, q, q)
    m.nodes[-1].output.extend(["", "", "scores"])
    m.Attention(q, q, q, is_causal=1, left_window_size=4096)
    m.Attention(q, q, q, m.input(32, 20), "", "", m.input(2, dtype=np.int64))
    cases, left_out = inventory(m)
    assert cases == [("attention", [2, 8, 32, 32, 16], 1, kind) for kind in ("full", "is_causal")]
    for reason in ("no sliding window: 2 Attention", "cap its scores", "3 key heads", "gives its scores"):
        assert reason in left_out
