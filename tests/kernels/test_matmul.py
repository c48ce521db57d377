import numpy as np
import pyopencl.array as cla
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate.kernels import OPERATIONS, matmul
from kernelgate.kernels.gemm.problem import Axis, Operand, Product
from kernelgate.runtime.launcher import launcher_for
from tests.support.devices import SAMPLED_FORMS, quick_queue
from tests.support.products import check_matmul


def ones(queue, *shape):
    return cla.to_device(queue, np.ones(shape, np.float32))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((9,), (9,)),
        ((9,), (2, 9, 4)),
        ((3, 5, 9), (9,)),
        ((3, 5, 9), (9, 4)),
        ((3, 1, 9), (9, 4)),
        ((5, 9), (3, 9, 4)),
        ((2, 1, 5, 9), (3, 9, 4)),
        ((2, 1, 2, 1, 2, 1, 3, 2), (2, 1, 2, 1, 2, 2, 3)),
        ((0, 5, 9), (9, 4)),
        ((5, 0), (0, 4)),
        ((5, 9), (9, 0)),
    ],
)
def test_numpys_shapes(product_queue, a, b):
    for variant in ("loop", "offsets", "strided", "auto"):
        check_matmul(product_queue, a, b, variant=variant)


@st.composite
def viewed(draw, shape):
    """A stored shape, and the view of it that has `shape`."""
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, 0])) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    stored = [max(abs(step) * size, 1) for size, step in zip(shape, steps, strict=True)]
    picks = tuple(slice(None, None, step or 1) for step in steps)
    return (
        [stored[axis] for axis in order],
        lambda array: np.broadcast_to(array.transpose(np.argsort(order))[picks], shape),
    )


@settings(max_examples=150)
@given(st.data(), st.lists(st.integers(1, 3), max_size=3), *[st.sampled_from([1, 2, 8, 19, 48])] * 3)
def test_any_views(product_queue, data, stack, m, n, k):
    (a, a_view), (b, b_view) = data.draw(viewed((*stack, m, k))), data.draw(viewed((*stack, k, n)))
    check_matmul(product_queue, a, b, a_view, b_view)


@pytest.mark.variation
@pytest.mark.parametrize("dtype", [np.float16, np.complex128])
def test_other_sizes_of_element(product_queue, dtype):
    check_matmul(product_queue, (2, 5, 9), (9, 4), a_view=lambda a: a[::-1, 1:], dtype=dtype)


@pytest.mark.parametrize("form", SAMPLED_FORMS)
def test_a_long_sum_that_never_cancels_stays_accurate(form):
    a, b = np.random.default_rng(0).random((2, 2, 200_000), np.float32)
    with quick_queue(form, compute_units=132, max_group_size=32) as queue:
        result = matmul(cla.to_device(queue, a), cla.to_device(queue, b).T).get()
    np.testing.assert_allclose(result, a.astype(float) @ b.T, rtol=5e-6)


def test_the_result_is_an_ordinary_array(one_queue):
    result = matmul(ones(one_queue, 2, 3, 4), ones(one_queue, 4, 5))
    assert (result + result).get().tolist() == [[[8] * 5] * 3] * 2
    assert matmul(ones(one_queue, 4), ones(one_queue, 4)).get().tolist() == 4


def test_auto_stacks_the_matrices_that_share_a_b(one_queue):
    dtype = np.dtype(np.float32)
    product = Product(3, 5, 4, Operand(dtype, 4, 1), Operand(dtype, 1, 5), dtype, 5, (Axis(7, 12, 0, 15),))
    plans = [
        OPERATIONS["gemm"].plan(name, product, launcher_for(one_queue).traits) for name in ("strided", "auto")
    ]
    assert [plan.rows for plan in plans] == [3, 21]


def test_bad_arguments_are_named(one_queue):
    square = ones(one_queue, 3, 3)
    for a, b, out, error, message in [
        (square, ones(one_queue, 4, 3), None, ValueError, r"a of shape \(3, 3\) has 3 columns, but b"),
        (
            ones(one_queue, 2, 3, 3),
            ones(one_queue, 4, 3, 3),
            None,
            ValueError,
            r"a is a stack of shape \(2,\)",
        ),
        (square, ones(one_queue), None, ValueError, "b must have at least one axis"),
        (square, square.view(np.int32), None, TypeError, "b has dtype int32, but a has float32"),
        (square.view(np.int32), square.view(np.int32), None, TypeError, "a has dtype int32"),
        (square, np.eye(3), None, TypeError, "b must be a pyopencl array"),
        (ones(one_queue, 3, 3), square, square, ValueError, "out overlaps"),
        (square, square, ones(one_queue, 9), ValueError, "out must be float32 of shape"),
    ]:
        with pytest.raises(error, match=message):
            matmul(a, b, out=out)
