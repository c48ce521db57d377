"""The CPU's forms for a product with a few rows or columns."""

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.kernels import brgemm, matmul
from kernelgate.kernels.gemm.cpu_blocks import Form, choose_form
from kernelgate.kernels.gemm.problem import Operand, Product
from tests.support.products import Batch, check_brgemm, check_matmul
from tests.support.sampling import sample

SHAPES = {
    Form.DOTS: [(1, 1, 64), (1, 403, 75), (4, 5, 2053), (3, 2, 64), (261, 1, 100), (131, 7, 65), (9, 8, 72)],
    Form.SCALED_ROWS: [(1, 7, 5), (1, 16, 8), (3, 93, 31), (2, 5003, 17), (3, 40, 0), (3, 21, 2061)],
}


@sample("dtype", [np.float32, np.float64, ml_dtypes.bfloat16])
@pytest.mark.parametrize("form", SHAPES, ids=lambda form: form.name)
def test_every_edge(one_queue, form, dtype):
    is_dots, stored = form is Form.DOTS, np.dtype(dtype)
    for m, n, k in SHAPES[form]:
        b = Operand(stored, k + 3, 1) if is_dots else Operand(stored, 1, n + 3)
        assert choose_form(Product(m, n, k, Operand(stored, k + 1, 1), b, stored, n + 2)) is form
        lds = k + 1, max(b.across, b.along), n + 2
        batch = Batch(m, n, k, b_transp=is_dots, lds=lds, offset=1, alpha=0.5, beta=2, dtype=dtype)
        batch.check(one_queue)
        batch.check(one_queue, listed=True)


def test_rows_that_run_backwards(one_queue):
    check_matmul(one_queue, (70, 2), (70, 41), lambda a: a.T[::-1, ::-1], lambda b: b[::-1])
    check_matmul(one_queue, (2, 70), (41, 70), lambda a: a[::-1], lambda b: b[::-1].T)


@pytest.mark.parametrize(("m", "n", "ldb"), [(2, 21, 24), (9, 1, 1)])
@pytest.mark.parametrize("blocks", [0, 3])
def test_blocks_are_summed(one_queue, m, n, ldb, blocks):
    check_brgemm(one_queue, brgemm.Descriptor(m, n, 67, 70, ldb, 30, 700, 1700, beta=1), blocks)


def test_an_infinity_reaches_only_its_own_line(one_queue):
    a, b = np.ones((3, 67), np.float32), np.ones((13, 67), np.float32)
    a[2, 66] = b[12, 0] = np.inf
    for right in (cla.to_device(one_queue, b).T, cla.to_device(one_queue, b.T.copy())):
        expected = np.full((3, 13), 67.0)
        expected[2] = expected[:, 12] = np.inf
        assert matmul(cla.to_device(one_queue, a), right).get().tolist() == expected.tolist()


def test_long_rows_that_never_cancel_stay_accurate(one_queue):
    k, rng = 200_000, np.random.default_rng(0)
    a, b = rng.random((1, k), np.float32), rng.random((k, 9), np.float32)
    result = matmul(cla.to_device(one_queue, a), cla.to_device(one_queue, b)).get()
    np.testing.assert_allclose(result, a.astype(float) @ b, rtol=5e-6)
