import itertools

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest

from benchmarks.peers import clblast
from kernelgate.kernels import gemm_batched, gemm_strided_batched
from kernelgate.kernels.gemm import cpu_blocks
from kernelgate.planning import UnsupportedError
from kernelgate.runtime import default_queue, record_launches
from tests.support.checks import random_values
from tests.support.devices import SAMPLED_FORMS, general_variants, queue_for, quick_queue
from tests.support.products import Batch, assert_within_rounding
from tests.support.programs import missing
from tests.support.sampling import sample, variation

VARIANTS = general_variants("gemm")
DTYPES = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16, np.complex64, np.complex128]


def clblast_grid(dtype, whole):
    """The grid of CLBlast's own tests. Unless `whole`, the counts, offsets and scalars take turns."""
    is_complex = np.dtype(dtype).kind == "c"
    scalars = [0j, 1 + 1.3j, 2.42 + 3.14j] if is_complex else [0.0, 1.0, 3.14]
    transposes = [False, True, "conj"][: 2 + is_complex]
    extras = list(itertools.product([1, 3], [0, 10], scalars, scalars))
    turns = itertools.cycle(np.random.default_rng(0).permutation(len(extras)))
    for *forms, m, n, k, lds in itertools.product(
        ["row", "col"], transposes, transposes, *[[7, 64]] * 3, itertools.product([7, 64], repeat=3)
    ):
        is_valid = Batch(m, n, k, 1, *forms, lds).is_valid
        for count, *rest in extras if whole and is_valid else [extras[next(turns)]]:
            yield Batch(m, n, k, count, *forms, lds, *rest, dtype)


@pytest.mark.sweep
def test_clblast_grid_whole(one_queue):
    for turn, batch in enumerate(clblast_grid(np.float32, whole=True)):
        if batch.is_valid:
            batch.check(one_queue, listed=turn % 5 == 0)
        else:
            with pytest.raises(ValueError, match="_ld must be at least"):
                batch.check(one_queue, listed=turn % 2)


@pytest.mark.parametrize(
    "dtype",
    [
        np.float32,
        *map(variation, (ml_dtypes.bfloat16, np.complex64)),
        *(pytest.param(each, marks=pytest.mark.sweep) for each in (np.float64, np.float16, np.complex128)),
    ],
)
def test_clblast_grid_in_every_dtype(product_queue, dtype):
    for turn, batch in enumerate(each for each in clblast_grid(dtype, whole=False) if each.is_valid):
        batch.guard = (37, 64)[turn % 3 > 0]
        batch.check(product_queue, listed=turn % 2)


@pytest.mark.sweep
def test_clblast_agrees_on_its_grid(one_queue):
    try:
        clblast.backend(profiled=False)
    except NotImplementedError:
        missing("CLBlast (libclblast1)")
    for batch in (each for each in clblast_grid(np.float32, whole=False) if each.is_valid):
        ours, magnitude = batch.check(one_queue)
        arrays = [cla.to_device(one_queue, each.host) for each in batch.operands(one_queue)]
        clblast.sgemm_strided_batched(
            one_queue,
            (batch.m, batch.n, batch.k),
            batch.count,
            list(zip(arrays, [batch.offset] * 3, batch.lds, batch.strides, strict=True)),
            alpha=batch.alpha,
            beta=batch.beta,
            layout=batch.layout,
            a_transposed=batch.a_transp,
            b_transposed=batch.b_transp,
        )().wait()
        assert_within_rounding(ours, arrays[2].get().astype(float), 2 * magnitude, np.float32)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("form", SAMPLED_FORMS)
def test_every_variant(form, variant):
    with quick_queue(form) as queue:
        for m, n, k in [(2, 2, 1), (7, 93, 31), (131, 201, 203), (16, 16, 16), (5, 3, 0)]:
            Batch(m, n, k, 3, alpha=3.14, beta=-2.0, offset=5).check(queue, variant)
        if variant != "strided":
            Batch(33, 18, 20, 5, beta=-2.0).check(queue, variant, listed=True)


