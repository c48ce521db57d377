"""Tilings and whole kernels that users add."""

import functools

import ml_dtypes
import numpy as np
import pytest

from calibration.tile_sweep import Shape
from kernelgate.kernels import OPERATIONS, gemm_tiling, own_kernel
from kernelgate.planning import UnsupportedError
from kernelgate.runtime.launcher import launcher_for
from tests.support import own_kernels
from tests.support.checks import (
    check_attention,
    check_reduce,
    check_strided_axpy,
    random_values,
    reducible_values,
)
from tests.support.commands import example
from tests.support.devices import AMPERE, FORMS, quick_queue
from tests.support.products import Batch, check_matmul
from tests.support.sampling import sample

pytestmark = pytest.mark.usefixtures("_own_variants")

PRODUCT = Shape(2, 70, 50, 30).product(np.dtype(np.float32))


@pytest.fixture
def best_queue():
    """A GPU's, if there is one. Each shape is a program."""
    with quick_queue(FORMS[-1], max_group_size=AMPERE.max_group_size) as queue:
        yield queue


def test_a_product_sees_any_layout(best_queue):
    OPERATIONS["gemm"].variant(own_kernels.product)
    Batch(7, 9, 11, 3, "col", True, False, (13, 14, 15), offset=5, alpha=0.5, beta=2.0).check(
        best_queue, "product"
    )
    check_matmul(
        best_queue,
        (2, 1, 5, 6),
        (3, 6, 4),
        b_view=lambda b: b[:, ::-1],
        variant="product",
        dtype=ml_dtypes.bfloat16,
    )
    with pytest.raises(UnsupportedError, match="evenly spaced"):
        Batch(2, 2, 2).check(best_queue, "product", listed=True)
    with pytest.raises(UnsupportedError, match="no complex64"):
        Batch(2, 2, 2, dtype=np.complex64).check(best_queue, "product")


@sample(
    ("op", "dtype", "axes"), [("mean", np.float16, (3, 0)), ("sum", np.int8, None), ("max", np.float32, 1)]
)
def test_a_reduction_sees_any_layout(best_queue, op, dtype, axes):
    OPERATIONS["reduce"].variant(own_kernels.reduction)
    values = reducible_values((3, 4, 5, 6), dtype, op)
    check_reduce(best_queue, values, op, axes, "reduction", lambda x: x[1:, ::-1, :, ::2].swapaxes(0, 2))


def test_attention_and_axpy_see_any_layout(best_queue):
    OPERATIONS["attention"].variant(own_kernels.attention, name="own")
    for mask in (None, random_values((2, 1, 1, 7), np.float32)):
        check_attention(
            best_queue, (2, 3, 5, 7, 4, 6), mask=mask, view=lambda x: x.swapaxes(1, 2), variant="own"
        )
    OPERATIONS["axpy"].variant(own_kernels.update)
    check_strided_axpy(best_queue, "update", np.float16, 7, 3, (20, 30), (1, 2), (2, 3))


def test_a_kernels_arguments_are_checked():
    for options, error, message in (
        ({"groups": 0}, ValueError, "groups must be from 1"),
        ({"groups": 2.5}, TypeError, "groups must be an integer"),
        ({"groups": (4, 4)}, TypeError, "groups must be an integer"),
        ({"groups": 2**40}, UnsupportedError, "work-groups"),
        ({"groups": 1, "group_size": 2048}, UnsupportedError, "largest is 1024"),
    ):
        with pytest.raises(error, match=message):
            own_kernel(PRODUCT, AMPERE, "", **options)
    with pytest.raises(TypeError, match="problem must be"):
        own_kernel(AMPERE, AMPERE, "", groups=1)


def test_the_documented_examples(form_queue, launches):
    exec(example("docs/plugins.md", "python", "from kernelgate.kernels import OPERATIONS, gemm"), {})
    Batch(130, 97, 33).check(form_queue, "tall")
    traits = launcher_for(form_queue).traits
    columns = 32 if traits.kind == "gpu" else 48
    assert launches[-1].groups == 2 * 3 * -(-97 // columns)
    exec(example("docs/plugins.md", "python", "from kernelgate.kernels import OPERATIONS, own"), {})
    check_reduce(form_queue, reducible_values((5, 9), np.float32, "sum"), "sum", 1, "group_each")


def test_a_cpu_takes_any_block_that_it_can_hold(one_queue):
    for rows, columns in ((1, 1), (7, 50), (128, 192)):
        tiling = functools.partial(gemm_tiling, rows=rows, columns=columns)
        OPERATIONS["gemm"].variant(tiling, name=f"rows_{rows}")
        Batch(131, 200, 33, beta=2.0).check(one_queue, f"rows_{rows}", listed=rows == 7)
    with pytest.raises(UnsupportedError, match=r"at most 128 x \d+, not 129 x 8"):
        gemm_tiling(PRODUCT, launcher_for(one_queue).traits, 129, 8)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"rows": 48}, "powers of two"),
        ({"item_rows": 2}, "at least 4"),
        ({"item_columns": 64}, "within the block"),
        ({"stages": 1}, "2 stages"),
        ({"rows": 256, "columns": 256}, "groups of 4096"),
        ({"depth": 256}, "does not fit"),
    ],
)
def test_a_tiling_that_a_gpu_cannot_run(sizes, message):
    with pytest.raises(UnsupportedError, match=message):
        gemm_tiling(PRODUCT, AMPERE, **{"rows": 32, "columns": 32, **sizes})


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(24))
def test_a_gpu_tiling_is_right_unless_it_is_refused(best_queue, seed):
    rng, dtype = np.random.default_rng(seed), (np.float32, ml_dtypes.bfloat16, np.float64)[seed % 3]
    names = ("rows", "columns", "item_rows", "item_columns", "depth", "slices")

    @functools.partial(OPERATIONS["gemm"].variant, name=f"seed_{seed}")
    def first_that_fits(product, device):
        while True:
            sizes = dict(zip(names, 2 ** rng.integers((2, 2, 2, 2, 2, 0), (9, 9, 7, 7, 7, 4)), strict=True))
            try:
                return gemm_tiling(
                    product, device, **sizes, stages=rng.integers(2, 5), parts=rng.integers(1, 4)
                )
            except UnsupportedError:
                continue

    transposes = rng.integers(2, size=2).astype(bool).tolist()
    Batch(136, 72 + seed, 264, 2, "row", *transposes, beta=2.0, dtype=dtype).check(best_queue, f"seed_{seed}")
