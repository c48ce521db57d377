"""Einsum, 1x1 convolutions and transposed operands as `gemm` cases."""

import numpy as np
import pytest

from kernelgate.cli.errors import CommandError
from tests.support.onnx_models import Model

A, B = "a_transposed", "b_transposed"


@pytest.mark.parametrize(
    ("equation", "a", "b", "shape", "flags"),
    [
        ("ik,kj->ij", (3, 5), (5, 7), [1, 3, 7, 5], ()),
        ("ik, kj", (3, 5), (5, 7), [1, 3, 7, 5], ()),
        ("ki,jk->ij", (5, 3), (7, 5), [1, 3, 7, 5], (A, B)),
        ("ik,kj->ji", (3, 5), (5, 7), [1, 7, 3, 5], (A, B)),
        ("bsd,dhw->bshw", (2, 3, 5), (5, 4, 7), [1, 6, 28, 5], ()),
        ("bshw,hwd->bsd", (2, 3, 4, 5), (4, 5, 7), [1, 6, 7, 20], ()),
        ("bhqd,bhkd->bhqk", (2, 4, 3, 5), (2, 4, 7, 5), [8, 3, 7, 5], (B,)),
        ("...qd,...dk->...qk", (2, 4, 3, 5), (4, 5, 7), [4, 6, 7, 5], ()),
        ("bik,bkj->bij", (2, 3, 5), (1, 5, 7), [1, 6, 7, 5], ()),
        ("oc,bchw->bohw", (3, 5), (2, 5, 4, 7), [2, 3, 28, 5], ()),
        ("bchw,oc->bohw", (2, 5, 4, 7), (3, 5), [2, 3, 28, 5], ()),
        ("bk,bk->b", (2, 5), (2, 5), [2, 1, 1, 5], ()),
        ("ik,kj->ij", (3, 1), (1, 7), [1, 3, 7, 1], ()),
    ],
)
def test_einsum_products(inventory, counted, equation, a, b, shape, flags):
    m = Model()
    m.Einsum(m.input(*a), m.input(*b), equation=equation)
    assert inventory(m) == ([("gemm", shape, 1, *flags)], "")
    multiplications = np.einsum(equation, np.ones(a), np.ones(b)).sum()
    assert counted(m)[0]["flops"] == 2 * multiplications


def test_einsums_that_are_no_product(inventory, counted):
    m = Model()
    x, square = m.input(3, 5), m.input(5, 5)
    m.Einsum(x, m.input(7), equation="ij,k->ijk")
    m.Einsum(x, square, equation="ij,jj->i")
    m.Einsum(x, square, equation="ij,jk->k")
    m.Einsum(x, equation="ij->ji")
    m.Einsum(x, square, square, equation="ij,jk,kl->il")
    m.Einsum(x, x, equation="ij,jk->ik")
    m.MatMul(x, square)
    cases, left_out = inventory(m)
    assert cases == [("gemm", [1, 3, 5, 5], 1)]
    assert "not a product of two matrices: 5 Einsum" in left_out
    assert "its axis j has both 5 and 3 elements" in left_out
    assert counted(m)[0]["uncounted_nodes"] == {"Einsum": 2}


def test_convolutions(inventory, counted):
    m = Model()
    x = m.input(2, 6, 9, 8)
    m.Conv(x, m.weights(4, 6, 1, 1), m.weights(4))
    m.Conv(x, m.weights(4, 6, 1, 1), strides=[2, 2])
    m.Conv(x, m.weights(12, 2, 1, 1), group=3)
    m.ort("FusedConv", m.input(1, 6, 11), m.weights(4, 6, 1), activation="Relu")
    m.Conv(x, m.weights(4, 6, 1, 1), pads=[1, 1, 1, 1])
    m.Conv(x, m.weights(4, 6, 3, 3))
    cases, left_out = inventory(m)
    assert [shape for _, shape, _ in cases] == [[1, 4, 11, 6], [2, 4, 20, 6], [2, 4, 72, 6], [6, 4, 72, 2]]
    assert "without padding is a matrix product: 2 Conv" in left_out
    assert counted(m)[0]["left_out_flops"] == {
        "Conv": 2 * (2 * 4 * 11 * 10) * 6 + 2 * (2 * 4 * 7 * 6) * 54,
        "Conv's elementwise steps": 2 * 4 * 72,
        "com.microsoft.FusedConv's elementwise steps": 4 * 11,
    }


def swapped(m, *shape):
    rank = len(shape)
    return m.Transpose(m.input(*shape), perm=[*range(rank - 2), rank - 1, rank - 2])


@pytest.mark.parametrize(
    ("build", "shape", "flags"),
    [
        (lambda m: m.MatMul(m.input(2, 3, 5), m.Transpose(m.weights(7, 5))), [1, 6, 7, 5], (B,)),
        (lambda m: m.MatMul(swapped(m, 2, 5, 3), m.weights(5, 7)), [2, 3, 7, 5], (A,)),
        (lambda m: m.Gemm(m.input(3, 5), swapped(m, 5, 7), transB=1), [1, 3, 7, 5], ()),
        (lambda m: m.Einsum(m.input(3, 5), swapped(m, 7, 5), equation="ik,kj->ij"), [1, 3, 7, 5], (B,)),
        (
            lambda m: m.ort("FusedMatMul", m.input(2, 5, 3), m.input(2, 7, 5), transA=1, transB=1),
            [2, 3, 7, 5],
            (A, B),
        ),
        (lambda m: m.ort("FusedMatMul", m.input(3, 2, 5), m.input(2, 5, 7), transBatchA=1), [2, 3, 7, 5], ()),
        (
            lambda m: m.ort("FusedGemm", m.input(3, 5), m.input(7, 5), transB=1, activation="Relu"),
            [1, 3, 7, 5],
            (B,),
        ),
    ],
)
def test_transposed_operands(inventory, build, shape, flags):
    build(m := Model())
    assert inventory(m) == ([("gemm", shape, 1, *flags)], "")


def test_a_transpose_that_must_copy_is_left_out(inventory):
    m = Model()
    m.MatMul(m.Transpose(m.input(3, 2, 5), perm=[1, 0, 2]), m.input(2, 5, 7))
    m.MatMul(m.input(3, 5), also_read := swapped(m, 7, 5)), m.Relu(also_read)
    cases, left_out = inventory(m)
    assert cases == [("gemm", [1, 3, 7, 5], 1, B), ("gemm", [2, 3, 7, 5], 1)]
    assert "2 Transpose" in left_out


def test_malformed_nodes_are_named_and_do_not_crash(inventory):
    m = Model()
    m.ort("FusedMatMul", m.input(3, 5), m.input(4, 7))
    m.ort("MultiHeadAttention", m.input(1, 3, 10), num_heads=3)
    m.ort("Attention", m.input(1, 3, 8))
    m.Einsum(m.input(3, 5), m.input(5, 7), equation="ijk,kl->z")
    with pytest.raises(CommandError) as caught:
        inventory(m)
    for cause in ("A has 5 columns, and B has 4 rows", "3 heads do not divide", "do not fit", "does not fit"):
        assert cause in str(caught.value)