@pytest.mark.sweep
@pytest.mark.parametrize("target", ["embedded:cpu", "system:cpu"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_blocks_and_their_edges_on_both_cpu_runtimes(target, dtype):
    queue = queue_for(target, **{"vector_floats": 8} if target == "system:cpu" else {})
    for transp in (False, "conj"):
        Batch(131, 401, 203, 1, "row", transp, transp, beta=2.0, dtype=dtype).check(queue)
        Batch(131, 401, 203, 1, "row", transp, transp, alpha=-0.5, dtype=dtype).check(queue)


@pytest.mark.parametrize("a_ld", [203, 512])
def test_tiles_that_store_their_own_sums_with_a_in_place_or_copied(one_queue, a_ld):
    Batch(261, 117, 203, lds=(a_ld, 117, 119), alpha=-0.5).check(one_queue)


@pytest.mark.parametrize(("c_ld", "guard"), [(400, 64), (400, 37), (397, 64)])
def test_a_result_that_bypasses_the_caches(one_queue, monkeypatch, c_ld, guard):
    """Only rows that start on a cache line do."""
    monkeypatch.setattr(cpu_blocks, "CACHED_BYTES", 0)
    Batch(139, 395, 9, 1, lds=(9, 395, c_ld), guard=guard).check(one_queue)


@sample("dtype", [ml_dtypes.bfloat16, np.float16])
def test_16_bit_products_are_summed_in_float32(product_queue, dtype):
    """Summed in its own dtype, a row of ones would stop at 256 or 2048."""
    ones, c = (cla.to_device(product_queue, np.ones(size, dtype)) for size in (4 * 8192, 4))
    gemm_strided_batched(product_queue, 2, 2, 8192, 1, ones, ones, c, 8192, 2, 2, 0, 0, 0)
    assert c.get().tolist() == [8192] * 4


def test_float32_keeps_all_its_bits(product_queue):
    """TF32 would drop the last 13."""
    values = random_values((64, 64), np.float32)
    a, b, c = (cla.to_device(product_queue, each) for each in (values, np.eye(64, dtype="f4"), values * 0))
    gemm_strided_batched(product_queue, 64, 64, 64, 1, a, b, c, 64, 64, 64, 0, 0, 0)
    np.testing.assert_array_equal(c.get(), values)


def test_a_beta_of_zero_ignores_c_matrix_by_matrix_but_an_alpha_of_zero_is_not_special(product_queue):
    """Multiplying the old C by zero would keep its NaNs. clBLAS's users met this fault."""
    a, c = (cla.to_device(product_queue, np.array(each, "f4")) for each in ([2, np.nan], [np.nan, np.nan, 5]))
    gemm_batched(product_queue, 1, 1, 1, a, a, c, [1, 1, 0], [0, 1, 1], 1, 1, 1, [0, 0, 1], [0] * 3, range(3))
    np.testing.assert_array_equal(c.get(), [4, np.nan, np.nan])


def test_one_buffer_may_hold_all_three(product_queue):
    """Only the offsets tell the operands apart. The case is from a report to CLBlast."""
    x = cla.to_device(product_queue, np.array([9, 2, 3, 0], np.float32))
    gemm_strided_batched(
        product_queue, 1, 1, 1, 1, x, x, x, 1, 1, 1, 0, 0, 0, a_offset=1, b_offset=2, c_offset=3
    )
    assert x.get().tolist() == [9, 2, 3, 6]


def test_blocks_of_one_matrix_update_each_other_as_in_lu(product_queue):
    values = random_values((20, 20), np.float32)
    x = cla.to_device(product_queue, values)
    offsets = {"a_offset": 100, "b_offset": 5, "c_offset": 105}
    gemm_strided_batched(product_queue, 15, 15, 5, 1, x, x, x, 20, 20, 20, 0, 0, 0, -1, 1, **offsets)
    values[5:, 5:] -= values[5:, :5] @ values[:5, 5:]
    np.testing.assert_allclose(x.get(), values, atol=1e-5)


def test_outputs_side_by_side_do_not_overlap(product_queue):
    a, b = random_values((3, 5, 4), np.float32), random_values((3, 4, 6), np.float32, 1)
    arrays = [cla.to_device(product_queue, each) for each in (a, b, np.zeros((5, 3, 6), np.float32))]
    gemm_strided_batched(product_queue, 5, 6, 4, 3, *arrays, 4, 6, 18, 20, 24, 6)
    np.testing.assert_allclose(arrays[2].get().swapaxes(0, 1), a @ b, atol=1e-5)


@pytest.mark.parametrize("shared", ["a", "b"])
def test_large_strided_calls_honour_a_shared_matrix_and_offsets(shared):
    """Past its size threshold, CLBlast ignores both."""
    queue, size = default_queue(), 1024
    a, b = (random_values(2 * size**2 + 10, np.float32, seed) for seed in (1, 2))
    arrays = [cla.to_device(queue, each) for each in (a, b, np.zeros((2, size, size), np.float32))]
    strides = [size**2 * (name != shared) for name in "abc"]
    gemm_strided_batched(queue, *[size] * 3, 2, *arrays, *[size] * 3, *strides, a_offset=10, b_offset=3)
    a, b = (each[offset:][: 2 * size**2].reshape(2, size, size) for each, offset in ((a, 10), (b, 3)))
    np.testing.assert_allclose(arrays[2].get(), a[:1] @ b if shared == "a" else a @ b[:1], atol=1e-3)


@pytest.mark.parametrize(("variant", "launches"), [("loop", 5), ("offsets", 1), ("strided", 1), ("auto", 1)])
def test_launch_counts(one_queue, variant, launches):
    with record_launches(one_queue) as events:
        Batch(4, 5, 6, 5).check(one_queue, variant)
    assert len(events) == launches


def test_strided_takes_lists_only_if_they_are_even(one_queue):
    a, c = (cla.to_device(one_queue, np.arange(4, dtype=np.float32)) for _ in range(2))
    gemm_batched(
        one_queue,
        1,
        1,
        1,
        a,
        a,
        c,
        [2] * 3,
        [0] * 3,
        1,
        1,
        1,
        [3, 2, 1],
        [2] * 3,
        [0, 1, 2],
        variant="strided",
    )
    assert c.get().tolist() == [12, 8, 4, 3]
    with pytest.raises(UnsupportedError, match="evenly spaced"):
        Batch(2, 2, 2).check(one_queue, "strided", listed=True)


@pytest.mark.parametrize("empty", ["m", "n", "count"])
def test_an_empty_batch_does_nothing(one_queue, empty):
    with record_launches(one_queue) as events:
        for listed in (False, True):
            Batch(**{"m": 3, "n": 4, "k": 5, "count": 2, empty: 0}).check(one_queue, listed=listed)
    assert not events
