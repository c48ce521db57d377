import itertools

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate.kernels import OPERATIONS, axpy_batched, axpy_strided_batched, overlap
from kernelgate.planning import UnsupportedError
from kernelgate.runtime import record_launches
from tests.support.checks import check_listed_axpy, check_strided_axpy
from tests.support.guarded import Guarded
from tests.support.sampling import sample

VARIANTS = OPERATIONS["axpy"].variants
LISTED_VARIANTS = [variant for variant in VARIANTS if variant != "strided"]
every_variant = pytest.mark.parametrize("variant", VARIANTS)


@every_variant
def test_clblast_grid(queue, variant):
    """The lengths, increments, batch counts and offsets of CLBlast's own tests."""
    for n, x_inc, y_inc, count, offset in itertools.product(
        [7, 93, 144, 4096], [1, 2, 7], [1, 2, 7], [1, 3], [0, 10]
    ):
        strides = (n * x_inc, n * y_inc + offset)
        check_strided_axpy(queue, variant, np.float32, n, count, strides, (offset, 0), (x_inc, y_inc))


@every_variant
@pytest.mark.parametrize(
    ("n", "count", "strides", "incs"),
    [
        pytest.param(150_001, 2, (150_005, 150_009), (1, 1), id="long"),
        pytest.param(5, 700, (6, 9), (1, 1), id="short"),
        pytest.param(93, 5, (0, 100), (1, 1), id="shared x"),
        pytest.param(93, 5, (1, 1), (5, 7), id="columns"),
        pytest.param(93, 5, (93, 1), (1, 5), id="transposing"),
        pytest.param(1, 93, (0, 2), (3, 3), id="single elements"),
    ],
)
def test_layouts(queue, variant, n, count, strides, incs):
    check_strided_axpy(queue, variant, np.float32, n, count, strides, incs=incs)


def test_vectors_too_long_for_the_caches(one_queue):
    check_strided_axpy(one_queue, "auto", np.float32, 2_100_013, 2, (2_100_020, 2_100_017))


@sample("dtype", [np.float64, np.float16, ml_dtypes.bfloat16, np.complex64, np.complex128])
def test_dtypes(form_queue, dtype):
    for variant in VARIANTS:
        check_strided_axpy(form_queue, variant, dtype, 1003, 3, (1011, 1003))
        check_strided_axpy(form_queue, variant, dtype, 93, 3, (200, 301), incs=(2, 3))


@settings(max_examples=60)
@given(
    st.data(), st.sampled_from(LISTED_VARIANTS), st.integers(1, 3000), st.integers(1, 3), st.integers(1, 2)
)
def test_any_offsets_and_alphas(queue, data, variant, n, x_inc, y_inc):
    gaps = data.draw(st.lists(st.integers(0, 9), min_size=1, max_size=12))
    y_offsets = data.draw(st.permutations([sum(gaps[: b + 1]) + b * n * y_inc for b in range(len(gaps))]))
    x_offsets = [data.draw(st.integers(0, 50)) for _ in gaps]
    alphas = [data.draw(st.sampled_from([0, 1, -0.5, 3.14])) for _ in gaps]
    check_listed_axpy(queue, variant, np.float32, n, x_offsets, y_offsets, alphas, x_inc, y_inc)


def test_strided_takes_lists_only_when_they_are_even(form_queue):
    check_listed_axpy(form_queue, "strided", np.float32, 7, [3, 5, 7], [20, 10, 0], [2, 2, 2])
    for x_offsets, alphas in (([3, 5, 8], [2, 2, 2]), ([3, 5, 7], [2, 2, 1])):
        with pytest.raises(UnsupportedError, match="evenly spaced"):
            check_listed_axpy(form_queue, "strided", np.float32, 7, x_offsets, [20, 10, 0], alphas)


@pytest.mark.parametrize(("variant", "launches"), [("loop", 5), ("offsets", 1), ("strided", 1), ("auto", 1)])
def test_launch_counts(one_queue, variant, launches):
    with record_launches(one_queue) as events:
        check_strided_axpy(one_queue, variant, np.float32, 7, 5, (7, 8))
    assert len(events) == launches


