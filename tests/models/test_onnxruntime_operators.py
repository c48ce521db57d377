"""onnxruntime's fused operators. The expected shapes are those that onnxruntime gives."""

import numpy as np
import onnx
import pytest

from kernelgate.models.inference import Inference
from tests.support.onnx_models import Model


def ints(m, *shape):
    return m.input(*shape, dtype=np.int32)


def projecting(m, *rest, columns=96, **attributes):
    x, weights, bias = m.input(2, 5, 16), m.weights(16, columns), m.weights(columns)
    return m.ort("Attention", x, weights, bias, *rest, num_heads=4, **attributes)


def multi_head(m, *rest, keys=7, **attributes):
    k, v = m.input(2, keys, 32), m.input(2, keys, 32)
    return m.ort("MultiHeadAttention", m.input(2, 5, 32), k, v, *rest, num_heads=4, **attributes)


def grouped(m, queries, past, total, *, is_packed=False, **attributes):
    qkv = [m.input(2, queries, width) for width in (64, 32, 32)]
    qkv = [m.input(2, queries, 128), "", ""] if is_packed else qkv
    cache = [m.input(2, 2, past, 16) for _ in "kv"]
    lengths = np.full(2, total - 1, np.int32), np.int32(total)
    return m.ort(
        "GroupQueryAttention", *qkv, *cache, *lengths, num_heads=4, kv_num_heads=2, outputs=3, **attributes
    )


PROJECTION = ("gemm", [1, 10, 96, 16], 1)
ATTENTIONS = {
    "lengths": (
        lambda m: projecting(m, ints(m, 2)),
        [(2, 5, 32)],
        [("attention", [2, 4, 5, 5, 8], 1, "padding"), PROJECTION],
    ),
    "unidirectional": (
        lambda m: projecting(m, ints(m, 2, 5), unidirectional=1),
        [(2, 5, 32)],
        [("attention", [2, 4, 5, 5, 8], 1, "padding", "is_causal"), PROJECTION],
    ),
    "past": (
        lambda m: projecting(m, "", m.input(2, 2, 4, 6, 8), unidirectional=1, outputs=2),
        [(2, 5, 32), (2, 2, 4, 11, 8)],
        [("attention", [2, 4, 5, 11, 8], 1, "full"), PROJECTION],
    ),
    "wider values": (
        lambda m: projecting(m, qkv_hidden_sizes=[24, 24, 48]),
        [(2, 5, 48)],
        [PROJECTION],
    ),
    "cross": (
        lambda m: multi_head(m, "", ints(m, 2, 7)),
        [(2, 5, 32)],
        [("attention", [2, 4, 5, 7, 8], 1, "padding")],
    ),
    "bias and past": (
        lambda m: multi_head(
            m, "", "", m.input(1, 4, 5, 8), m.input(2, 4, 3, 8), m.input(2, 4, 3, 8), keys=5, outputs=3
        ),
        [(2, 5, 32), (2, 4, 8, 8), (2, 4, 8, 8)],
        [("attention", [2, 4, 5, 8, 8], 1, "full")],
    ),
    "keys by head": (
        lambda m: m.ort(
            "MultiHeadAttention", m.input(2, 1, 32), m.input(2, 4, 9, 8), m.input(2, 4, 9, 8), num_heads=4
        ),
        [(2, 1, 32)],
        [("attention", [2, 4, 1, 9, 8], 1)],
    ),
    "prompt": (
        lambda m: grouped(m, 5, 0, 5),
        [(2, 5, 64), (2, 2, 5, 16), (2, 2, 5, 16)],
        [("attention", [2, 4, 5, 5, 16], 1, "is_causal", 2)],
    ),
    "packed step": (
        lambda m: grouped(m, 1, 9, 10, is_packed=True),
        [(2, 1, 64), (2, 2, 10, 16), (2, 2, 10, 16)],
        [("attention", [2, 4, 1, 10, 16], 1, 2)],
    ),
    "cache with room to spare": (
        lambda m: grouped(m, 1, 64, 10, local_window_size=32),
        [(2, 1, 64), (2, 2, 64, 16), (2, 2, 64, 16)],
        [("attention", [2, 4, 1, 10, 16], 1, 2)],
    ),
}