def device(queue, values, dtype=np.float32):
    return cla.to_device(queue, np.array(values, dtype))


@every_variant
def test_one_buffer_as_x_and_y(form_queue, variant):
    """Operands may share a buffer at different offsets. CLBlast's users met this fault."""
    both = device(form_queue, [9, 2, 3, 0])
    axpy_batched(form_queue, 1, both, both, [3], [1], [3], variant=variant)
    assert both.get().tolist() == [9, 2, 3, 6]
    axpy_strided_batched(form_queue, 2, 2, both, both, 1, 2, 2, variant=variant)
    assert both.get().tolist() == [18, 4, 6, 12]
    axpy_strided_batched(form_queue, 2, 1, both, both[1:], 1, 0, 0, x_inc=2, y_inc=2, variant=variant)
    assert both.get().tolist() == [18, 22, 6, 18]


@every_variant
def test_half_precision_alpha(form_queue, variant):
    """A float16 alpha must keep its value. CLBlast's users met this fault."""
    x, y = device(form_queue, [2], np.float16), device(form_queue, [0], np.float16)
    axpy_batched(form_queue, 1, x, y, [np.float16(3)], [0], [0], variant=variant)
    assert y.get().tolist() == [6]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_results_round_to_nearest_even(form_queue, dtype):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    values = values[~(np.abs(values.astype(np.float32)) < 1e-30)]  # Devices may flush float32 denormals.
    y = cla.to_device(form_queue, values)
    axpy_strided_batched(form_queue, y.size, 1, y, y, 0.5, 0, 0)
    with np.errstate(all="ignore"):
        expected = (values.astype(np.float32) * 1.5).astype(dtype)
    np.testing.assert_array_equal(y.get().astype(np.float32), expected.astype(np.float32))


def test_alpha_zero_still_reads_x(form_queue):
    y = device(form_queue, [1, 1])
    axpy_strided_batched(form_queue, 2, 1, device(form_queue, [np.nan, 5]), y, 0, 0, 0)
    np.testing.assert_array_equal(y.get(), [np.nan, 1])


def test_arrays_of_any_rank_count_in_memory_order(one_queue):
    x, y = device(one_queue, np.arange(24).reshape(2, 3, 4)), device(one_queue, np.zeros((4, 3)))
    axpy_strided_batched(one_queue, 2, 3, x[1].T, y.T, 1, 4, 3)
    assert y.get().tolist() == [[12, 13, 0], [16, 17, 0], [20, 21, 0], [0, 0, 0]]
    with pytest.raises(ValueError, match="C-ordered and the other Fortran-ordered"):
        axpy_strided_batched(one_queue, 2, 3, x[1], y.T, np.array(1.0), 4, 3)


@every_variant
def test_empty_batches_change_nothing(one_queue, variant):
    x, y = device(one_queue, []), Guarded(one_queue, np.ones(4, np.float32))
    axpy_batched(one_queue, 4, x, y.array, [], [], [], variant=variant).wait()
    axpy_batched(one_queue, 0, x, y.array, [1], [0], [0], variant=variant).wait()
    axpy_strided_batched(one_queue, 4, 0, x, y.array, 1, 4, 4, variant=variant).wait()
    assert y.is_untouched()


LISTED = {"n": 4, "alphas": [1, 2], "x_offsets": [0, 4], "y_offsets": [0, 4]}
STRIDED = {"n": 4, "batch_count": 2, "alpha": 1, "x_stride": 4, "y_stride": 4}


@pytest.mark.parametrize(
    ("base", "change", "error", "message"),
    [
        (STRIDED, {"y_stride": 0}, ValueError, "vectors of y overlap.*y_stride"),
        (STRIDED, {"y_stride": 3}, ValueError, "vectors of y overlap"),
        (STRIDED, {"x_offset": 1}, ValueError, "x has 8 elements.*needs 9"),
        (STRIDED, {"y_inc": 2}, ValueError, "y has 8 elements"),
        (STRIDED, {"x_stride": 2**32 + 4}, ValueError, "x has 8 elements"),
        (STRIDED, {"x_inc": 0}, ValueError, "x_inc must be from 1"),
        (STRIDED, {"y_offset": -1}, ValueError, "y_offset must be from 0"),
        (STRIDED, {"batch_count": 2.0}, TypeError, "batch_count must be an integer"),
        (STRIDED, {"alpha": 1j}, TypeError, "alpha must be a real number"),
        (STRIDED, {"alpha": 10**400}, TypeError, "alpha must be a real number"),
        (STRIDED, {"alpha": "2"}, TypeError, "alpha must be a real number"),
        (STRIDED, {"variant": "fast"}, ValueError, "variant must be one of"),
        (STRIDED, {"queue": None}, TypeError, "queue must be a pyopencl.CommandQueue"),
        (LISTED, {"y_offsets": [3, 0]}, ValueError, "vectors of y overlap.*y_offsets"),
        (LISTED, {"y_offsets": [0, 5]}, ValueError, "y has 8 elements"),
        (LISTED, {"x_offsets": [0]}, ValueError, "x_offsets has 1 entries, but alphas has 2"),
        (LISTED, {"y_offsets": [0, 4, 4]}, ValueError, "y_offsets has 3 entries"),
        (LISTED, {"x_offsets": [0, -1]}, ValueError, "x_offsets must be from 0.*-1"),
        (LISTED, {"x_offsets": [0, 1.5]}, TypeError, "x_offsets must be 64-bit integers"),
        (LISTED, {"x_offsets": [0, 2**70]}, TypeError, "x_offsets must be 64-bit integers"),
        (LISTED, {"x_offsets": [0, [1]]}, ValueError, "x_offsets must be a flat list"),
        (LISTED, {"alphas": 2}, ValueError, "alphas must be a flat list"),
        (LISTED, {"alphas": [1j, 1]}, TypeError, "alphas must be numbers"),
        (LISTED, {"n": -1}, ValueError, "n must be from 0"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(one_queue, base, change, error, message):
    x, y = device(one_queue, range(8)), Guarded(one_queue, np.ones(8, np.float32))
    call = axpy_batched if base is LISTED else axpy_strided_batched
    with pytest.raises(error, match=message):
        call(**{"queue": one_queue, "x": x, "y": y.array, **base, **change})
    assert y.is_untouched()


def test_unusable_arrays_are_refused(one_queue):
    y = device(one_queue, range(16))
    for x, error, message in [
        (device(one_queue, range(16))[::2], ValueError, "x must be contiguous"),
        (device(one_queue, range(16), np.float64), TypeError, "y has dtype float32, but x has float64"),
        (device(one_queue, range(16), np.int32), TypeError, "x has dtype int32"),
        (y[1:], ValueError, "x overlaps y"),
    ]:
        with pytest.raises(error, match=message):
            axpy_strided_batched(one_queue, x=x, y=y, **STRIDED)
        with pytest.raises(error, match=message):
            axpy_batched(one_queue, x=x, y=y, **LISTED)


@settings(max_examples=500)
@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 20), st.integers(1, 7))
def test_overlap_of_even_vectors_is_exact(n, vectors, stride, inc):
    elements = [b * stride + i * inc for b in range(vectors) for i in range(n)]
    collide = len(set(elements)) < len(elements)
    assert overlap.evenly_spaced_overlap(n, vectors, stride, inc) == collide
    assert overlap.listed_overlap(n, np.arange(vectors) * stride, inc) == collide


@settings(max_examples=1000)
@given(
    st.integers(1, 6),
    st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=3),
    st.integers(1, 4),
    st.integers(1, 4),
)
def test_aliasing_is_exact(n, offsets, x_inc, y_inc):
    x_offsets, y_offsets = np.array(offsets).T
    written = [y + i * y_inc for y in y_offsets for i in range(n)]
    assert overlap.listed_overlap(n, y_offsets, y_inc) == (len(set(written)) < len(written))
    read = {x + i * x_inc for x, y in offsets if (x, x_inc) != (y, y_inc) for i in range(n)}
    assert overlap.reads_other_writes(n, x_offsets, x_inc, y_offsets, y_inc) == bool(read & set(written))