def output_shapes(m, tmp_path):
    tensors = Inference(onnx.load(m.save(tmp_path / "shapes.onnx")), {})
    return [tensors[name].shape for name in m.nodes[-1].output]


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention(inventory, tmp_path, name):
    build, shapes, cases = ATTENTIONS[name]
    build(m := Model())
    assert (output_shapes(m, tmp_path), inventory(m)[0]) == (shapes, cases)


def test_attention_that_is_left_out_still_counts(counted):
    m = Model()
    projecting(m, qkv_hidden_sizes=[24, 24, 48])
    grouped(m, 1, 9, 10, local_window_size=4), grouped(m, 1, 9, 10, softcap=30.0)
    grouped(m, 1, 9, 10, smooth_softmax=1)
    entry, notes = counted(m)
    assert entry["left_out_flops"] == {
        "com.microsoft.Attention": 2 * (2 * 4 * 5 * 5) * (6 + 12) + 10 * 96,
        "com.microsoft.GroupQueryAttention": 3 * 4 * (2 * 4 * 10) * 16,
    }
    for reason in ("one width for q, k and v", "no sliding window", "cap its scores", "no sink"):
        assert reason in notes


def test_a_cache_of_unknown_length_is_not_guessed(counted):
    m = Model()
    projecting(m, "", m.input(2, 2, 4, 64, 8), "", ints(m, 1), past_present_share_buffer=1, outputs=2)
    grouped(m, 5, 0, 99)
    entry, notes = counted(m)
    assert entry["uncounted_nodes"] == {"com.microsoft.Attention": 1, "com.microsoft.GroupQueryAttention": 1}
    assert "the length of its cache depends on values" in notes
    assert "a total length of 99 does not fit 0 past and 5 new keys" in notes


def test_shapes_pass_through_an_optimised_bert(inventory, counted):
    m = Model(opset=11)
    ids, scale = ints(m, "batch", "sequence"), m.weights(32)
    tables = m.weights(99, 32), m.weights(64, 32)
    x, lengths = m.ort("EmbedLayerNormalization", ids, "", *tables, "", scale, scale, ids, outputs=2)
    mixed = m.ort("Attention", x, m.weights(32, 96), m.weights(96), lengths, num_heads=4)
    x, _, _, summed = m.ort("SkipLayerNormalization", mixed, x, scale, outputs=4)
    hidden = m.ort("FastGelu", m.ort("BiasGelu", m.MatMul(x, m.weights(32, 64)), m.weights(64)))
    x = m.LayerNormalization(m.Add(summed, m.MatMul(hidden, m.weights(64, 32))), scale)
    m.MatMul(m.SimplifiedLayerNormalization(x, scale), m.weights(32, 2))
    sizes = "--dim=batch=2", "--dim=sequence=7"
    assert inventory(m, *sizes)[0] == [
        ("attention", [2, 4, 7, 7, 8], 1, "padding"),
        *(("gemm", [1, 14, n, k], 1) for n, k in ((2, 32), (32, 64), (64, 32), (96, 32))),
    ]
    assert "uncounted_nodes" not in counted(m, *sizes)[0]


def test_attention_spelled_out_with_a_fused_product(inventory):
    m = Model()
    scores = m.ort("FusedMatMul", m.input(2, 3, 5, 8), m.input(2, 3, 6, 8), transB=1, alpha=0.5)
    m.MatMul(m.Softmax(scores), m.input(2, 3, 6, 8))
    assert inventory(m) == ([("attention", [2, 3, 5, 6, 8], 1)], "")
